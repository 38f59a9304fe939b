"""Matrix products and determinants."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from onnx_conformance.ir.schemas import OpVersion
from onnx_conformance.ir.values import Array
from onnx_conformance.reference import (
    implements,
    limit_size,
    require,
    unanswerable_if,
    unspecified_if,
)
from onnx_conformance.reference.bounds.accumulation import accumulator, computable
from onnx_conformance.reference.bounds.answers import Bounded
from onnx_conformance.reference.bounds.numerics import epsilon, is_float, widen, within, within_sum
from onnx_conformance.reference.parts.axes import broadcast_shape
from onnx_conformance.reference.parts.gaps import (
    INTEGER_ROUNDING,
    in_integers,
    note_overflow_in,
)


def _sum_of_products(
    formula: Callable[..., Array], terms: int, *operands: Array
) -> Array | Bounded:
    """`formula` only adds and multiplies, so on absolute values it gives the sum's magnitude."""
    dtype = operands[0].dtype
    if not is_float(operands[0]):
        return in_integers(formula, *operands)
    wide = [widen(operand) for operand in operands]
    return within_sum(formula(*wide), dtype, terms, formula(*map(np.abs, wide)), *operands)


@implements("MatMul", versions=[1, 9, 13])
def mat_mul(a: Array, b: Array) -> Array | Bounded:
    require(a.ndim >= 1 and b.ndim >= 1, "a scalar is not a matrix")
    require(a.shape[-1] == b.shape[max(b.ndim - 2, 0)], "the inner dimensions differ")
    broadcast_shape(a.shape[:-2], b.shape[:-2])
    return _sum_of_products(np.matmul, a.shape[-1], a, b)


@implements("Gemm", versions=[1, 6, 7, 9, 11, 13, 29])
def gemm(
    a: Array,
    b: Array,
    c: Array | None = None,
    *,
    alpha: float,
    beta: float,
    transA: int,
    transB: int,
    broadcast: int = 1,
    op: OpVersion,
) -> Array | Bounded:
    is_generalized = op.version >= 29
    require(a.ndim == 2 or (is_generalized and a.ndim >= 1), f"A cannot have rank {a.ndim}")
    require(b.ndim == 2, "B must be a matrix")
    a = a.swapaxes(-1, -2) if transA and a.ndim > 1 else a
    b = b.T if transB else b
    require(a.shape[-1] == b.shape[0], "the inner dimensions differ")
    shape = (*a.shape[:-1], b.shape[1])
    if c is not None:
        stretched = broadcast_shape(c.shape, shape) if broadcast else c.shape
        require(stretched == shape, "C does not fit the output's shape")
        unspecified_if(
            beta == 0 and not is_generalized and not np.isfinite(widen(c)).all(),
            "BLAS ignores C where beta is 0. The formula does not.",
        )
    if c is None or (is_generalized and beta == 0):
        c = np.zeros((), a.dtype)

    def formula(a: Array, b: Array, c: Array, alpha: Array, beta: Array) -> Array:
        return np.asarray(alpha * (a @ b) + beta * c)

    scales = [np.array(alpha), np.array(beta)]
    if not is_float(a):
        unspecified_if(alpha % 1 or beta % 1, INTEGER_ROUNDING)
        whole: list[Any] = [0 if it % 1 else int(it) for it in (alpha, beta)]
        note_overflow_in(lambda *terms: formula(*terms, *whole), a, b, c)
        scales = [scale.astype(np.int64).astype(a.dtype) for scale in scales]
        return formula(a, b, c, *scales)
    return _sum_of_products(formula, a.shape[-1] + 2, a, b, c, *scales)


@implements("GroupedMatMul", versions=[29])
def grouped_mat_mul(
    tokens: Array, weights: Array, group_indices: Array, bias: Array | None = None, *, transB: int
) -> Array | Bounded:
    require((tokens.ndim, weights.ndim, group_indices.ndim) == (2, 3, 2), "a rank is wrong")
    weights = weights.swapaxes(1, 2) if transB else weights
    groups, inner, width = weights.shape
    require(tokens.shape == (len(group_indices), inner), "the input must have shape [M, K]")
    require(np.all((group_indices >= 0) & (group_indices < groups)), "an index is outside [0, G)")
    bias = np.zeros((groups, width), tokens.dtype) if bias is None else bias
    require(bias.shape == (groups, width), "the bias must have shape [G, N]")

    def formula(tokens: Array, weights: Array, bias: Array) -> Array:
        output = np.zeros((*group_indices.shape, width), tokens.dtype)
        for group in np.unique(group_indices):
            rows, selections = np.nonzero(group_indices == group)
            output[rows, selections] = tokens[rows] @ weights[group] + bias[group]
        return output

    return _sum_of_products(formula, inner + 1, tokens, weights, bias)


