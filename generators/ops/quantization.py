"""Linear quantization: per tensor, per axis and in blocks."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import wraps
from itertools import product
from typing import Any

import numpy as np

from onnx_conformance.generators import Draw, Fill, Op, Recipe, generator, lazy
from onnx_conformance.generators.data import shapes, values
from onnx_conformance.generators.recipes.registry import Recipes
from onnx_conformance.ir.types import ELEMENTS, FLOATS, INTEGERS, Element
from onnx_conformance.ir.values import Array, Shape

BOTH = ("QuantizeLinear", "DequantizeLinear")
CUBE = shapes.BY_RANK[3]
COMMON_FLOATS = ("float32", "float16", "bfloat16")
FLOAT8 = frozenset(name for name in FLOATS if ELEMENTS[name].bits == 8)
# What every input type holds, float16 included.
LARGEST_INPUT = 64000


@dataclass(frozen=True)
class Layout:
    """The data's shape, and how the scales are laid over it."""

    shape: Shape
    axis: int | None = None  # None for one scale
    block_size: int | None = None

    @property
    def scale_shape(self) -> Shape:
        if self.axis is None:
            return ()
        size = self.shape[self.axis]
        if self.block_size is None:
            return (size,)
        return shapes.with_size(self.shape, self.axis, -(-size // self.block_size))

    def spread(self, scales: Array) -> Array:
        """The scale of each element."""
        if self.axis is None:
            return scales
        if self.block_size is None:
            return scales.reshape(-1, *[1] * (len(self.shape) - 1 - self.axis % len(self.shape)))
        return scales.take(np.arange(self.shape[self.axis]) // self.block_size, self.axis)


def _quantized_param(op: Op) -> str:
    """The type parameter of the quantized tensor."""
    formals = op.spec.outputs if op.name == "QuantizeLinear" else op.spec.inputs
    return formals[0].type


def _quantized_element(op: Op, draw: Draw) -> Element:
    return ELEMENTS[draw.types[_quantized_param(op)]]


def _scale_type(op: Op, draw: Draw) -> str:
    return draw.types.get(op.spec.inputs[1].type, "float32")


def _nominal_scales(op: Op, draw: Draw, layout: Layout) -> Array:
    """Powers of two that differ between neighbours. The data is drawn to suit them."""
    positions = np.indices(layout.scale_shape).sum(axis=0)
    if op.name == "DequantizeLinear":
        return np.ldexp(1.0, -1 - positions % 3)
    is_integer = "int32" in (_scale_type(op, draw), draw.types["T1"])
    return np.ldexp(1.0, (1 if is_integer else -3) + positions % 3)


@lazy()
def _scales(draw: Draw, op: Op, layout: Layout, exact: bool) -> Array:
    scales = _nominal_scales(op, draw, layout)
    if exact or draw.type in ("int32", "float8e8m0"):
        return draw.array(scales)
    return draw.array(scales * draw.random.uniform(layout.scale_shape, 1.05, 1.3))


@lazy()
def _zero_points(draw: Draw, shape: Shape) -> Array:
    """Near the middle of an integer type, and odd first. Floats and int32 usually have none."""
    if not draw.element.is_integer or draw.type == "int32":
        return draw.array(np.zeros(shape))
    least, greatest = draw.element.limits
    offsets = np.array([1, 0, -1] if draw.element.bits <= 4 else [5, -12, 19, -2, 9])
    positions = np.indices(shape).sum(axis=0) % len(offsets)
    return draw.array((least + greatest + 1) // 2 + offsets[positions])


def _steps(draw: Draw, target: Element, kind: str, shape: Shape) -> Array:
    """Values of x / scale."""
    least, greatest = target.limits
    if kind == "spread":
        reach = min((greatest - least) / 2, 3000) if target.is_integer else min(greatest, 200)
        return draw.random.uniform(shape, -reach, reach)
    if kind == "ties" and target.is_integer:
        pool = np.arange(-6, 6) + 0.5
    elif kind == "ties":
        with np.errstate(invalid="ignore"):
            grid = values.every_pattern(target).astype(np.float64)
        grid = np.unique(grid[np.isfinite(grid)])
        pool = (grid[1:] + grid[:-1]) / 2
    elif kind == "limits":
        span = greatest - least if target.is_integer else greatest
        sizes = np.array([1, span / 2, span, span + 1, span * 1.03, span * 1.1, span * 2])
        pool = np.concatenate([sizes, -sizes]).clip(-LARGEST_INPUT, LARGEST_INPUT)
    else:
        pool = np.array(_WRITTEN_STEPS[kind])
    return draw.random.spread(pool, shape)


_WRITTEN_STEPS = {
    "small_whole": [-2.0, -1, 0, 1, 2],
    "huge": [3e9, -3e9, 5e9, -5e9, 1e30, -1e30, 1, -1],
    "infinite": [np.inf, -np.inf, 1, -1],
    "nan": [np.nan, 1, -1],
}


@lazy()
def _unquantized(draw: Draw, op: Op, layout: Layout, kind: str) -> Array:
    steps = _steps(draw, _quantized_element(op, draw), kind, layout.shape)
    if _scale_type(op, draw) == "int32":
        steps = np.rint(steps)  # the text does not say whether an integer division truncates
    numbers = steps * layout.spread(_nominal_scales(op, draw, layout))
    if kind not in _WRITTEN_STEPS:
        numbers = numbers.clip(-LARGEST_INPUT, LARGEST_INPUT)
    with np.errstate(over="ignore"):
        return draw.array(numbers)


@lazy()
def _quantized(draw: Draw, shape: Shape) -> Array:
    if draw.element.bits <= 8:
        return values.distinct(shape)(draw)
    return values.uniform(shape, -60000, 60000)(draw)


def _recipe(
    op: Op,
    layout: Layout,
    tags: dict[str, Any],
    *,
    kind: str = "spread",
    data: Fill | None = None,
    **attributes: Any,
) -> Recipe:
    if data is None:
        is_forward = op.name == "QuantizeLinear"
        data = _unquantized(op, layout, kind) if is_forward else _quantized(layout.shape)
    return Recipe(
        [data, _scales(op, layout, kind != "spread"), _zero_points(layout.scale_shape)],
        {"axis": layout.axis, "block_size": layout.block_size, **attributes},
        tags,
    )


def _only(op: Op, recipe: Recipe, quantized: frozenset[str], **types: frozenset[str]) -> Recipe:
    return replace(recipe, types={**recipe.types, _quantized_param(op): quantized, **types})


def _in_one_float_type(recipes: Recipes) -> Recipes:
    """From version 23 the scale has a type of its own. Most models give it the float tensor's."""

    @wraps(recipes)
    def tied(op: Op) -> Iterator[Recipe]:
        params = ("T1", "T2") if op.name == "QuantizeLinear" else ("T2", "T3")
        for recipe in recipes(op):
            yield from recipe.in_one_type(params, COMMON_FLOATS) if op.version >= 23 else [recipe]

    return tied


def _without_zero_point(op: Op, recipe: Recipe) -> Recipe:
    bare = replace(recipe, inputs=recipe.inputs[:2])
    return _only(op, bare, frozenset({"uint8"})) if op.name == "QuantizeLinear" else bare


@generator(*BOTH)
@_in_one_float_type
def per_tensor(op: Op) -> Iterator[Recipe]:
    for name in ("rank3", "scalar", "long", "empty"):
        yield _recipe(op, Layout(shapes.CLASSES[name]), {"shape": name})
    yield _without_zero_point(op, _recipe(op, Layout((3, 13)), {"shape": "no_zero_point"}))
    plain = _recipe(op, Layout(CUBE), {"shape": "scale_in_a_vector"})
    vectors = [_scales(op, Layout((1,), 0), False), _zero_points((1,))]
    yield replace(plain, inputs=[plain.inputs[0], *vectors]).left_open()


@generator(*BOTH, versions=[13, 19, 21, 23, 24, 25, 28])
@_in_one_float_type
def per_axis(op: Op) -> Iterator[Recipe]:
    for axis in (1, 0, -1):
        yield _recipe(op, Layout(CUBE, axis), {"shape": "rank3"})
    yield _recipe(op, Layout((3, 3, 3), -1), {"shape": "cube"})
    yield _recipe(op, Layout((2, shapes.LONG), 1), {"shape": "long"})
    yield _recipe(op, Layout((0, 3), 1), {"shape": "empty"})
    yield _without_zero_point(op, _recipe(op, Layout(CUBE, -2), {"shape": "no_zero_point"}))
    if op.full:
        for axis in (2, -2, -3):
            yield _recipe(op, Layout(CUBE, axis), {"shape": "rank3"})
    vector = _recipe(op, Layout((5,), 0), {"shape": "rank1"})
    says_per_tensor = op.version >= 21 if op.name == "QuantizeLinear" else op.version == 19
    yield vector.left_open(says_per_tensor)

    plain = _recipe(op, Layout(CUBE, 1), {"shape": "mismatched"})
    yield replace(plain, attributes={"axis": 2}).forbidden()
    yield replace(plain, attributes={"axis": 3}).forbidden()


@generator(*BOTH, versions=[21, 23, 24, 25, 28])
@_in_one_float_type
def blocked(op: Op) -> Iterator[Recipe]:
    # Rows of odd length make the narrow types straddle bytes.
    layouts = {
        "even": Layout((3, 6), 1, 2),
        "partial_last": Layout((3, 7), -1, 3),
        "first_axis": Layout((5, 3), 0, 2),
        "middle_axis": Layout((2, 5, 3), 1, 3),
        # Three blocks could also be of size 3, which dividing the lengths would give.
        "larger_than_needed": Layout((2, 9), 1, 4),
        "past_the_axis": Layout((3, 3), 1, 4),
    }
    if op.full:
        layouts |= {"single": Layout((2, 3), 1, 1), "long": Layout((2, shapes.LONG), 1, 32)}
    for name, layout in layouts.items():
        yield _recipe(op, layout, {"blocks": name})
    yield _without_zero_point(op, _recipe(op, layouts["even"], {"blocks": "no_zero_point"}))
    plain = _recipe(op, layouts["even"], {"blocks": "mismatched"})
    yield replace(plain, attributes={"block_size": 3}).forbidden()


@generator(*BOTH, versions=[21, 23, 24, 25, 28], planning="plain")
def block_sizes(op: Op) -> Iterator[Recipe]:
    for size, axis, name in product((16, 32, 33, 128, 512), (0, 1), ("int8", "uint4", "int4")):
        shape = shapes.with_size((3, 3), axis, 2 * size + axis)
        recipe = _recipe(op, Layout(shape, axis, size), {})
        yield replace(recipe, types={_quantized_param(op): [name]})


@generator("QuantizeLinear")
@_in_one_float_type
def rounding(op: Op) -> Iterator[Recipe]:
    def of_kind(kind: str, shape: Shape = (3, 5), **attributes: Any) -> Recipe:
        return _recipe(op, Layout(shape), {"data": kind}, kind=kind, **attributes)

    floats = dict.fromkeys({formal.type for formal in op.spec.inputs[:2]}, FLOATS)
    floats = {param: it for param, it in floats.items() if param in op.spec.type_params}
    yield of_kind("ties", (shapes.LONG,))
    yield of_kind("limits")
    yield _only(op, of_kind("huge"), INTEGERS, **floats)
    # Cast's versions disagree on what infinity saturates to in the types that end in `fnuz`.
    with_one_meaning = INTEGERS | {name for name in FLOATS if not name.endswith("fnuz")}
    yield _only(op, of_kind("infinite"), with_one_meaning, **floats)
    nan = _only(op, of_kind("nan"), FLOAT8, **floats)
    yield nan
    yield _only(op, nan, INTEGERS).left_open()
    if op.has("saturate"):
        # A tag of their own pairs these with every type.
        yield replace(of_kind("limits", saturate=0), tags={"data": "overflowing"}, every_type=True)
        unsaturated = replace(of_kind("infinite", saturate=0), tags={"data": "still_infinite"})
        yield _only(op, unsaturated, FLOAT8, **floats)


@generator(*BOTH, versions=[19, 21, 23, 24, 25, 28])
@_in_one_float_type
def float_zero_point(op: Op) -> Iterator[Recipe]:
    """It is "usually not used", but "the formula remains the same"."""
    recipe = _recipe(op, Layout((2, 5)), {}, kind="small_whole")
    shifted = replace(recipe, inputs=[*recipe.inputs[:2], values.given(2)])
    yield _only(op, shifted, FLOATS)


@generator("QuantizeLinear", versions=[21, 23, 24, 25, 28])
def output_type(op: Op) -> Iterator[Recipe]:
    recipe = _recipe(op, Layout(CUBE), {"zero_point": "absent"}, output_dtype=values.type_code())
    yield replace(recipe, inputs=recipe.inputs[:2])
    yield replace(recipe, tags={"zero_point": "given"})
    other = _recipe(op, Layout(CUBE), {"zero_point": "other"}, output_dtype=values.verbatim(3))
    yield _only(op, other, frozenset({"uint8"})).forbidden()


@generator("QuantizeLinear", versions=[23, 24, 25, 28])
def mixed_types(op: Op) -> Iterator[Recipe]:
    yield _recipe(op, Layout((3, 13)), {"scale": "scalar"})
    yield _recipe(op, Layout((7, 3), 0, 3), {"scale": "blocked"})
    yield _recipe(op, Layout((3, 5)), {"scale": "exact"}, kind="ties")


@generator("QuantizeLinear", versions=[23, 24, 25, 28])
def division_precision(op: Op) -> Iterator[Recipe]:
    """With a 16-bit scale, quotients in the thousands show in which type they were computed."""
    for name in ("float32", "float16", "bfloat16"):
        recipe = _recipe(op, Layout(CUBE), {}, precision=ELEMENTS[name].code)
        wide = _only(op, recipe, frozenset({"uint8", "int16"}))
        yield replace(wide, every_type=name == "float32")


@generator("DequantizeLinear", versions=[23, 24, 25, 28])
def chosen_output(op: Op) -> Iterator[Recipe]:
    yield _recipe(op, Layout((3, 13)), {"scale": "scalar"}, output_dtype=values.type_code())
    yield _recipe(op, Layout((7, 3), 0, 3), {"scale": "blocked"}, output_dtype=values.type_code())


@lazy()
def _every_code(draw: Draw) -> Array:
    """Every value of a narrow type, NaN and infinities too; the limits of a wider one."""
    if draw.element.bits <= 8:
        return values.every_pattern(draw.element)
    return values.extreme_integers(draw.element)


@lazy()
def _limit(draw: Draw, end: int) -> Array:
    return draw.array(draw.element.limits[end])


@generator("DequantizeLinear")
@_in_one_float_type
def codes(op: Op) -> Iterator[Recipe]:
    plain = _recipe(op, Layout(()), {"zero_point": "middle"}, data=_every_code())
    yield plain
    # The difference does not fit the quantized type.
    for name, end in (("least", 0), ("greatest", 1)):
        recipe = replace(plain, inputs=[*plain.inputs[:2], _limit(end)], tags={"zero_point": name})
        yield _only(op, recipe, INTEGERS - {"int32"})
    shifted = replace(plain, inputs=[[5, -7], plain.inputs[1], 3], tags={"zero_point": "nonzero"})
    yield _only(op, shifted, frozenset({"int32"})).left_open()


@generator("DynamicQuantizeLinear")
def ranges(op: Op) -> Iterator[Recipe]:
    for name, shape in shapes.CLASSES.items():
        recipe = Recipe([values.uniform(shape, -3, 5)], tags={"data": name})
        yield recipe.left_open(name == "empty")
    written = {
        "positive": values.uniform(CUBE, 2, 9),
        "negative": values.uniform(CUBE, -9, -2),
        "tiny": values.uniform(CUBE, -1e-30, 2e-30),
        "huge": values.uniform(CUBE, -1e30, 2e30),
        "constant": values.given([2.5, 2.5, 2.5]),
        "zeros": values.given([0, 0, 0]),
        # In these three the scale is 1, so every half is a tie.
        "ties": values.given([-101, 154, -2.5, -1.5, -0.5, 0.5, 1.5, 2.5]),
        "zero_point_ties_down": values.given([-100.5, 154.5, 1, 2.5]),
        "zero_point_ties_up": values.given([-101.5, 153.5, 1, 2.5]),
        "extremes_last": values.given([*[0.5, -0.25] * (shapes.LONG // 2), -7, 9]),
    }
    for name, data in written.items():
        yield Recipe([data], tags={"data": name})
