"""The operators of ai.onnx.ml that look values up, and those that make or take maps."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from onnx_conformance.generators import Draw, Op, Recipe, generator, lazy
from onnx_conformance.generators.data import shapes, values
from onnx_conformance.ir.types import ELEMENTS, FLOATS
from onnx_conformance.ir.values import Array, Map, Shape

# Four keys or values of each type, then two strangers: each is a key to a sloppy comparison.
_WORDS: dict[str, list[Any]] = {
    "string": ["b", "", "日本語", "a b", "B", "a"],
    "int64": [7, -2, 2**53 + 1, 0, 2**53, 2**32 + 7],
    "int32": [7, -2, 2**24 + 1, 0, 2**24, 2**16 + 7],
    "int16": [7, -2, 32767, 0, -32768, 2**8 + 7],
    "float32": [1.5, -2.0, math.inf, 1.0, 1 + 2.0**-23, -math.inf],
    "float64": [0.1, -2.0, 1e300, 1.0, 1 + 2.0**-40, math.inf],
}
_KNOWN = 4
# How attribute names spell the types that have lists of their own.
_SPELLED = {"string": "string", "int64": "int64", "float32": "float"}
# Writing every default out would set more than the one that the text allows.
_ONE_DEFAULT = {"defaults": ["omitted"]}
_SHAPES = {"matrix": (3, 4), **shapes.CLASSES}


def _array(type_name: str, entries: Sequence[Any]) -> Array:
    return np.array(entries, ELEMENTS[type_name].dtype)


def _known(type_name: str) -> list[Any]:
    return _WORDS[type_name][:_KNOWN]


@lazy()
def _drawn_from(draw: Draw, pool: Sequence[Any], shape: Shape) -> Array:
    return draw.random.spread(_array(draw.type, pool), shape)


@generator("CategoryMapper")
@generator("LabelEncoder", versions=[1])
def both_ways(op: Op) -> Iterator[Recipe]:
    pools = dict(_WORDS)
    lists = {"cats_strings": _known("string"), "cats_int64s": _known("int64")}
    if op.name == "LabelEncoder":
        lists = {"classes_strings": _known("string")}
        pools["int64"] = [0, 1, 2, 3, 4, 2**32 + 1]
    for source, target in (("string", "int64"), ("int64", "string")):
        default = {f"default_{target}": values.verbatim(_WORDS[target][-1])}
        tied = {"T1": [source], "T2": [target]}
        for name, shape in _SHAPES.items():
            x = _drawn_from(pools[source], shape)
            yield Recipe([x], lists | default, {"data": name}, tied, forms=_ONE_DEFAULT)
        plain = Recipe([_drawn_from(pools[source], (6,))], lists, {"data": "no_default"}, tied)
        yield replace(plain, forms=_ONE_DEFAULT).left_open()
        if op.name == "CategoryMapper":
            short = lists | default | {"cats_int64s": [1]}
            unequal = replace(plain, attributes=short, tags={"data": "unequal_lists"})
            yield unequal.forbidden()


def _list_attribute(
    prefix: str, type_name: str, entries: list[Any], tensor: bool
) -> dict[str, Any]:
    if tensor or type_name not in _SPELLED:
        return {f"{prefix}_tensor": _array(type_name, entries)}
    return {f"{prefix}_{_SPELLED[type_name]}s": entries}


def _encoded(
    op: Op,
    x: Any,
    source: str,
    target: str,
    tags: dict[str, Any],
    *,
    keys: list[Any] | None = None,
    tensors: bool = False,
    with_default: bool = True,
) -> Recipe:
    attributes = _list_attribute("keys", source, keys or _known(source), tensors)
    attributes |= _list_attribute("values", target, _known(target)[::-1], tensors)
    default = _WORDS[target][-1]
    if with_default and "values_tensor" in attributes:
        attributes["default_tensor"] = _array(target, [default])
    elif with_default:
        attributes[f"default_{_SPELLED[target]}"] = values.verbatim(default)
    forms = _ONE_DEFAULT if op.version >= 4 else {}
    return Recipe([x], attributes, tags, {"T1": [source], "T2": [target]}, forms=forms)


@generator("LabelEncoder", versions=[2, 4])
def type_pairs(op: Op) -> Iterator[Recipe]:
    spellings = (False, True) if op.has("keys_tensor") else (False,)
    for source, target, tensors in product(op.types("T1"), op.types("T2"), spellings):
        if not tensors and source not in _SPELLED and target not in _SPELLED:
            continue
        x = _drawn_from(_WORDS[source], (3, 4))
        for given in (True, False):
            tags = {"tensors": tensors, "default": "given" if given else "implied"}
            yield _encoded(op, x, source, target, tags, tensors=tensors, with_default=given)


@generator("LabelEncoder", versions=[2, 4])
def lookups(op: Op) -> Iterator[Recipe]:
    for source, target in (("string", "int64"), ("int64", "float32"), ("float32", "string")):
        for name, shape in shapes.CLASSES.items():
            yield _encoded(op, _drawn_from(_WORDS[source], shape), source, target, {"data": name})
        x, known = _drawn_from(_WORDS[source], (6,)), _known(source)
        twice = _encoded(op, x, source, target, {"data": "repeated_key"}, keys=known[:2] * 2)
        yield twice.left_open(op.version < 4)
        unequal = _encoded(op, x, source, target, {"data": "unequal_lists"}, keys=known[:3])
        yield unequal.forbidden()

    # Version 2 compares bits. Version 4 takes any NaN for any other.
    for source in sorted(FLOATS.intersection(op.types("T1"))):
        keys = [math.nan, 0.0, 1.0, 2.0]
        for name, odd in (("nan", math.nan), ("other_nan", -math.nan), ("negative_zero", -0.0)):
            x = values.given([odd, 0.0, 2.0, 3.0])
            recipe = _encoded(op, x, source, "int64", {"data": name}, keys=keys)
            is_open = name == "negative_zero" and op.version >= 4
            yield recipe.left_open(is_open)


@generator("OneHotEncoder")
def categories(op: Op) -> Iterator[Recipe]:
    for name in op.types():
        pool = [7, -2, 2**24, 0, 3, -7] if name in FLOATS else _WORDS[name]
        known = pool[:_KNOWN]
        listed = {"cats_strings" if name == "string" else "cats_int64s": known}
        variants = {data: (_drawn_from(pool, shape), 1) for data, shape in _SHAPES.items()}
        variants["all_known"] = _drawn_from(known, (2, 3)), 0
        variants["unknown"] = _drawn_from(pool, (6,)), 0
        if name in FLOATS:
            variants["fractions"] = values.given([7.75, -2.75, 0.5, -0.5, 6.75]), 1
        for data, (x, zeros) in variants.items():
            recipe = Recipe([x], {**listed, "zeros": zeros}, {"data": data}, {"T": [name]})
            yield recipe.forbidden(data == "unknown")


# What CastMap is given, by the type of the values and the type that they are cast to.
_CAST_VALUES: dict[tuple[str, str], list[Any]] = {
    ("float32", "float32"): [1.5, -2.25, 1e30, 4.0],
    ("float32", "int64"): [1.0, -2.0, 2.0**40, 4.0],
    ("string", "float32"): ["1.5", "-2.25", "1e3", "4"],
    ("string", "int64"): ["1", "-2", str(2**53 + 1), "4"],
    ("string", "string"): _known("string"),
    ("float32", "string"): [1.5, -2.25, 0.1, 4.0],
}


@generator("CastMap")
def ordered(op: Op) -> Iterator[Recipe]:
    layouts: dict[str, tuple[str, list[int], int | None]] = {
        "unsorted": ("DENSE", [10, 2, 7, 0], None),
        "wide_keys": ("DENSE", [2**32, -5, 1, -(2**40)], None),
        "max_map_ignored": ("DENSE", [3, 1, 2, 9], 2),
        "full": ("SPARSE", [2, 0, 3, 1], 4),
        "gaps": ("SPARSE", [5, 1, 2, 7], 10),
        "one": ("SPARSE", [0], 1),
        "past_max_map": ("SPARSE", [0, 1, 2, 4], 4),
    }
    for (source, target), entries in _CAST_VALUES.items():
        for name, (form, keys, length) in layouts.items():
            x = Map(_array("int64", keys), _array(source, entries[: len(keys)]))
            cast_to = f"TO_{_SPELLED[target].upper()}"
            attributes = {"cast_to": cast_to, "map_form": form, "max_map": length}
            recipe = Recipe([x], attributes, {"keys": name}, {"T2": [target]})
            if name == "past_max_map":
                yield recipe.forbidden()
            elif (source, target) == ("float32", "string"):
                yield recipe.left_open()
            else:
                yield recipe


@generator("DictVectorizer")
def vocabulary(op: Op) -> Iterator[Recipe]:
    chosen = {"all": [2, 0, 3, 1], "some": [3, 0], "none": [], "stranger": [0, 4]}
    for map_type in op.types("T1"):
        _, key, value = map_type.split(".")
        for name, positions in chosen.items():
            keys = _array(key, _WORDS[key])[positions]
            x = Map(keys, _array(value, _known(value)[: len(keys)]))
            recipe = Recipe(
                [x], {f"{key}_vocabulary": _known(key)}, {"keys": name}, {"T2": [value]}
            )
            if name == "stranger":
                yield recipe.forbidden()
            elif value == "string" and name != "all":
                yield recipe.left_open()
            else:
                yield recipe


@generator("ZipMap")
def labelled(op: Op) -> Iterator[Recipe]:
    data = {
        "batch": values.distinct((3, _KNOWN)),
        "one_row": values.distinct((1, _KNOWN)),
        "many_rows": values.whole((shapes.LONG, _KNOWN)),
        "no_rows": values.distinct((0, _KNOWN)),
        "special": values.special((3, _KNOWN)),
        "vector": values.distinct((_KNOWN,)),
        "extra_column": values.distinct((2, _KNOWN + 1)),
    }
    for key, (name, x) in product(("int64", "string"), data.items()):
        labels = {f"classlabels_{key}s": _known(key)}
        recipe = Recipe([x], labels, {"data": name}, {"T": [f"seq.map.{key}.float32"]})
        if name == "extra_column":
            yield recipe.forbidden()
        else:
            yield recipe.left_open(name == "vector")