_TERM = re.compile(r"[a-zA-Z]*(\.\.\.)?[a-zA-Z]*")


@implements("Einsum", versions=[12, 28])
def einsum(*operands: Array, equation: str) -> Array | Bounded:
    left, arrow, output = equation.replace(" ", "").partition("->")
    terms = left.split(",")
    require(all(map(_TERM.fullmatch, [*terms, output])), "a term is malformed")
    require(len(terms) == len(operands), "each operand needs one term")
    sizes = _label_sizes(terms, operands)
    if not arrow:
        once = sorted(label for label in sizes if left.count(label) == 1)
        output = "..." * ("..." in left) + "".join(once)
    labels = output.replace("...", "")
    require(len(set(labels)) == len(labels), "an output label is repeated")
    require(set(labels) <= sizes.keys(), "an output label is in no input")
    unanswerable_if(
        "..." in left and "..." not in output,
        "The text does not say whether an ellipsis is summed over.",
    )
    limit_size([math.prod(sizes.values())])

    summed = math.prod(size for label, size in sizes.items() if label not in labels)
    explicit = f"{left}->{output}"
    return _sum_of_products(lambda *it: np.einsum(explicit, *it), summed + len(terms), *operands)


def _label_sizes(terms: list[str], operands: tuple[Array, ...]) -> dict[str, int]:
    sizes: dict[str, int] = {}
    elided = []
    for term, operand in zip(terms, operands, strict=True):
        before, ellipsis, after = term.partition("...")
        hidden = operand.ndim - len(before + after)
        require(hidden >= 0 if ellipsis else hidden == 0, f"the term {term} has another rank")
        end = len(before) + hidden
        if ellipsis:
            elided.append(operand.shape[len(before) : end])
        named = operand.shape[: len(before)] + operand.shape[end:]
        pairs = set(zip(before + after, named, strict=True))
        require(len(pairs) == len(set(before + after)), "a diagonal needs axes of equal size")
        for label, size in zip(before + after, named, strict=True):
            unspecified_if(
                sizes.get(label, size) != size and 1 in (sizes[label], size),
                "The text broadcasts only the dimensions of an ellipsis.",
            )
            (sizes[label],) = broadcast_shape((sizes.get(label, 1),), (size,))
    require(len(set(map(len, elided))) <= 1, "each ellipsis must stand for as many dimensions")
    broadcast_shape(*elided)
    return sizes


@implements("Det", versions=[11, 22])
def det(x: Array) -> Bounded:
    require(x.ndim >= 2 and x.shape[-1] == x.shape[-2], "the matrices must be square")
    unspecified_if(not x.shape[-1], "The text has no 0 by 0 matrix.")
    size, wide = x.shape[-1], computable(x)
    exact = _by_elimination(wide.reshape(math.prod(x.shape[:-2]), size, size)).reshape(x.shape[:-2])
    # Elimination disturbs each of the rows by about size + 1 roundings. By Hadamard's inequality,
    # each such change moves the determinant by at most that share of the product of their norms.
    norms = np.sqrt(np.square(wide).sum(-1)).prod(-1)
    error = size * (size + 1) * epsilon(x.dtype) * norms
    # Libraries also multiply the pivots by adding their logarithms.
    logarithm = np.abs(np.log(np.where(exact == 0, 1, np.abs(exact))))
    return within(
        exact, x.dtype, error + 2 * logarithm * epsilon(accumulator(x.dtype)) * np.abs(exact)
    )


def _by_elimination(matrices: Array) -> Array:
    """Gaussian elimination with partial pivoting. NumPy's own stops at float64."""
    matrices, batch = matrices.copy(), np.arange(len(matrices))
    determinants = np.ones(len(matrices), matrices.dtype)
    for column in range(matrices.shape[-1]):
        best = column + np.abs(matrices[:, column:, column]).argmax(-1)
        pivot_rows = matrices[batch, best]
        matrices[batch, best] = matrices[:, column].copy()
        pivots = pivot_rows[:, column]
        determinants *= np.where(best == column, pivots, -pivots)
        factors = matrices[:, column + 1 :, column] / np.where(pivots == 0, 1, pivots)[:, None]
        matrices[:, column + 1 :] -= factors[:, :, None] * pivot_rows[:, None, :]
    return determinants
