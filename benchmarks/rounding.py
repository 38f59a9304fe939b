"""Makes the reference compute as a backend might: in the operands' own type, step by step.

Inside `computing_in_own_precision`, a widened operand rounds the result of every NumPy operation
to the type that it came from, and so does `Tracked`. Sums are taken in a chosen order.
"""

from __future__ import annotations

import string
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any
from unittest.mock import patch

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from onnx_conformance.ir.types import BY_DTYPE
from onnx_conformance.ir.values import Array
from onnx_conformance.reference.bounds import numerics
from onnx_conformance.reference.bounds.numerics import DType, epsilon
from onnx_conformance.reference.bounds.tracked import Tracked
from onnx_conformance.reference.engine.registry import implementations

# Combines the terms along the last axis, of which there is at least one, in their own type.
Order = Callable[[np.ufunc, Array], Array]


def forward(combine: np.ufunc, terms: Array) -> Array:
    return combine.accumulate(terms, axis=-1)[..., -1]


def backward(combine: np.ufunc, terms: Array) -> Array:
    return forward(combine, terms[..., ::-1])


def pairwise(combine: np.ufunc, terms: Array) -> Array:
    while (half := terms.shape[-1] // 2) > 0:
        pairs = combine(terms[..., :half], terms[..., half : 2 * half])
        terms = np.concatenate([pairs, terms[..., 2 * half :]], axis=-1)
    return terms[..., 0]


ORDERS: list[Order] = [forward, backward, pairwise]


@dataclass
class Arithmetic:
    order: Order = forward
    order_mattered: bool = False  # whether three or more terms have been combined

    def reduce(self, combine: np.ufunc, terms: Array, precision: DType) -> Array:
        if terms.shape[-1] == 0:
            return combine.reduce(terms, axis=-1)
        self.order_mattered |= terms.shape[-1] > 2
        return np.asarray(self.order(combine, terms.astype(precision))).astype(terms.dtype)


ARITHMETIC = Arithmetic()


def _round(value: Any, precision: DType) -> Any:
    """A float keeps its wide type, and loses the digits that `precision` lacks."""
    if type(value) is float:
        return float(precision.type(value))
    if not isinstance(value, np.ndarray | np.generic) or value.dtype.kind not in "fc":
        return value
    value = np.array(value)
    for part in (value.real, value.imag) if value.dtype.kind == "c" else (value,):
        part[...] = part.astype(precision)
    return value


class Rounded(np.ndarray):
    """An array of a wide type, on which every operation rounds to `precision`."""

    precision: DType

    def __array_finalize__(self, source: Any) -> None:
        self.precision = getattr(source, "precision", np.dtype(np.float64))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        (target,) = options.pop("out", (None,))
        precision = _finest([*inputs, target])
        if method == "at":
            target, where, *updates = _plain(inputs)
            narrow = target.astype(precision)
            ufunc.at(narrow, where, *(np.asarray(it).astype(precision) for it in updates))
            target[...] = narrow
            return None
        # An attribute or a constant is rounded before it is used.
        operands = [_round(it, precision) for it in _plain(inputs)]
        if ufunc is np.matmul:
            result = _matrix_product(*operands, precision)
        elif method == "reduce" and ufunc in (np.add, np.multiply) and self.dtype.kind == "f":
            result = _reduction(ufunc, operands[0], precision, **options)
        elif method == "accumulate":
            result = _running(ufunc, operands[0], precision)
        else:
            result = getattr(ufunc, method)(*operands, **options)
        result = _marked(_round(result, precision), precision)
        if target is None:
            return result
        target[...] = result
        return target

    def __array_function__(self, function: Any, _: Any, arguments: Any, options: Any) -> Any:
        precision = _finest([arguments, list(options.values())])
        arguments, options = _plain(arguments), {key: _plain(it) for key, it in options.items()}
        if function is np.einsum:
            result = _einsum(precision, *arguments)
        elif function.__module__ == "numpy.fft":
            result = _transform(function, precision, *arguments)
        else:
            result = function(*arguments, **options)
        return _marked(result, precision)


def _marked(value: Any, precision: DType) -> Any:
    if not isinstance(value, np.ndarray | np.generic) or value.dtype.char not in "dgDG":
        return value
    array = np.asarray(value).view(Rounded)
    array.precision = precision
    return array


def _plain(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_plain, value))
    return np.asarray(value) if isinstance(value, Rounded) else value


def _precisions(value: Any) -> Iterator[DType]:
    if isinstance(value, Rounded):
        yield value.precision
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _precisions(item)


