"""The operators of ai.onnx.ml that look values up, and those that make or take maps."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from onnx_conformance.ir.values import Array, Map, Seq, type_of
from onnx_conformance.reference import Context, Unspecified, implements, require, unspecified_if
from onnx_conformance.reference.bounds.answers import Either, only_where
from onnx_conformance.reference.bounds.numerics import is_float
from onnx_conformance.reference.parts.gaps import NO_ZERO_STRING
from onnx_conformance.reference.parts.ml_scores import one_list
from onnx_conformance.reference.parts.operands import checked_shape

_LIST_DTYPES = {"floats": np.float32, "int64s": np.int64, "strings": object, "tensor": None}
_CASTS: dict[str, tuple[Callable[[Any], Any], Any]] = {
    "TO_FLOAT": (float, np.float32),
    "TO_INT64": (int, np.int64),
    "TO_STRING": (str, object),
}


def _by_value(keys: Array) -> list[Hashable]:
    """All NaNs are one key."""
    return [key if key == key else None for key in keys.ravel().tolist()]


def _by_bits(keys: Array) -> list[Hashable]:
    return _by_value(keys.view(f"u{keys.itemsize}") if is_float(keys) else keys)


def _note_repeated(keys: Sequence[Hashable]) -> None:
    unspecified_if(
        len(set(keys)) < len(keys), "The text does not say which of two equal keys wins."
    )


def _look_up(
    x: Array,
    keys: Array,
    values: Array,
    default: Any,
    identify: Callable[[Array], list[Hashable]] = _by_value,
) -> Array:
    require(keys.dtype == x.dtype, "the keys must have the input's type")
    require(len(keys) == len(values), "the keys and the values must have the same length")
    positions = {key: position for position, key in enumerate(identify(keys))}
    found = np.array([positions.get(key, len(keys)) for key in identify(x)], np.int64)
    return np.append(values, np.array(default, values.dtype))[found].reshape(x.shape)


@implements("CategoryMapper", versions=[1])
def category_mapper(
    x: Array,
    *,
    default_int64: int,
    default_string: str,
    cats_int64s: Sequence[int] = (),
    cats_strings: Sequence[str] = (),
    context: Context,
) -> Array:
    written = {it.name for it in context.node.attribute if it.name.startswith("default_")}
    unspecified_if(
        written != {"default_int64" if x.dtype == object else "default_string"},
        "The one default that is set gives the direction.",
    )
    _note_repeated(cats_strings if x.dtype == object else cats_int64s)
    integers, strings = np.array(cats_int64s, np.int64), np.array(cats_strings, object)
    if x.dtype == object:
        return _look_up(x, strings, integers, default_int64)
    return _look_up(x, integers, strings, default_string)


@implements("LabelEncoder", versions=[1])
def label_encoder_by_index(
    x: Array, *, classes_strings: Sequence[str] = (), context: Context, **defaults: Any
) -> Array:
    indices = range(len(classes_strings))
    return category_mapper(
        x, cats_int64s=indices, cats_strings=classes_strings, context=context, **defaults
    )


def _only_list(prefix: str, attributes: dict[str, Any]) -> Array:
    lists = [
        np.array(attributes[f"{prefix}_{suffix}"], dtype)
        for suffix, dtype in _LIST_DTYPES.items()
        if f"{prefix}_{suffix}" in attributes
    ]
    require(len(lists) == 1, f"exactly one of {prefix}_* must be set")
    require(lists[0].ndim == 1, f"{prefix}_tensor must have rank 1")
    return lists[0]


def _encode(
    x: Array, attributes: dict[str, Any], identify: Callable[[Array], list[Hashable]]
) -> Array:
    keys, values = _only_list("keys", attributes), _only_list("values", attributes)
    kind = "string" if values.dtype == object else "float" if is_float(values) else "int64"
    default = attributes.get("default_tensor")
    if default is None:
        default = attributes[f"default_{kind}"]
        unspecified_if(
            kind == "int64" and np.array(default).astype(values.dtype) != default,
            "The default does not fit the values' type.",
        )
        default = np.array(default, object if kind == "string" else None).astype(values.dtype)
    else:
        require(default.dtype == values.dtype, "the default must have the values' type")
        require(default.size == 1, "the default must be one value")
    return _look_up(x, keys, values, default, identify)


@implements("LabelEncoder", versions=[2])
def label_encoder_by_bits(x: Array, **attributes: Any) -> Array:
    _note_repeated(_by_bits(_only_list("keys", attributes)))
    return _encode(x, attributes, _by_bits)


@implements("LabelEncoder", versions=[4])
def label_encoder_by_value(x: Array, **attributes: Any) -> Array:
    compared = (it for it in (x, _only_list("keys", attributes)) if is_float(it))
    unspecified_if(
        any(np.any((it == 0) & np.signbit(it)) for it in compared),
        "The text does not say whether -0 is 0.",
    )
    return _encode(x, attributes, _by_value)


@implements("OneHotEncoder", versions=[1])
def one_hot_encoder(
    x: Array, *, zeros: int, cats_int64s: Sequence[int] = (), cats_strings: Sequence[str] = ()
) -> Array:
    categories = one_list("categories", cats_int64s, cats_strings)
    _note_repeated(categories.tolist())
    if is_float(x):
        unspecified_if(not np.all(np.abs(x) < 2.0**63), "A float beyond int64 has no category.")
    keys = x if x.dtype == object else x.astype(np.int64)
    require(keys.dtype == categories.dtype, "the categories must have the input's type")
    hot = keys[..., None] == categories
    require(zeros or hot.any(-1).all(), "a category is not found, and zeros is 0")
    return np.asarray(hot, np.float32)


@implements("CastMap", versions=[1])
def cast_map(x: Map, *, cast_to: str, map_form: str, max_map: int) -> Either:
    """The text gives neither the result's rank nor the value of a sparse result's gaps."""
    require(cast_to in _CASTS, f"no cast {cast_to}")
    require(map_form in ("DENSE", "SPARSE"), f"no map_form {map_form}")
    convert, dtype = _CASTS[cast_to]
    if map_form == "SPARSE":
        require(((x.keys >= 0) & (x.keys < max_map)).all(), "a key is outside [0, max_map - 1]")
        length, positions = max_map, x.keys
    else:
        length, positions = len(x.keys), x.keys.argsort().argsort()
    checked_shape([length], "max_map")
    unspecified_if(
        cast_to == "TO_STRING" and is_float(x.values),
        "The text does not say how a number is written.",
    )
    result = np.full(length, convert(0), dtype)
    try:
        result[positions] = [convert(value) for value in x.values]
    except (ValueError, OverflowError) as error:
        raise Unspecified(
            "The text does not say what a value that cannot be cast gives."
        ) from error
    vector = only_where(np.isin(np.arange(length), positions), result)
    return Either([vector.reshape((1, length)), vector])


@implements("DictVectorizer", versions=[1])
def dict_vectorizer(
    x: Map, *, int64_vocabulary: Sequence[int] = (), string_vocabulary: Sequence[str] = ()
) -> Array:
    vocabulary = one_list("words", int64_vocabulary, string_vocabulary)
    require(set(x.keys.tolist()) <= set(vocabulary.tolist()), "a key is not in the vocabulary")
    _note_repeated(vocabulary.tolist())
    unspecified_if(x.values.dtype == object and len(x.keys) < len(vocabulary), NO_ZERO_STRING)
    return _look_up(vocabulary, x.keys, x.values, "" if x.values.dtype == object else 0)


@implements("ZipMap", versions=[1])
def zip_map(
    x: Array, *, classlabels_int64s: Sequence[int] = (), classlabels_strings: Sequence[str] = ()
) -> Seq:
    keys = one_list("keys", classlabels_int64s, classlabels_strings)
    require(x.ndim in (1, 2), "the input must have rank 1 or 2")
    require(x.shape[-1] == len(keys), "there must be as many columns as keys")
    unspecified_if(x.ndim == 1, "A vector has no columns.")
    _note_repeated(keys.tolist())
    maps = tuple(Map(keys, row) for row in np.atleast_2d(x))
    return Seq(f"map.{type_of(keys)}.float32", maps)
