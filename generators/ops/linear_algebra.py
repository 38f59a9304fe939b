"""Matrix products and determinants."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from onnx_conformance.generators import Draw, Fill, Op, Recipe, generator, lazy
from onnx_conformance.generators.data import series, shapes, values
from onnx_conformance.ir.types import FLOATS, INTEGERS, NUMBERS
from onnx_conformance.ir.values import Array, Shape

# A zero times an infinity or a NaN is NaN, so a kernel cannot skip zeros.
SPECIAL_A = [[0, 1, 2], [1, 2, 3], [2, np.inf, 1]]
SPECIAL_B = [[np.inf, 1, np.nan, 2], [1, 2, 3, -1], [2, 1, 1, 3]]


@lazy(NUMBERS)
def _entries(draw: Draw, shape: Shape) -> Array:
    """Values so small that a short dot product of them fits any integer type."""
    limit = 9 if draw.element.is_integer and draw.element.bits > 8 else 3
    return np.asarray(values.uniform(shape, -limit, limit)(draw))


def _units(shape: Shape) -> Fill:
    return values.whole(shape, -1, 1)


def _edge_operands(op: Op) -> Iterator[tuple[str, Fill, Fill]]:
    """Pairs of matrices for any product."""
    yield "long_inner", series.peaked(-1, 1, 5), series.peaked(-1, 1, 5, 0)
    yield "tiles", values.whole((13, 9)), values.whole((9, 35))
    if op.full:  # larger than the blocks into which kernels cut a product
        yield "blocks", _units((67, 300)), _units((300, 70))
    yield "wide", series.wide_terms((2, 3), 2), series.wide_terms((3, 4), 2)
    yield "special", _floats(SPECIAL_A), _floats(SPECIAL_B)
    for name, rows, inner, columns in (
        ("one_row", 1, 5, 3),
        ("one_column", 3, 5, 1),
        ("inner_of_one", 3, 1, 4),
        ("no_rows", 0, 3, 4),
        ("no_columns", 2, 3, 0),
        ("no_inner", 2, 0, 4),
    ):
        yield name, _entries((rows, inner)), _entries((inner, columns))


def _floats(numbers: Any) -> Fill:
    return replace(values.given(numbers), suits=FLOATS)


@generator("MatMul")
def ranks(op: Op) -> Iterator[Recipe]:
    def recipe(name: str, a: Shape, b: Shape) -> Recipe:
        return Recipe([_entries(a), _entries(b)], tags={"shapes": name})

    yield recipe("matrices", (2, 3), (3, 4))
    yield recipe("square", (3, 3), (3, 3))
    yield recipe("vectors", (5,), (5,))
    yield recipe("vector_matrix", (3,), (3, 4))
    yield recipe("matrix_vector", (2, 3), (3,))
    yield recipe("vector_batch", (3,), (2, 3, 4))
    yield recipe("batch_vector", (2, 4, 3), (3,))
    yield recipe("batches", (2, 5, 3), (2, 3, 4))
    yield recipe("batch_matrix", (2, 2, 5, 3), (3, 4))
    yield recipe("matrix_batch", (5, 3), (2, 3, 4))
    yield recipe("batch_of_one", (2, 5, 3), (1, 1, 3, 4))
    yield recipe("both_broadcast", (2, 1, 1, 2, 3), (3, 2, 3, 4))
    yield recipe("empty_batch", (0, 2, 3), (1, 3, 4))
    yield recipe("empty_vectors", (0,), (0,))
    yield recipe("batch_without_inner", (2, 3, 0), (2, 0, 4))
    yield recipe("inner_differs", (2, 3), (4, 2)).forbidden()
    yield recipe("batches_differ", (2, 2, 3), (3, 3, 2)).forbidden()
    yield recipe("scalar", (), (3, 2)).forbidden()


@generator("MatMul", "Gemm")
def edges(op: Op) -> Iterator[Recipe]:
    for name, a, b in _edge_operands(op):
        if op.name == "MatMul":
            yield Recipe([a, b], tags={"matrices": name})
        else:
            attributes = {"beta": 2.0, "broadcast": 1 if op.has("broadcast") else None}
            yield Recipe([a, b, values.whole((), 1, 3)], attributes, {"matrices": name})


def _gemm(bias: str, c: Shape | None, rows: Shape = (2,), **attributes: Any) -> Recipe:
    a: Shape = (*rows, 3)
    if attributes.get("transA") and rows:
        a = (*rows[:-1], 3, rows[-1])
    b = (4, 3) if attributes.get("transB") else (3, 4)
    inputs = [_entries(a), _entries(b), None if c is None else _entries(c)]
    return Recipe(inputs, attributes, {"bias": bias})


@generator("Gemm")
def layouts(op: Op) -> Iterator[Recipe]:
    biases: dict[str, Shape | None] = {"full": (2, 4), "vector": (4,), "scalar": (), "one": (1,)}
    if op.version >= 7:
        biases |= {"row": (1, 4), "column": (2, 1), "one_by_one": (1, 1)}
    if op.version >= 11:
        biases["omitted"] = None
    for (name, c), trans_a, trans_b in product(biases.items(), (0, 1), (0, 1)):
        for broadcast in op.choices("broadcast", 0, 1):
            if broadcast != 0 or name == "full":
                yield _gemm(name, c, transA=trans_a, transB=trans_b, broadcast=broadcast)
    square = _gemm("square", (3, 3), transA=2, transB=-1)  # any value but 0 transposes
    yield replace(square, inputs=[_entries((3, 3))] * 3, types={"T": ["float32"]})
    yield _gemm("too_wide", (2, 5)).forbidden()
    yield _gemm("higher_rank", (2, 2, 4)).forbidden()
    if op.has("broadcast"):
        yield _gemm("vector", (4,), broadcast=0).forbidden()


@generator("Gemm")
def scales(op: Op) -> Iterator[Recipe]:
    def recipe(name: str, alpha: float, beta: float, c: Shape | None = (2, 4)) -> Recipe:
        scaled = _gemm("full", c, alpha=alpha, beta=beta, transB=1)
        return replace(scaled, tags={"alpha": name, "beta": name})

    yield recipe("whole", 2.0, 3.0)
    yield recipe("only_alpha", 3.0, 1.0)
    yield recipe("only_beta", 1.0, 2.0)
    yield recipe("no_product", 0.0, 2.0)
    yield recipe("no_bias", 2.0, 0.0)
    fractions = recipe("fractions", 0.3, -1.7)
    yield replace(fractions, types={"T": FLOATS})
    yield replace(fractions, types={"T": INTEGERS}).left_open()
    if op.version >= 11:
        yield recipe("bias_omitted", 2.0, 3.0, None)
    ignored = recipe("no_bias_of_nan", 1.0, 0.0)
    ignored = replace(ignored, inputs=[*ignored.inputs[:2], _floats([[np.nan, np.inf, 1, 2]] * 2)])
    yield ignored.left_open(op.version < 29)


@generator("Gemm")
def any_rank(op: Op) -> Iterator[Recipe]:
    if op.version < 29:
        yield _gemm("vector", (4,), (2, 5)).forbidden()
        return
    for trans_a, trans_b in product((0, 1), (0, 1)):
        for name, rows, c in (
            ("batch_and_vector", (2, 5), (4,)),
            ("batch_and_columns", (2, 5), (2, 5, 1)),
            ("rank4_and_matrix", (2, 1, 5), (5, 4)),
            ("vector_and_vector", (), (4,)),
            ("vector_alone", (), None),
            ("empty_batch", (0, 5), (4,)),
        ):
            yield _gemm(name, c, rows, transA=trans_a, transB=trans_b, alpha=2.0)


@generator("GroupedMatMul")
def routing(op: Op) -> Iterator[Recipe]:
    def recipe(name: str, indices: Any, trans_b: int, biased: bool, inner: int = 5) -> Recipe:
        chosen = np.asarray(indices)
        make = _units if inner == shapes.LONG else _entries
        weights = (3, 4, inner) if trans_b else (3, inner, 4)
        inputs = [make((len(chosen), inner)), make(weights), values.given(chosen)]
        inputs += [make((3, 4))] if biased else []
        return Recipe(inputs, {"transB": trans_b}, {"groups": name, "bias": biased})

    for trans_b, biased in product((0, 1), (True, False)):
        yield recipe("several", [[2, 0], [1, 2], [0, 1], [2, 1]], trans_b, biased)
        yield recipe("one_unused", [[2], [0], [2]], trans_b, biased)
        yield recipe("repeated", [[1, 1, 0, 1]], trans_b, biased)
        yield recipe("square", [[2, 0], [1, 2]], trans_b, biased, 4)
        yield recipe("long_inner", [[2, 0], [1, 2]], trans_b, biased, shapes.LONG)
        yield recipe("no_inner", [[2, 0], [1, 2]], trans_b, biased, 0)
        yield recipe("no_tokens", np.zeros((0, 2)), trans_b, biased)
        yield recipe("no_selections", np.zeros((2, 0)), trans_b, biased)
    unused = _floats([[[np.nan, np.inf]], [[2, 3]]])
    yield Recipe(
        [_entries((2, 1)), unused, [[1], [1]]], tags={"groups": "nan_unused", "bias": False}
    )
    for name, index in (("past_last", 3), ("negative", -1)):
        yield recipe(name, [[index]], 0, False).forbidden()


def _einsum(name: str, equation: str, operands: Sequence[Fill]) -> Recipe:
    return Recipe(operands, {"equation": values.verbatim(equation)}, {"equation": name})


def _small(name: str, equation: str, *operand_shapes: Shape) -> Recipe:
    if len(operand_shapes) > 2:
        return _einsum(name, equation, [series.factors(shape) for shape in operand_shapes])
    return _einsum(name, equation, [_entries(shape) for shape in operand_shapes])


@generator("Einsum")
def one_operand(op: Op) -> Iterator[Recipe]:
    yield _small("transpose", "ijk->kij", (2, 3, 4))
    yield _small("identity", "ij", (2, 3))
    yield _small("implicit_transpose", "ji", (2, 3))
    yield _small("upper_case_first", "aZb", (2, 3, 4))
    yield _small("sum_all", "ij->", (2, 3))
    yield _small("sum_one", "ijk->ki", (2, 3, 4))
    yield _small("trace", "ii", (3, 3))
    yield _small("diagonal", "ii->i", (3, 3))
    yield _small("diagonal_apart", "iji->ji", (3, 2, 3))
    yield _small("triple_diagonal", "iii->i", (3, 3, 3))
    yield _small("batch_trace", "...ii->...", (2, 3, 3))
    yield _small("ellipsis_moved", "i...j->j...i", (2, 3, 1, 4))
    yield _small("implicit_ellipsis", "i...", (2, 3, 4))
    yield _small("scalar", "->", ())
    yield _small("sum_of_nothing", "ij->i", (2, 0))
    yield _small("ellipsis_dropped", "...i->i", (2, 3)).left_open()
    yield _small("unknown_label", "ij->k", (2, 3)).forbidden()
    yield _small("other_rank", "ijk->i", (2, 3)).forbidden()


@generator("Einsum")
def several_operands(op: Op) -> Iterator[Recipe]:
    yield _small("matmul", "ij,jk->ik", (2, 3), (3, 4))
    yield _small("implicit_sorted", "kj,ji", (2, 3), (3, 4))
    yield _small("spaces", " b i j , b k j -> b k i ", (2, 3, 4), (2, 5, 4))
    yield _small("letter_case", "aA,Ab->ba", (2, 3), (3, 4))
    yield _small("dot", "i,i", (5,), (5,))
    yield _small("outer", "i,j->ji", (3,), (4,))
    yield _small("elementwise", "ij,ji->ij", (2, 3), (3, 2))
    yield _small("two_summed", "ijk,kjl->li", (2, 3, 4), (4, 3, 5))
    yield _small("summed_alone", "ij,kl->ik", (2, 3), (4, 2))
    yield _small("diagonal_product", "iij,jk->ik", (3, 3, 2), (2, 4))
    yield _small("attention", "bqhd,bkhd->bhqk", (2, 3, 2, 4), (2, 5, 2, 4))
    yield _small("ellipsis_broadcast", "...ij,...jk->...ik", (2, 1, 2, 3), (1, 3, 3, 4))
    yield _small("ellipsis_of_none", "...ij,...jk", (2, 3), (3, 4))
    yield _small("ellipsis_in_one", "i...j,jk", (2, 5, 3), (3, 4))
    yield _small("by_scalar", ",ij->ij", (), (2, 3))
    yield _small("chain", "ij,jk,kl->il", (3, 2), (2, 2), (2, 4))
    yield _small("shared_by_three", "ij,j,jk->ki", (2, 3), (3,), (3, 4))
    yield _small("label_of_one", "ij,ij->ij", (2, 1), (2, 3)).left_open()
    yield _small("inner_differs", "ij,jk->ik", (2, 3), (4, 2)).forbidden()
    yield _small("ellipses_differ", "...i,...i->...", (2, 2, 3), (2, 3)).forbidden()
    for name, a, b in _edge_operands(op):
        if name in ("long_inner", "wide", "special", "no_rows", "no_inner"):
            yield _einsum(name, "ij,jk->ik", [a, b])


@lazy()
def _well_conditioned(draw: Draw, batch: Shape, size: int) -> Array:
    """Rows of a matrix with a strong diagonal, shuffled so that elimination must pivot."""
    noise = draw.random.uniform((*batch, size, size), -1, 1) / max(size, 2)
    order = np.argsort(draw.random.bits((*batch, size, 1)), -2, kind="stable")
    return draw.array(np.take_along_axis(noise + 1.5 * np.eye(size), order, -2))


@generator("Det")
def matrices(op: Op) -> Iterator[Recipe]:
    def recipe(name: str, data: Fill) -> Recipe:
        return Recipe([data], tags={"matrix": name})

    # Libraries have a closed formula for each size up to 4.
    for size in (3, 1, 2, 4, 7):
        yield recipe(f"size{size}", _well_conditioned((), size))
    yield recipe("batch", _well_conditioned((5,), 3))
    yield recipe("batches", _well_conditioned((2, 1, 3), 2))
    yield recipe("empty_batch", _well_conditioned((0,), 3))
    yield recipe("zero_diagonal", values.given([[0, 0, 2], [0, 3, 0], [5, 0, 0]]))
    yield recipe("singular", values.given([[[1, 2], [2, 4]], [[0, 1], [0, 3]], [[2, 1], [1, 3]]]))
    yield recipe("nan", values.given([[[1, np.nan], [2, 4]], [[2, 1], [1, 3]]]))
    yield recipe("size0", _well_conditioned((2,), 0)).left_open()
    yield recipe("not_square", values.moderate((2, 3))).forbidden()