def _finest(values: list[Any]) -> DType:
    precisions = set(_precisions(values))
    if len(precisions) > 1:  # neither of the 16-bit types holds the other
        precisions.add(numerics.FLOAT32)
    return min(precisions, key=epsilon)


def _reduction(
    combine: np.ufunc,
    terms: Array,
    precision: DType,
    axis: Any = 0,
    keepdims: bool = False,
    **_: Any,
) -> Array:
    axes = normalize_axis_tuple(range(terms.ndim) if axis is None else axis, terms.ndim)
    kept = [size for position, size in enumerate(terms.shape) if position not in axes]
    count = int(np.prod([terms.shape[it] for it in axes]))
    lanes = np.moveaxis(terms, axes, range(len(kept), terms.ndim)).reshape(*kept, count)
    result = ARITHMETIC.reduce(combine, lanes, precision)
    return np.expand_dims(result, axes) if keepdims else result


def _running(combine: np.ufunc, terms: Array, precision: DType) -> Array:
    """Along the first axis, with each prefix combined anew."""
    totals, lanes = np.empty_like(terms), np.moveaxis(terms, 0, -1)
    for last in range(len(terms)):
        totals[last] = ARITHMETIC.reduce(combine, lanes[..., : last + 1], precision)
    return totals


def _matrix_product(a: Array, b: Array, precision: DType) -> Array:
    if b.ndim == 1:
        products = a * b
    else:
        columns = b.swapaxes(-1, -2)
        products = a * columns if a.ndim == 1 else a[..., None, :] * columns[..., None, :, :]
    return ARITHMETIC.reduce(np.add, products, precision)


def _einsum(precision: DType, equation: str, *operands: Array) -> Array:
    """Every product, with the summed labels kept as last axes, and then their sum."""
    left, _, output = equation.partition("->")
    summed = "".join(it for it in string.ascii_letters if it in left and it not in output)
    products = np.asarray(np.einsum(f"{left}->{output}{summed}", *operands))
    return _reduction(np.add, products, precision, axis=range(-len(summed), 0))


def _transform(function: Any, precision: DType, signal: Array, length: int) -> Array:
    """A Fourier transform by its definition: a product with a matrix of rounded factors."""
    unit = np.eye(signal.shape[-1], dtype=signal.dtype)
    factors = np.concatenate([function(unit, length), function(1j * unit, length)])
    factors, parts = _round(factors, precision), np.concatenate([signal.real, signal.imag], -1)
    result = _matrix_product(parts, factors.real, precision).astype(factors.dtype)
    if factors.dtype.kind == "c":
        result.imag = _matrix_product(parts, factors.imag, precision)
    return result


def _widen(array: Array) -> Array:
    wide, element = numerics.widen(_plain(array)), BY_DTYPE.get(array.dtype)
    if isinstance(array, Rounded):
        return _marked(wide, array.precision)
    # Nothing computes in 8 bits or fewer.
    computes = element is not None and element.family == "float" and element.bits >= 16
    return _marked(wide, array.dtype) if computes else wide


def _tracked(exact: Array, precision: DType) -> Tracked:
    exact = _round(np.asarray(exact), precision)
    return Tracked(exact, np.zeros_like(exact), precision)


def _tracked_cast(self: Tracked, precision: DType, *, force: bool = False) -> Tracked:
    return _tracked(self.exact, precision)


def _tracked_step(self: Tracked, exact: Array, *_: Any) -> Tracked:
    return _tracked(exact, self.precision)


def _tracked_sum(self: Tracked, axis: Any = None, *, keepdims: bool = False) -> Tracked:
    return _tracked(_reduction(np.add, self.exact, self.precision, axis, keepdims), self.precision)


def _tracked_product(self: Tracked, operand: Any) -> Tracked:
    other = operand.exact if isinstance(operand, Tracked) else operand.astype(self.exact.dtype)
    return _tracked(_matrix_product(self.exact, other, self.precision), self.precision)


# These widen in order to round, to convert, or to judge an output: not to compute.
_UNTOUCHED = ("numerics", "conversion", "tracked", "casting")


@contextmanager
def computing_in_own_precision() -> Iterator[Arithmetic]:
    implementations()  # imports every family
    with ExitStack() as patches:
        for name, module in list(sys.modules.items()):
            ours = name.startswith("onnx_conformance.reference.") and not name.endswith(_UNTOUCHED)
            if ours and hasattr(module, "widen"):
                patches.enter_context(patch.object(module, "widen", _widen))
        steps = {"cast": _tracked_cast, "step": _tracked_step}
        sums = {"sum": _tracked_sum, "__matmul__": _tracked_product}
        patches.enter_context(patch.multiple(Tracked, **steps, **sums))
        ARITHMETIC.order = forward
        yield ARITHMETIC
