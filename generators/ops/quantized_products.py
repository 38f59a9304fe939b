"""Products of quantized matrices."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from onnx_conformance.generators import Draw, Fill, Op, Recipe, generator, lazy
from onnx_conformance.generators.data import shapes, values
from onnx_conformance.ir.types import INTEGERS
from onnx_conformance.ir.values import Array, Shape

PLAIN: tuple[Shape, Shape] = ((3, 4), (4, 5))
OPERAND_SHAPES: dict[str, tuple[Shape, Shape]] = {
    "matrices": PLAIN,
    "batched": ((2, 3, 4), (2, 4, 5)),
    "batch_by_matrix": ((2, 3, 4), (4, 5)),
    "matrix_by_batch": ((3, 4), (2, 4, 5)),
    "broadcast": ((2, 1, 3, 4), (3, 4, 2)),
    "vector_by_matrix": ((4,), (4, 5)),
    "batch_by_vector": ((2, 3, 4), (4,)),
    "vectors": ((4,), (4,)),
    "outer": ((3, 1), (1, 5)),
    "long_sum": ((2, shapes.LONG), (shapes.LONG, 3)),
    "many_columns": ((2, 3), (3, shapes.LONG)),
    "no_rows": ((0, 4), (4, 5)),
    "no_terms": ((3, 0), (0, 5)),
}
# The shapes of both operands, then of their zero points and scales.
GRANULARITIES: dict[str, tuple[Shape, Shape, Shape, Shape]] = {
    "columns": (*PLAIN, (), (5,)),
    "rows": (*PLAIN, (3,), ()),
    "both": (*PLAIN, (3,), (5,)),
    "square": ((3, 3), (3, 3), (3,), (3,)),  # broadcasting along the wrong axis does not fail
    "batched_columns": ((2, 2, 3, 4), (2, 2, 4, 5), (), (2, 2, 1, 5)),
    "batched_rows": ((2, 2, 3, 4), (2, 2, 4, 5), (2, 2, 3, 1), ()),
}


@lazy()
def _near_middle(draw: Draw, shape: Shape, reach: int, float_reach: int) -> Array:
    """Whole numbers about the middle of the type's range."""
    if not draw.element.is_integer:
        return values.whole(shape, -float_reach, float_reach)(draw)
    middle = (sum(draw.element.limits) + 1) // 2
    offsets = np.array([it for it in range(-reach, reach + 1) if it])
    return draw.array(middle + draw.random.spread(offsets, shape))


def _zero_point(shape: Shape = ()) -> Fill:
    return _near_middle(shape, 9, 0)


@lazy(INTEGERS)
def _near_limit(draw: Draw, shape: Shape, end: int) -> Array:
    """Within 3 of the least (0) or greatest (1) value."""
    inwards = draw.random.integers(shape, 0, 3) * (1 - 2 * end)
    return draw.array(draw.element.limits[end] + inwards)


def _integer(name: str, a: Shape, b: Shape, a_each: Shape = (), b_each: Shape = ()) -> Recipe:
    inputs = [values.distinct(a), values.distinct(b), _zero_point(a_each), _zero_point(b_each)]
    return Recipe(inputs, tags={"shapes": name}, every_type=True)


@generator("MatMulInteger")
def products(op: Op) -> Iterator[Recipe]:
    for name, layout in (OPERAND_SHAPES | GRANULARITIES).items():
        yield _integer(name, *layout)
    yield replace(_integer("mismatched", (3, 4), (3, 5)), every_type=False).forbidden()


@generator("MatMulInteger")
def zero_points(op: Op) -> Iterator[Recipe]:
    plain = _integer("matrices", *PLAIN)
    a, b, for_a, for_b = plain.inputs
    for name, given in {"neither": [], "a": [for_a], "b": [None, for_b]}.items():
        yield replace(plain, inputs=[a, b, *given], tags={"given": name})


@generator("MatMulInteger")
def large_sums(op: Op) -> Iterator[Recipe]:
    """Two products exceed int16, and a thousand exceed what float32 holds exactly."""
    for name, terms in (("short", 6), ("long", 1201)):
        for b_end in (1, 0):
            operands = [_near_limit((2, terms), 1), _near_limit((terms, 3), b_end)]
            tags = {"sum": name, "b": ("least", "greatest")[b_end]}
            yield Recipe(operands, tags=tags, every_type=True)
            far = [_near_limit((), 0), _near_limit((), 1 - b_end)]
            yield Recipe([*operands, *far], tags={**tags, "zero_points": "far"}, every_type=True)


def _scale(shape: Shape) -> Fill:
    return values.uniform(shape, 0.25, 0.5)


@lazy()
def _output_scale(draw: Draw, reach: float) -> Array:
    """Brings the largest result to about `reach` steps from the zero point."""
    a, a_scale, a_zero, b, b_scale, b_zero = (it.astype(np.float64) for it in draw.inputs[:6])
    if not a.size or not b.size or a.shape[-1] != b.shape[max(b.ndim - 2, 0)]:
        return draw.array(1)
    # Whole numbers add up exactly, and so the same on every machine.
    largest = np.abs((a - a_zero.flat[0]) @ (b - b_zero.flat[0])).max()
    return draw.array(max(largest, 1) * a_scale.max() * b_scale.max() / reach)


def _linear(
    name: str, a: Shape, b: Shape, a_each: Shape = (), b_each: Shape = (), reach: float = 100
) -> Recipe:
    inputs = [
        *(_near_middle(a, 100, 4), _scale(a_each), _zero_point(a_each)),
        *(_near_middle(b, 100, 4), _scale(b_each), _zero_point(b_each)),
        *(_output_scale(reach), _zero_point()),
    ]
    return Recipe(inputs, tags={"shapes": name})


@generator("QLinearMatMul")
def requantized(op: Op) -> Iterator[Recipe]:
    for name, (a, b) in OPERAND_SHAPES.items():
        yield _linear(name, a, b)
    for name, (a, b, a_each, b_each) in GRANULARITIES.items():
        yield _linear(name, a, b, a_each, b_each)
    yield _linear("mismatched", (3, 4), (3, 5)).forbidden()


@generator("QLinearMatMul")
def results(op: Op) -> Iterator[Recipe]:
    integers = dict.fromkeys(("T1", "T2", "T3"), INTEGERS)
    plain = _linear("matrices", *PLAIN)
    yield replace(plain, tags={"data": "plain"}, types=integers, every_type=True)
    yield replace(
        _linear("matrices", *PLAIN, reach=400), tags={"data": "saturating"}, types={"T3": INTEGERS}
    )

    # Each odd sum is a tie, which is rounded before the odd zero point is added.
    halved = [
        *(_near_middle((5, 3), 3, 3), values.given(0.5), _near_middle((), 1, 0)),
        *(_near_middle((3, 7), 3, 3), values.given(2), _near_middle((), 1, 0)),
        *(values.given(2), _near_middle((), 1, 0)),
    ]
    yield Recipe(halved, tags={"data": "ties"})

    large = [
        *(_near_limit((2, 6), 1), _scale(()), values.given(0)),
        *(_near_limit((6, 3), 1), _scale(()), values.given(0)),
        *(_output_scale(100), _zero_point()),
    ]
    yield Recipe(large, tags={"data": "large_products"}, types=integers, every_type=True)
