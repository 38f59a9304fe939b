"""Operators on sequences and optionals.

Their type parameters are tied: `seq.int8` goes with `int8`. So each type has recipes of its own.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

from onnx_conformance.generators import Fill, Op, Recipe, generator
from onnx_conformance.generators.data import shapes, values
from onnx_conformance.ir.protos import make_type
from onnx_conformance.ir.types import ELEMENTS, contained, is_tensor
from onnx_conformance.ir.values import Shape

RAGGED: list[Shape] = [(11, 3), (13, 3), (1, 3), (2, 3)]
CONTENTS: dict[str, list[Shape]] = {
    "ragged": RAGGED,
    "alike": [(2, 3)] * 3,
    "one": [(shapes.LONG,)],
    "scalars": [()] * 3,
    "mixed_ranks": [(2,), (), (2, 1, 3)],
    "with_empty_tensor": [(0, 3), (2, 3), (0, 3), (1, 3)],
    "many": [(2,)] * 19,
}


def _sequence(item_shapes: Iterable[Shape]) -> Fill:
    return values.sequence(*map(values.distinct, item_shapes))


def _in_each_type(op: Op, recipes: Iterable[Recipe]) -> Iterator[Recipe]:
    """Tie S to T. A recipe that is not scored keeps to the commonest type."""
    for recipe in recipes:
        is_scored = recipe.kind == "valid"
        for sequence_type in op.types("S")[: None if is_scored else 1]:
            yield replace(recipe, types={"S": [sequence_type], "T": [contained(sequence_type)]})


@generator("SequenceEmpty")
def typed(op: Op) -> Iterator[Recipe]:
    yield Recipe(types={"S": ["seq.float32"]})
    for name in op.types("S"):
        yield Recipe([], {"dtype": ELEMENTS[contained(name)].code}, types={"S": [name]})


@generator("SequenceConstruct")
def constructed(op: Op) -> Iterator[Recipe]:
    recipes = [
        Recipe([values.distinct(shape) for shape in items], tags={"items": name})
        for name, items in CONTENTS.items()
    ]
    yield from _in_each_type(op, recipes)


@generator("SequenceLength")
def counted(op: Op) -> Iterator[Recipe]:
    for name, items in {**CONTENTS, "none": []}.items():
        yield Recipe([_sequence(items)], tags={"items": name})


def _at(op: Op, name: str, position: int | None, items: list[Shape] = RAGGED) -> Recipe:
    inserted = [values.distinct((5, 3))] if op.name == "SequenceInsert" else []
    return Recipe([_sequence(items), *inserted, position], tags={"at": name})


def _positions(op: Op) -> Iterator[Recipe]:
    length = len(RAGGED)
    yield _at(op, "inner", 1)
    yield _at(op, "first", 0)
    yield _at(op, "last", length - 1)
    yield _at(op, "minus_one", -1)
    yield _at(op, "minus_length", -length)
    yield _at(op, "only", 0, [()])
    yield _at(op, "mixed_ranks", -2, [(2,), (0, 3), (2, 1, 3)])
    yield _at(op, "before_first", -length - 1).forbidden()
    yield _at(op, "past_length", length + 1).forbidden()
    if op.name != "SequenceAt":
        yield _at(op, "omitted", None)
    is_outside = op.name != "SequenceInsert"
    yield _at(op, "length", length).forbidden(is_outside)
    yield _at(op, "of_no_items", 0, []).forbidden(is_outside)
    if op.name == "SequenceInsert":
        yield _at(op, "omitted_of_no_items", None, [])


@generator("SequenceInsert")
def inserted(op: Op) -> Iterator[Recipe]:
    yield from _in_each_type(op, _positions(op))


@generator("SequenceErase")
def erased(op: Op) -> Iterator[Recipe]:
    for recipe in _positions(op):
        yield replace(recipe, types={"S": ["seq.float32"]}) if recipe.kind == "invalid" else recipe


@generator("SequenceAt")
def picked(op: Op) -> Iterator[Recipe]:
    yield from _in_each_type(op, _positions(op))


def _joined(parts: str, axis: int, new_axis: int, items: list[Shape]) -> Recipe:
    return Recipe([_sequence(items)], {"axis": axis, "new_axis": new_axis}, tags={"parts": parts})


@generator("ConcatFromSequence")
def joined(op: Op) -> Iterator[Recipe]:
    cube = shapes.BY_RANK[3]
    recipes = [
        _joined("unequal", axis, 0, [shapes.with_size(cube, axis, size) for size in (2, 1, 3)])
        for axis in sorted(op.axes(3), key=abs)
    ]
    recipes += [_joined("alike", axis, 1, [(2, 4)] * 3) for axis in op.axes(3)]
    recipes += [
        _joined("one", 1, 0, [cube]),
        _joined("one", 1, 1, [cube]),
        _joined("scalars", 0, 1, CONTENTS["scalars"]),
        _joined("with_empty_tensor", 0, 0, [(0, 3), (2, 3), (0, 3), (1, 3)]),
        _joined("all_empty", 1, 1, [(2, 0)] * 3),
        _joined("long", 0, 0, [(shapes.LONG,), (3,)]),
        _joined("mismatched", 0, 0, [(2, 3), (2, 4)]).forbidden(),
        _joined("mismatched", 0, 1, RAGGED).forbidden(),
        _joined("alike", 2, 0, [(2, 4)] * 3).forbidden(),
        _joined("none", 0, 0, []).left_open(),
    ]
    yield from _in_each_type(op, recipes)


def _split(
    parts: str, split: int | list[int] | None, axis: int, keepdims: int, shape: Shape = (2, 5, 3)
) -> Recipe:
    attributes = {"axis": axis, "keepdims": keepdims}
    return Recipe([values.distinct(shape), split], attributes, tags={"parts": parts})


@generator("SplitToSequence")
def parted(op: Op) -> Iterator[Recipe]:
    recipes = []
    for keepdims in (1, 0):
        recipes += [_split("omitted", None, axis, keepdims) for axis in (0, 1, -1)]
        recipes += [
            _split("of_vector", None, 0, keepdims, (3,)),
            _split("ones", 1, 1, keepdims),
            _split("listed_ones", [1, 1], -3, keepdims),
            _split("smaller_last", 2, 1, keepdims),
            _split("listed", [1, 3, 1], -2, keepdims),
        ]
    recipes += [
        _split("even", 2, 1, 1, (3, 6)),
        _split("past_axis", 7, 1, 1),
        _split("listed_whole", [5], 1, 1),
        _split("empty_across", 2, 1, 1, (0, 5)),
        _split("long", 67, 0, 1, (shapes.LONG,)),
        _split("listed_zero", [2, 0, 3], 1, 1).left_open(),
        _split("empty_along", None, 0, 1, (0, 5)).left_open(),
        _split("wrong_sum", [2, 2], 1, 1).forbidden(),
        _split("negative", -1, 1, 1).forbidden(),
        _split("omitted", None, 3, 1).forbidden(),
    ]
    yield from _in_each_type(op, recipes)


def _content() -> Fill:
    return values.wrapped(values.distinct((13, 3)), values.distinct((1, 3)))


def _hollow(type_name: str) -> Fill:
    """An element that is there, but holds nothing: a tensor of size 0, or a sequence of none."""
    return values.distinct((0, 3)) if is_tensor(type_name) else values.sequence()


_COMMON = ("float32", "seq.float32")


@generator("Optional")
def enclosed(op: Op) -> Iterator[Recipe]:
    for name in op.types("V"):
        tied = {"V": [name], "O": [f"optional.{name}"]}
        declared = {"type": make_type(name, (13, 3) if is_tensor(name) else (None, 3))}
        yield Recipe([_content()], tags={"element": "given"}, types=tied)
        yield Recipe([], declared, tags={"element": "absent"}, types={"O": tied["O"]})
        if name in _COMMON:
            yield Recipe([_content()], declared, tags={"element": "given_and_typed"}, types=tied)
            yield Recipe([_hollow(name)], tags={"element": "hollow"}, types=tied)
    untyped = Recipe(tags={"element": "untyped"}, types={"O": ["optional.float32"]})
    yield untyped.forbidden()


def _element_type(name: str) -> str:
    return name.removeprefix("optional.")


@generator("OptionalGetElement")
def unwrapped(op: Op) -> Iterator[Recipe]:
    for name in sorted(op.types("O"), key=lambda it: not it.startswith("optional")):
        inner = _element_type(name)
        tied = {"O": [name], "V": [inner]}
        yield Recipe([_content()], tags={"element": "given"}, types=tied)
        if inner in _COMMON and inner != name:
            yield Recipe([values.optional(_hollow(inner))], tags={"element": "hollow"}, types=tied)
            empty = Recipe([values.optional(None)], tags={"element": "absent"}, types=tied)
            yield empty.forbidden()


@generator("OptionalHasElement")
def asked(op: Op) -> Iterator[Recipe]:
    optionals = [name for name in op.types("O") if name.startswith("optional")]
    yield Recipe([_content()], tags={"element": "given"})
    yield Recipe([values.optional(None)], tags={"element": "absent"}, types={"O": optionals})
    for inner in _COMMON:
        hollow = values.optional(_hollow(inner))
        yield Recipe([hollow], tags={"element": "hollow"}, types={"O": [f"optional.{inner}"]})
    if op.version >= 18:
        yield Recipe(tags={"element": "no_input"})
