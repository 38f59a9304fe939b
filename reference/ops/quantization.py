"""Linear quantization, and products of quantized matrices."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from onnx_conformance.ir.schemas import OpVersion
from onnx_conformance.ir.types import BY_DTYPE, ELEMENTS
from onnx_conformance.ir.values import Array, Shape
from onnx_conformance.reference import Invalid, implements, require, unspecified_if
from onnx_conformance.reference.bounds.answers import Answer, Bounded, Either
from onnx_conformance.reference.bounds.numerics import (
    ARITHMETIC_ULPS,
    DIVISION_ULPS,
    FLOAT32,
    DType,
    is_whole,
    round_to,
    sum_error,
    ulp,
    within,
)
from onnx_conformance.reference.bounds.tracked import Tracked
from onnx_conformance.reference.parts.axes import broadcast_shape, normal_axis
from onnx_conformance.reference.parts.gaps import note_overflow
from onnx_conformance.reference.parts.operands import element_coded
from onnx_conformance.reference.parts.quantizing import is_power_of_two, note_scales, quantized


def _wide(array: Array) -> Array:
    """No operand here has more than 32 bits."""
    return array.astype(np.float64)


def _in(numbers: Array, precision: DType) -> Array:
    return _wide(round_to(numbers, precision))


def _per_element(parameter: Array, shape: Shape, axis: int | None, block_size: int) -> Array:
    """A scale or zero point that broadcasts to the data, whatever its granularity."""
    require(block_size >= 0, "block_size is negative")
    if parameter.size == 1 and parameter.ndim <= 1 and not block_size:
        is_axis_of_one = axis is not None and -len(shape) <= axis < len(shape) and shape[axis] == 1
        unspecified_if(
            parameter.ndim and not is_axis_of_one,
            "A scale of shape [1] is neither a scalar nor as long as the axis.",
        )
        return _wide(parameter).reshape(())
    if axis is None:
        raise Invalid("this version takes only a scalar scale")
    axis = normal_axis(axis, len(shape))
    if not block_size:
        require(parameter.shape == (shape[axis],), "the scale's length is not that of the axis")
        return _wide(parameter).reshape(shape[axis], *[1] * (len(shape) - axis - 1))
    blocks = (*shape[:axis], -(-shape[axis] // block_size), *shape[axis + 1 :])
    require(parameter.shape == blocks, f"blocks of {block_size} need a scale of shape {blocks}")
    return _wide(parameter).take(np.arange(shape[axis]) // block_size, axis)


def _parameters(
    x: Array, scale: Array, zero_point: Array | None, axis: int | None, block_size: int
) -> tuple[Array, Array]:
    zero_point = np.zeros(scale.shape) if zero_point is None else zero_point
    note_scales(scale)
    agree = zero_point.shape == scale.shape or zero_point.size == scale.size == 1
    require(agree, "the scale and the zero point differ in shape")
    return (
        _per_element(scale, x.shape, axis, block_size),
        _per_element(zero_point, x.shape, axis, block_size),
    )


def _note_rank_1(x: Array, scale: Array, block_size: int, *, says_per_tensor: bool) -> None:
    unspecified_if(
        says_per_tensor and x.ndim == 1 and scale.size != 1 and not block_size,
        "The text quantizes rank 1 per tensor.",
    )


@implements("QuantizeLinear", versions=[10, 13, 19, 21, 23, 24, 25, 28])
def quantize_linear(
    x: Array,
    y_scale: Array,
    y_zero_point: Array | None = None,
    *,
    axis: int | None = None,
    block_size: int = 0,
    output_dtype: int = 0,
    precision: int = 0,
    saturate: int = 1,
    op: OpVersion,
) -> Answer:
    target = ELEMENTS["uint8"] if y_zero_point is None else BY_DTYPE[y_zero_point.dtype]
    if output_dtype:
        require(y_zero_point is None or output_dtype == target.code, "output_dtype contradicts")
        target = element_coded(output_dtype)
    require(target.name in op.type_params[op.outputs[0].type], f"y cannot be {target.name}")
    scale, zero_point = _parameters(x, y_scale, y_zero_point, axis, block_size)
    _note_rank_1(x, y_scale, block_size, says_per_tensor=op.version >= 21)

    divides_in = element_coded(precision) if precision else BY_DTYPE[y_scale.dtype]
    is_arithmetic = divides_in.family == "float" and divides_in.bits >= 16
    quotient = _wide(x) / scale
    low, high = _quotient_range(_wide(x), scale, divides_in.dtype if is_arithmetic else FLOAT32)
    return quantized(quotient, low, high, zero_point, target, saturate=bool(saturate))


def _quotient_range(x: Array, scale: Array, precision: DType) -> tuple[Array, Array]:
    """All that x / scale may come to in `precision`, or in any wider type."""
    exact = x / scale
    rounded = _in(_in(x, precision) / _in(scale, precision), precision)
    error = np.where(is_power_of_two(scale), 0, DIVISION_ULPS * ulp(exact, precision))
    return np.minimum(exact, rounded - error), np.maximum(exact, rounded + error)


@implements("DequantizeLinear", versions=[10, 13, 19, 21, 23, 24, 25, 28])
def dequantize_linear(
    x: Array,
    x_scale: Array,
    x_zero_point: Array | None = None,
    *,
    axis: int | None = None,
    block_size: int = 0,
    output_dtype: int = 0,
    op: OpVersion,
) -> Answer:
    output = element_coded(output_dtype) if output_dtype else BY_DTYPE[x_scale.dtype]
    require(output.family == "float" and output.bits >= 16, f"the output cannot be {output.name}")
    scale, zero_point = _parameters(x, x_scale, x_zero_point, axis, block_size)
    # A bias is int32, and every quantizer gives it a scale for each channel.
    _note_rank_1(x, x_scale, block_size, says_per_tensor=op.version == 19 and x.dtype != np.int32)
    unspecified_if(
        x.dtype == np.int32 and zero_point.any(), "int32 is supposed to have a zero point of 0."
    )
    steps = _wide(x) - zero_point
    exact = steps * scale
    # The product has the output's precision, so its factors may be rounded to that first.
    narrow = _in(steps, output.dtype) * _in(scale, output.dtype)
    fits = np.isfinite(narrow) | ~np.isfinite(exact)
    error = np.where(fits, np.abs(narrow - exact), 0) + ARITHMETIC_ULPS * ulp(exact, output.dtype)
    answer = within(exact, output.dtype, error)
    return answer if fits.all() else Either([answer, round_to(narrow, output.dtype)])


@implements("DynamicQuantizeLinear", versions=[11])
def dynamic_quantize_linear(x: Array) -> list[Answer]:
    data, target = _wide(x), ELEMENTS["uint8"]
    unspecified_if(not x.size, "An empty tensor has no range.")
    unspecified_if(not np.isfinite(data).all(), "An infinity or a NaN leaves no range to divide.")
    least, greatest = data.min(initial=0), data.max(initial=0)
    span = greatest - least
    exact_scale = np.asarray(span / 255 if span else 1.0)
    # One rounding for the subtraction, and a division's worth, unless neither is needed.
    is_exact = is_power_of_two(exact_scale)
    scale_error = 0 if is_exact else (1 + DIVISION_ULPS) * ulp(exact_scale, FLOAT32)
    scale = Tracked(exact_scale, np.asarray(scale_error), FLOAT32)

    def steps_of(numbers: Array) -> tuple[Array, Array, Array]:
        steps = numbers / scale
        error = 0 if is_exact else steps.error
        as_in_the_body = _in(numbers / _in(exact_scale, FLOAT32), FLOAT32)
        return as_in_the_body, steps.exact - error, steps.exact + error

    offsets = steps_of(np.asarray(-least))
    zero_point = quantized(*offsets, np.zeros(()), target)
    outputs = [quantized(*steps_of(data), np.rint(it), target) for it in offsets]
    y = outputs[0] if isinstance(zero_point, np.ndarray) else _any_of(outputs)
    return [y, scale.bounded(), zero_point]


def _any_of(answers: list[Array | Bounded | Either]) -> Either:
    return Either([it for each in answers for it in _choices(each)])


def _choices(answer: Array | Bounded | Either) -> Sequence[Array | Bounded]:
    return answer.right if isinstance(answer, Either) else [answer]


def _per_row(parameter: Array, a: Array) -> Array:
    if parameter.size == 1:
        return _wide(parameter).reshape(())
    column = parameter.reshape(-1, 1) if parameter.ndim == 1 else parameter
    fits = a.ndim >= 2 and column.shape[-2:] == (a.shape[-2], 1)
    require(
        fits and broadcast_shape(column.shape, a.shape) == a.shape, "it needs one value per row"
    )
    return _wide(column)


def _per_column(parameter: Array, b: Array) -> Array:
    if parameter.size == 1:
        is_scalar_like = parameter.ndim <= 1 or b.shape[-1:] == (1,)
        unspecified_if(not is_scalar_like, "The text has no matrix of one value for all columns.")
        return _wide(parameter).reshape(())
    row = np.atleast_2d(parameter)
    fits = b.ndim >= 2 and row.shape[-2:] == (1, b.shape[-1])
    require(
        fits and broadcast_shape(row.shape, b.shape) == b.shape, "it needs one value per column"
    )
    return _wide(row)


def _centred(
    a: Array, b: Array, a_zero_point: Array | None, b_zero_point: Array | None
) -> tuple[Array, Array]:
    return (
        _wide(a) - (0 if a_zero_point is None else _per_row(a_zero_point, a)),
        _wide(b) - (0 if b_zero_point is None else _per_column(b_zero_point, b)),
    )


def _product(a: Array, b: Array) -> Array:
    """Exact for 8-bit integers: float64 holds the sum of 2^37 of their products."""
    try:
        return np.asarray(np.matmul(a, b))
    except ValueError:
        raise Invalid(f"the shapes {a.shape} and {b.shape} have no matrix product") from None


@implements("MatMulInteger", versions=[10])
def matmul_integer(
    a: Array, b: Array, a_zero_point: Array | None = None, b_zero_point: Array | None = None
) -> Array:
    sums = _product(*_centred(a, b, a_zero_point, b_zero_point))
    note_overflow(sums, np.dtype(np.int32))
    return sums.astype(np.int64).astype(np.int32)


@implements("QLinearMatMul", versions=[10, 21])
def qlinear_matmul(
    a: Array,
    a_scale: Array,
    a_zero_point: Array,
    b: Array,
    b_scale: Array,
    b_zero_point: Array,
    y_scale: Array,
    y_zero_point: Array,
) -> Answer:
    require(y_scale.size == y_zero_point.size == 1, "the output is quantized per tensor")
    for scale, zero_point in ((a_scale, a_zero_point), (b_scale, b_zero_point)):
        require(scale.size == zero_point.size, "a scale and its zero point need the same shape")
    note_scales(a_scale, b_scale, y_scale)
    left, right = _centred(a, b, a_zero_point, b_zero_point)
    total, magnitude = _product(left, right), _product(np.abs(left), np.abs(right))
    row, column, out = _per_row(a_scale, a), _per_column(b_scale, b), _wide(y_scale).reshape(())
    # A vector has no axis in the product.
    row = row[..., 0] if b.ndim == 1 and row.ndim else row
    column = column[..., 0, :] if a.ndim == 1 and column.ndim else column

    # The scales are combined in their own type, and the products are added in 32 bits.
    factor = Tracked(row, np.zeros_like(row), y_scale.dtype) * column / out
    steps = total * factor.exact
    error = np.abs(total) * factor.error
    error = error + sum_error(a.shape[-1] + 2, magnitude * np.abs(factor.exact), FLOAT32)
    are_whole = is_whole(left) and is_whole(right)
    is_exact = is_power_of_two(row) & is_power_of_two(column) & is_power_of_two(out)
    error = np.where(is_exact & are_whole & (magnitude <= 2**24), 0, error)
    zero_point = _wide(y_zero_point).reshape(())
    return quantized(steps, steps - error, steps + error, zero_point, BY_DTYPE[y_zero_point.dtype])
