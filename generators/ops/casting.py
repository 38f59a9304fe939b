"""Cast, CastLike and BitCast, over every pair of types."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from onnx import TensorProto

from onnx_conformance.generators import Draw, Fill, Op, Recipe, generator, lazy
from onnx_conformance.generators.data import cast_values, shapes, values
from onnx_conformance.generators.data.cast_values import Numbers
from onnx_conformance.ir.types import ELEMENTS, FLOATS, INTEGERS, NUMBERS, Element
from onnx_conformance.ir.values import Array, Shape

_Class = Callable[[Element, Element], Numbers]

_NUMERIC = NUMBERS | {"bool"}
_E8M0 = "float8e8m0"
_FLOAT8 = frozenset(name for name in FLOATS if ELEMENTS[name].bits == 8) - {_E8M0}
_RULES_SINCE = 13


@lazy()
def _to(draw: Draw, by_name: bool) -> int | str:
    code = draw.element.code
    return TensorProto.DataType.Name(code) if by_name else code


@lazy()
def _like(draw: Draw, shape: Shape = (2,)) -> Array:
    return np.full(shape, "1" if draw.type == "string" else 1, draw.element.dtype)


def _cast(
    op: Op,
    data: Fill,
    tags: Mapping[str, str],
    sources: Collection[str],
    targets: Collection[str],
    **attributes: Any,
) -> Recipe:
    types = {"T1": sources, "T2": targets}
    if op.name == "CastLike":
        return Recipe([data, _like()], attributes, tags, types)
    return Recipe([data], {**attributes, "to": _to(op.version == 1)}, tags, types)


@lazy()
def _numbers(draw: Draw, numbers_of: _Class) -> Array:
    numbers = np.array(numbers_of(draw.element, ELEMENTS[draw.types["T2"]]), draw.element.dtype)
    # Repeated to an odd length, to fill a vector register and leave half a byte or a tail over.
    return draw.random.spread(numbers, (max(len(numbers), 37) | 1,))


def _gap(op: Op, name: str, source: Element, target: Element) -> str:
    """Which gap in the text a class of values falls into, if any. Each has its own recipes."""
    if name == "exact":
        return ""
    if name in ("rounded", "beside_ties"):
        is_open = target.is_integer and target.bits < 8
        return "narrow_rounding" if is_open else ""
    if name == "beyond" and source.family == "float" and target.is_integer:
        return "integer_range"
    if target.family == "float" and target.bits < 8:
        return "no_infinity"
    if op.version < _RULES_SINCE and (name == "beyond" or target.family == "bool"):
        return "before_the_rules"
    return ""


def _for_each_pair(
    op: Op, name: str, numbers_of: _Class, targets: Collection[str], **attributes: Any
) -> Iterator[Recipe]:
    """Recipes that between them have each pair of types for which the class has numbers."""
    sources_by_group: dict[tuple[str, tuple[str, ...]], list[str]] = defaultdict(list)
    for source in (it for it in op.types("T1") if it in _NUMERIC):
        targets_by_gap: dict[str, list[str]] = defaultdict(list)
        for target in (it for it in op.types("T2") if it in targets):
            pair = ELEMENTS[source], ELEMENTS[target]
            if numbers_of(*pair):
                targets_by_gap[_gap(op, name, *pair)].append(target)
        for gap, alike in targets_by_gap.items():
            sources_by_group[gap, tuple(alike)].append(source)

    for (gap, group), sources in sources_by_group.items():
        if gap and "float32" not in sources and "int64" not in sources:
            continue  # nothing is scored here, so the commonest sources are enough
        recipe = _cast(op, _numbers(numbers_of), {"values": name}, sources, group, **attributes)
        yield replace(recipe, every_type=not gap).left_open(gap)


_CLASSES: dict[str, _Class] = {
    "exact": cast_values.exact,
    "rounded": cast_values.rounded,
    "beside_ties": cast_values.beside_ties,
    "beyond": cast_values.beyond,
    "special": cast_values.special,
}
# CastLike is defined as a Cast. Its harder classes take these sources only, short of `full`.
_COMMON_SOURCES = ("float32", "float16", "int64")


def _thinned(op: Op, recipes: Iterator[Recipe]) -> Iterator[Recipe]:
    for recipe in recipes:
        if op.name == "Cast" or recipe.tags["values"] == "exact":
            yield recipe
            continue
        common = [it for it in recipe.types["T1"] if it in _COMMON_SOURCES]
        yield replace(recipe, types={**recipe.types, "T1": common})
        if op.full:
            others = [it for it in recipe.types["T1"] if it not in _COMMON_SOURCES]
            yield replace(recipe, types={**recipe.types, "T1": others})


@generator("Cast", "CastLike")
def numbers(op: Op) -> Iterator[Recipe]:
    for name, numbers_of in _CLASSES.items():
        yield from _thinned(op, _for_each_pair(op, name, numbers_of, _NUMERIC))


@generator("Cast", "CastLike")
def unsaturated(op: Op) -> Iterator[Recipe]:
    if not op.has("saturate"):
        return
    for name in ("beyond", "special"):
        yield from _thinned(op, _for_each_pair(op, name, _CLASSES[name], _FLOAT8, saturate=0))
    in_range, beyond = _numbers(cast_values.rounded), _numbers(cast_values.beyond)
    yield _cast(op, in_range, {"values": "rounded"}, ["float32"], _FLOAT8, saturate=0)
    wider = _cast(op, beyond, {"values": "beyond"}, ["float32"], ["float16"], saturate=0)
    yield wider.left_open()


@generator("Cast", "CastLike")
def round_modes(op: Op) -> Iterator[Recipe]:
    if not op.has("round_mode"):
        return
    for round_mode in ("nearest", "down", "up"):
        for saturate in (0, 1):
            modes: dict[str, Any] = {"round_mode": round_mode, "saturate": saturate}
            in_table = (round_mode, saturate) in (("up", 1), ("nearest", 0))
            for name in ("rounded", "beyond", "special"):
                sources = ["float32", "float16", "float64", "bfloat16"]
                recipe = _cast(
                    op, _numbers(_CLASSES[name]), {"values": name}, sources, [_E8M0], **modes
                )
                is_open = name != "rounded" and not in_table
                yield recipe.left_open(is_open)
    data, tags = _numbers(cast_values.rounded), {"values": "rounded"}
    other_type = _cast(op, data, tags, ["float32"], ["float8e4m3fn"], round_mode="down")
    yield other_type.left_open()
    yield _cast(
        op, values.given([-1, -0.0]), {"values": "negative"}, ["float32"], [_E8M0]
    ).left_open()


@generator("Cast", "CastLike")
def layouts(op: Op) -> Iterator[Recipe]:
    for sources, targets in (
        (["float32"], ["float32", "int64", "float16", "int4"]),
        (["int64", "int4"], ["float32"]),
    ):
        for name, shape in shapes.CLASSES.items():
            yield _cast(op, values.whole(shape, -8, 7), {"shape": name}, sources, targets)
    if op.name == "CastLike":
        for name in ("scalar", "empty"):
            recipe = _cast(
                op, values.whole((3,)), {"shape": f"like_{name}"}, ["float32"], ["int64"]
            )
            yield replace(recipe, inputs=[recipe.inputs[0], _like(shapes.CLASSES[name])])


@lazy(NUMBERS)
def _short_decimals(draw: Draw) -> Array:
    """Numbers that six digits spell exactly: the text does not say how many are written."""
    if draw.element.is_integer:
        return values.extreme_integers(draw.element)
    wanted = (0, 1, -1, 0.5, -1.5, 2, 6, 0.0625, 100.5, -1024, 314.125)
    return draw.array([it for it in wanted if cast_values.holds(it, draw.element)])


@lazy()
def _spellings(draw: Draw, style: str) -> Array:
    target = ELEMENTS[draw.types["T2"]]
    numbers = _short_decimals()(draw.of(target.name)).tolist()
    return np.array([format(it, style) for it in numbers], object)


@generator("Cast", "CastLike")
def strings(op: Op) -> Iterator[Recipe]:
    def parsing(name: str, data: Fill, targets: Collection[str]) -> Recipe:
        return _cast(op, data, {"values": name}, ["string"], targets)

    def spelling(name: str, data: Fill, sources: Collection[str]) -> Recipe:
        return _cast(op, data, {"values": name}, sources, ["string"])

    unbounded = [name for name in FLOATS if ELEMENTS[name].bits >= 16]
    reserved = ["+INF", "INF", "-INF", "NaN", "inf", "+Inf", "-inf", "nan", "NAN", "1"]
    yield parsing("plain", _spellings("f"), FLOATS)
    yield parsing("plain", _spellings("d"), INTEGERS)
    yield parsing("scientific", _spellings("E"), FLOATS)
    long_decimals = ["3.14", "-0.1", "1e-3", "1E4", "0.1234567890123456", "314.15926"]
    yield parsing("long_decimals", values.given(long_decimals), unbounded)
    yield parsing("special", values.given(reserved), unbounded)
    yield parsing("any_text", values.distinct((3, 4)), ["string"])
    yield parsing("empty", values.distinct((2, 0)), ["float32"])
    yield spelling("plain", _short_decimals(), NUMBERS)
    yield spelling("special", values.given([np.inf, -np.inf, np.nan]), unbounded)
    yield spelling("long_decimals", values.moderate((3,)), unbounded).left_open()
    yield spelling("plain", values.given([True, False]), ["bool"]).left_open()
    yield parsing("plain", values.given(["1", "0"]), ["bool"]).left_open()
    yield parsing("fraction", values.given(["2.718"]), ["int32"]).left_open()
    yield parsing("any_text", values.given(["Hello World!"]), ["float32"]).left_open()


@lazy()
def _every_pattern(draw: Draw) -> Array:
    return values.every_pattern(draw.element)


@lazy()
def _bit_patterns(draw: Draw, shape: Shape) -> Array:
    """Any bits at all, except that a bool is 0 or 1."""
    element = draw.element
    if "bool" in draw.types.values():
        return draw.random.integers(shape, 0, 1).astype(np.uint8).view(element.dtype)
    if element.bits <= 8:
        return draw.random.spread(values.every_pattern(element), shape)
    words = draw.random.bits((*shape, 2)).reshape(-1).view(element.dtype)
    return words[: np.prod(shape, dtype=int)].reshape(shape)


@generator("BitCast")
def same_width(op: Op) -> Iterator[Recipe]:
    by_width: dict[int, list[str]] = defaultdict(list)
    for name in op.types("T1"):
        by_width[ELEMENTS[name].bits].append(name)
    for names in by_width.values():
        for name, shape in (
            ("long", (257,)),
            ("scalar", ()),
            ("rank3", (2, 3, 5)),
            ("empty", (0, 2)),
        ):
            recipe = _cast(op, _bit_patterns(shape), {"shape": name}, names, names)
            # Writing a signalling NaN to a typed float field changes its bits.
            yield replace(recipe, every_type=name == "long", forms={"encoding": ["raw"]})
    yield _cast(op, values.distinct((4,)), {"shape": "vector"}, ["float32"], ["int64"]).forbidden()


@generator("Cast")
def narrow_sources(op: Op) -> Iterator[Recipe]:
    """Every bit pattern of the 16-bit floats. The narrower ones have theirs in `numbers`."""
    halves, forms = ["float16", "bfloat16"], {"dims": ["static"], "encoding": ["raw"]}
    targets = ["float32", "float64", *(halves if op.version >= _RULES_SINCE else ()), *_FLOAT8]
    for target in targets if op.full else targets[:1]:
        recipe = _cast(op, _every_pattern(), {"values": "every_pattern"}, halves, [target])
        yield replace(recipe, forms={**forms, "operands": ["inputs"], "defaults": ["omitted"]})
