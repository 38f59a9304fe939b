"""The operators of ai.onnx.ml that select, fill in and rescale features."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from onnx_conformance.ir.types import BY_DTYPE
from onnx_conformance.ir.values import Array
from onnx_conformance.reference import implements, require, unanswerable_if, unspecified_if
from onnx_conformance.reference.bounds.answers import Bounded
from onnx_conformance.reference.bounds.numerics import (
    ARITHMETIC_ULPS,
    DIVISION_ULPS,
    FLOAT32,
    epsilon,
    is_float,
    widen,
    within,
    within_ulps,
)
from onnx_conformance.reference.parts.gaps import (
    WIDE_INTEGERS,
    note_lost_powers,
    note_nan_order,
    note_overflow,
)


def _per_feature(numbers: Sequence[float], x: Array) -> Array:
    require(len(numbers) in (1, *x.shape[-1:]), "a list needs one entry, or one for each feature")
    return np.array(numbers[0] if len(numbers) == 1 else numbers)


@implements("ArrayFeatureExtractor", versions=[1])
def array_feature_extractor(x: Array, indices: Array) -> Array:
    require(x.ndim > 0, "a scalar has no last axis")
    unanswerable_if(np.any(indices < 0), "A negative index has no stated meaning.")
    require(np.all(indices < x.shape[-1]), "an index is outside the last axis")
    unspecified_if(
        x.ndim == 1 or indices.ndim != 1,
        "The text gives the result's shape only for a batch and a vector of indices.",
    )
    return x[..., indices.ravel()]


@implements("Binarizer", versions=[1])
def binarizer(x: Array, *, threshold: float) -> Array:
    is_above = widen(x) > threshold
    if not is_float(x):
        unspecified_if(np.any(is_above != (x.astype(np.float32) > threshold)), WIDE_INTEGERS)
    return is_above.astype(x.dtype)


@implements("FeatureVectorizer", versions=[1])
def feature_vectorizer(*inputs: Array, inputdimensions: Sequence[int] = ()) -> Array:
    require(all(it.ndim in (1, 2) for it in inputs), "each input must have rank 1 or 2")
    matrices = [np.atleast_2d(it) for it in inputs]
    require(len({len(it) for it in matrices}) == 1, "the inputs differ in their number of rows")
    widths = [it.shape[1] for it in matrices]
    unspecified_if(not inputdimensions, "The text does not say if inputdimensions may be left out.")
    unanswerable_if(
        list(inputdimensions or widths) != widths,
        "The text does not say that inputs are cut or padded to inputdimensions.",
    )
    return np.concatenate(matrices, axis=1).astype(np.float32)


@implements("Imputer", versions=[1])
def imputer(
    x: Array,
    *,
    replaced_value_float: float,
    replaced_value_int64: int,
    imputed_value_floats: Sequence[float] = (),
    imputed_value_int64s: Sequence[int] = (),
) -> Array:
    require(not (imputed_value_floats and imputed_value_int64s), "only one list can be set")
    if is_float(x):
        missing = np.isnan(x) if np.isnan(replaced_value_float) else x == replaced_value_float
        imputed = _per_feature(imputed_value_floats, x)
    else:
        missing = x == replaced_value_int64
        imputed = _per_feature(imputed_value_int64s, x)
    if not is_float(x):
        note_overflow(imputed, x.dtype)
    return np.where(missing, imputed.astype(x.dtype), x)


@implements("Normalizer", versions=[1])
def normalizer(x: Array, *, norm: str) -> Bounded:
    require(x.ndim in (1, 2), "the shape must be [N, C] or [C]")
    require(norm in ("MAX", "L1", "L2"), f"no norm {norm}")
    wide = widen(x)
    unspecified_if(
        norm == "L2" and not is_float(x) and np.any(wide**2 > BY_DTYPE[x.dtype].limits[1]),
        "The text does not say in which type an integer is squared.",
    )
    if norm == "MAX":
        note_nan_order(x)
        divisor = wide.max(-1, keepdims=True, initial=-np.inf)
    elif norm == "L1":
        divisor = np.abs(wide).sum(-1, keepdims=True)
    else:
        note_lost_powers(x, 2)
        divisor = np.sqrt(np.square(wide).sum(-1, keepdims=True))
    # Dividend and divisor may each be rounded to float32 first, and a sum's terms share a sign.
    ulps = DIVISION_ULPS + 2 * ARITHMETIC_ULPS
    if norm != "MAX":
        ulps += x.shape[-1] + DIVISION_ULPS
    return within_ulps(wide / np.where(divisor == 0, 1, divisor), FLOAT32, ulps)


@implements("Scaler", versions=[1])
def scaler(x: Array, *, offset: Sequence[float] = (), scale: Sequence[float] = ()) -> Bounded:
    """The offset is subtracted, as in the text's example of removing the mean."""
    require(len(offset) == len(scale), "offset and scale must have the same length")
    unspecified_if(
        len(scale) > 1 and x.ndim > 2, "The text scales by feature only an [N, F] input."
    )
    wide, factor = widen(x), _per_feature(scale, x)
    exact = (wide - _per_feature(offset, x)) * factor
    error = 2 * ARITHMETIC_ULPS * epsilon(FLOAT32) * np.abs(exact)
    if not is_float(x):  # an integer may be rounded to float32 first
        error += np.abs((wide - x.astype(np.float32)) * factor)
    return within(exact, FLOAT32, error)
