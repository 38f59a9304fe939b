"""Operators that cut tensors, join them or extend their edges."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from onnx_conformance.generators import Draw, Fill, Op, Recipe, generator, lazy
from onnx_conformance.generators.data import shapes, values
from onnx_conformance.ir.types import TENSORS
from onnx_conformance.ir.values import Array, Shape

INT64_MAX, INT64_MIN = 2**63 - 1, -(2**63)
Indices = list[int]


@lazy()
def _indices(draw: Draw, indices: Indices) -> Array:
    """The int64 limits stand for the limits of whichever type the indices have."""
    least, greatest = draw.element.limits
    return draw.array([min(max(index, least), greatest) for index in indices])


def _slice(
    op: Op,
    name: str,
    starts: Indices,
    ends: Indices,
    axes: Indices | None = None,
    steps: Indices | None = None,
    shape: Shape = (4, 5, 3),
) -> Recipe:
    operands = {"starts": starts, "ends": ends, "axes": axes, "steps": steps}

    def as_input(given: Indices) -> Fill:
        indices = _indices(given).named(None)
        return indices.wide() if name == "to_int_max" else indices

    return Recipe(
        [values.distinct(shape)],
        {
            key: given if given is None or op.version == 1 else as_input(given)
            for key, given in operands.items()
        },
        tags={"range": name},
    )


@generator("Slice")
def forward(op: Op) -> Iterator[Recipe]:
    yield _slice(op, "inner", [1, 1], [3, 4], [0, 1])
    yield _slice(op, "axes_omitted", [1, 0, 1], [3, 2, 3])
    yield _slice(op, "axes_unsorted", [1, 2], [2, 4], [2, 0])
    yield _slice(op, "from_the_back", [-3], [-1], [1])
    yield _slice(op, "past_both_ends", [-100], [100], [1])
    yield _slice(op, "to_int_max", [2], [INT64_MAX], [1])
    yield _slice(op, "from_int_min", [INT64_MIN], [2], [1])
    yield _slice(op, "start_past_end", [3], [1], [1])
    yield _slice(op, "start_past_axis", [7], [9], [1])
    yield _slice(op, "of_empty", [0, 1], [1, 3], [1, 2], shape=(2, 0, 3))
    yield _slice(op, "long", [3], [-1], [0], shape=(shapes.LONG,))
    yield _slice(op, "axis_out_of_range", [0], [1], [3]).forbidden()
    if op.version == 1:
        yield _slice(op, "leading_axes", [1], [3])
    if op.version >= 11:
        yield _slice(op, "negative_axes", [1, 1], [2, 3], [-1, -3])
    if op.version >= 13:
        repeated = _slice(op, "axis_repeated", [0, 1], [3, 2], [1, 1])
        yield repeated.left_open()


@generator("Slice")
def stepped(op: Op) -> Iterator[Recipe]:
    if not op.has("steps"):
        return
    yield _slice(op, "every_other", [0, 1], [4, 5], [0, 1], [2, 3])
    yield _slice(op, "axes_omitted", [0, 4, 0], [4, 0, 3], None, [2, -2, 1])
    yield _slice(op, "step_past_axis", [1], [5], [1], [7])
    yield _slice(op, "step_int_max", [1], [5], [1], [INT64_MAX])
    yield _slice(op, "backward", [3], [0], [1], [-1])
    yield _slice(op, "backward_to_int_min", [-1], [INT64_MIN], [1], [-1])
    yield _slice(op, "backward_from_int_max", [INT64_MAX], [-100], [1], [-2])
    yield _slice(op, "backward_to_int_max", [3], [INT64_MAX], [1], [-1]).left_open(op.version < 11)
    yield _slice(op, "backward_to_last", [3], [-1], [1], [-1])
    yield _slice(op, "backward_of_empty", [-1], [INT64_MIN], [1], [-1], shape=(2, 0, 3))
    yield _slice(op, "backward_from_before_first", [-100], [-200], [1], [-1]).left_open(
        op.version < 13
    )
    if op.version >= 11:
        yield _slice(op, "step_zero", [0], [3], [1], [0]).forbidden()


@generator("Slice")
def mask(op: Op) -> Iterator[Recipe]:
    """Decoders cut a causal mask to length. The float32 twin tells the type from the form."""
    for type_name in ("float32", "bool"):
        corner = _slice(op, "corner", [0, 0], [2, 3], [0, 1], shape=(4, 4))
        yield replace(corner, types={"T": [type_name]}, every_form=True)


def _concat(parts: str, axis: int | None, *part_shapes: Shape) -> Recipe:
    inputs = [values.distinct(shape) for shape in part_shapes]
    return Recipe(inputs, {"axis": axis}, tags={"parts": parts})


@generator("Concat")
def joined(op: Op) -> Iterator[Recipe]:
    cube = shapes.BY_RANK[3]

    def along(axis: int, *sizes: int) -> list[Shape]:
        return [shapes.with_size(cube, axis, size) for size in sizes]

    for axis in sorted(op.axes(3), key=abs):
        yield _concat("unequal", axis, *along(axis, 2, 1, 3))
    yield _concat("one", 1, cube)
    yield _concat("many", 1, *along(1, *[1, 2] * 9))
    yield _concat("empty_first", 1, *along(1, 0, 2))
    yield _concat("empty_between", 2, *along(2, 1, 0, 2))
    yield _concat("empty_across", 0, (2, 0), (3, 0))
    yield _concat("vectors", 0, (shapes.LONG,), (3,))
    # Shape computations look like this, and shape inference follows their values.
    yield _concat("empty_vector_first", 0, (0,), (2,))
    yield _concat("mismatched", 0, (2, 3), (2, 4)).forbidden()
    yield _concat("unequal", 3, cube, cube).forbidden()
    if op.version == 1:
        yield _concat("unequal", None, *along(1, 2, 1))


def _split(parts: str, shape: Shape, axis: int, lengths: Indices) -> Recipe:
    attributes = {"axis": axis, "split": lengths}
    return Recipe([values.distinct(shape)], attributes, {"parts": parts}, outputs=len(lengths))


@generator("Split")
def given_lengths(op: Op) -> Iterator[Recipe]:
    for axis in sorted(op.axes(3), key=abs):
        yield _split("unequal", shapes.with_size(shapes.BY_RANK[3], axis, 6), axis, [1, 3, 2])
    yield _split("one", (2, 3), 1, [3])
    yield _split("empty_across", (0, 3), 1, [1, 2])
    yield _split("long", (shapes.LONG,), 0, [67, shapes.LONG - 67])
    yield _split("wrong_sum", (2, 5), 1, [2, 2]).forbidden()
    if op.version >= 11:
        yield _split("one_empty", (2, 3), 1, [2, 0, 1])
        yield _split("all_empty", (2, 0), 1, [0, 0])
    if op.version == 1:
        inputs = [values.distinct((2, 3)), [1, 2]]
        yield Recipe(inputs, {"axis": 1}, tags={"parts": "as_input"}, outputs=2)
    if op.has("num_outputs"):
        both = _split("with_num_outputs", (2, 4), 1, [2, 2])
        both = replace(both, attributes={**both.attributes, "num_outputs": values.verbatim(2)})
        yield both.forbidden()


@generator("Split")
def equal_parts(op: Op) -> Iterator[Recipe]:
    def recipe(parts: str, axis: int, size: int, count: int) -> Recipe:
        data = values.distinct(shapes.with_size((2, 3), axis, size))
        attributes = {"axis": axis, "num_outputs": count if op.has("num_outputs") else None}
        return Recipe([data], attributes, tags={"parts": parts}, outputs=count)

    for axis in sorted(op.axes(2), key=abs):
        yield recipe("even", axis, 6, 3)
    yield recipe("one", 1, 4, 1)
    yield recipe("single_elements", 1, 3, 3)
    if op.has("num_outputs"):
        yield recipe("uneven", 1, 7, 3)
        yield recipe("too_many", 1, 5, 4).left_open()
    else:
        yield recipe("uneven", 1, 7, 3).forbidden()


def _pad(op: Op, mode: str, name: str, shape: Shape, pads: Indices) -> Recipe:
    pads_name = "paddings" if op.version == 1 else "pads"
    recipe = Recipe([values.distinct(shape)], {"mode": mode, pads_name: pads}, {"pads": name})
    if mode == "constant":
        recipe = replace(recipe, types={"T": TENSORS - {"float8e8m0"}})  # it has no zero
    interleaved = pads[0::2] + pads[1::2]
    if op.version == 1 and interleaved != pads:
        return recipe.left_open()
    return recipe


def _pad_modes(op: Op) -> tuple[str, ...]:
    return ("constant", "reflect", "edge", *(["wrap"] if op.version >= 19 else []))


@generator("Pad")
def modes(op: Op) -> Iterator[Recipe]:
    for mode in _pad_modes(op):
        yield _pad(op, mode, "around", (3, 4), [1, 2, 2, 3])
        yield _pad(op, mode, "uneven", (2, 3, 4), [0, 2, 1, 1, 0, 3])
        yield _pad(op, mode, "none", (3, 4), [0, 0, 0, 0])
        yield _pad(op, mode, "long", (shapes.LONG,), [3, 2])
        yield _pad(op, mode, "empty_across", (0, 3), [0, 1, 0, 2])
        # The example in versions 11 to 18 reflects beyond the axis. No other text does.
        is_open = mode == "reflect" and not 11 <= op.version <= 18
        beyond = _pad(op, mode, "beyond_axis", (2, 3), [0, 4, 0, 7])
        yield beyond.left_open() if is_open else beyond
        if op.version >= 2:
            yield _pad(op, mode, "cropping", (4, 5), [-1, 0, -1, -2])
            yield _pad(op, mode, "cropping_and_padding", (4, 5), [-1, 2, 0, 1])
    yield _pad(op, "constant", "of_empty", (0,), [1, 2])
    if op.version >= 2:
        yield _pad(op, "constant", "cropping_all", (2, 3), [0, -1, 0, -2])
        yield _pad(op, "constant", "shifting", (2, 5), [0, -2, 0, 1])
    yield _pad(op, "constant", "too_few", (2, 3), [1, 1]).forbidden()


@generator("Pad")
def fill_value(op: Op) -> Iterator[Recipe]:
    fill = {"value": 1.1} if op.has("value") else {"constant_value": values.distinct(())}
    for mode in ("constant", "edge"):
        recipe = _pad(op, mode, "around", (3, 4), [1, 2, 2, 3])
        yield replace(recipe, attributes={**recipe.attributes, **fill}, types={})


@generator("Pad")
def chosen_axes(op: Op) -> Iterator[Recipe]:
    if not op.has("axes"):
        return
    for name, axes, pads in (
        ("one", [1], [1, 2]),
        ("unsorted", [2, 0], [2, 1, 3, 0]),
        ("negative", [-1, -2], [2, 1, 0, 2]),
    ):
        for mode in _pad_modes(op):
            recipe = _pad(op, mode, name, shapes.BY_RANK[3], pads)
            yield replace(recipe, attributes={**recipe.attributes, "axes": axes})
