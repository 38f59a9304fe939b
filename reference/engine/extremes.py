"""Inputs on which a formula of several steps has no one answer, though each step has one."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from onnx_conformance.ir.types import BY_DTYPE
from onnx_conformance.ir.values import Value
from onnx_conformance.reference.engine.validity import unspecified_if

INFINITY_OR_NAN = "The text fixes no order of steps, and so not where an infinity becomes NaN."

# These subtract what they have added, or multiply by weights of 0. So it depends on the order of
# the steps where an infinity becomes NaN.
_CANCELLING = frozenset(
    """
    Adagrad Adam DeformConv Det DFT GroupNormalization GRU InstanceNormalization LayerNormalization
    LinearAttention LinearClassifier LinearRegressor LRN LSTM MeanVarianceNormalization RNN RoiAlign
    STFT SVMClassifier SVMRegressor
    """.split()  # noqa: SIM905
)
# These multiply operands or add many, so a step can overflow where the result does not.
_OF_SEVERAL_STEPS = _CANCELLING | frozenset(
    """
    AffineGrid Attention AveragePool BatchNormalization CausalConvWithState Conv ConvTranspose
    CumProd CumSum Einsum FlexAttention Gemm GlobalAveragePool GlobalLpPool GroupedMatMul
    LpNormalization LpPool MatMul Momentum NegativeLogLikelihoodLoss Normalizer ReduceL1 ReduceL2
    ReduceLogSum ReduceMean ReduceProd ReduceSum ReduceSumSquare RMSNormalization RotaryEmbedding
    """.split()  # noqa: SIM905
)


def note_extremes(op_name: str, inputs: Sequence[Value | None]) -> None:
    if op_name not in _OF_SEVERAL_STEPS:
        return
    # A mask is only added, and exporters fill it with the least number.
    for value in inputs[:3] if op_name == "Attention" else inputs:
        if not isinstance(value, np.ndarray) or BY_DTYPE[value.dtype].family != "float":
            continue
        sizes = np.abs(value.astype(np.float64))
        # The square of a greater number overflows. Narrow types may be computed in float32.
        limit = 2.0**511 if value.dtype == np.float64 else 2.0**63
        is_beyond = sizes > limit
        if np.count_nonzero(is_beyond):
            unspecified_if(
                np.isfinite(sizes[is_beyond]).any(),
                "A step can overflow on numbers this large, and the text fixes no order of steps.",
            )
            unspecified_if(op_name in _CANCELLING, INFINITY_OR_NAN)
