"""Operators on strings and tokens."""

from __future__ import annotations

import string
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import re2

from onnx_conformance.ir.values import Array
from onnx_conformance.reference import Invalid, implements, limit_size, require, unspecified_if
from onnx_conformance.reference.bounds.answers import Bounded
from onnx_conformance.reference.bounds.numerics import within_sum
from onnx_conformance.reference.parts.axes import broadcast_shape

Gram = tuple[Any, ...]
_CASE_CHANGES: dict[str, Callable[[str], str]] = {
    "NONE": str,
    "LOWER": str.lower,
    "UPPER": str.upper,
}


@implements("StringConcat", versions=[20])
def string_concat(x: Array, y: Array) -> Array:
    joined = np.empty(broadcast_shape(x.shape, y.shape), object)
    np.add(x, y, out=joined)
    return joined


@implements("StringNormalizer", versions=[10])
def string_normalizer(
    x: Array,
    *,
    case_change_action: str,
    is_case_sensitive: int,
    stopwords: Sequence[str] = (),
    locale: str = "en_US",
) -> Array:
    """Letters change case by Unicode's default rules, in any locale."""
    require(x.ndim >= 1 and x.shape[:-1] in ((), (1,)), "the shape must be [C] or [1, C]")
    require(case_change_action in _CASE_CHANGES, f"no case change {case_change_action}")
    unspecified_if(not x.size, "The text does not say if no elements have all been dropped.")
    unspecified_if(locale not in ("en_US", "C"), "Whether a locale exists depends on the machine.")
    unspecified_if(
        locale == "C" and not "".join([*x.flat, *stopwords]).isascii(),
        "The locale C has no rules for letters beyond ASCII.",
    )
    fold = _CASE_CHANGES["NONE" if is_case_sensitive else "LOWER"]
    dropped = {fold(word) for word in stopwords}
    change = _CASE_CHANGES[case_change_action]
    kept = [change(word) for word in x.flat if fold(word) not in dropped]
    unspecified_if(
        any(len(change(word)) != len(word) for word in x.flat),
        "The text does not say whether a change of case may change a string's length.",
    )
    return np.array(kept or [""], object).reshape(*x.shape[:-1], -1)


@implements("StringSplit", versions=[20])
def string_split(
    x: Array, *, delimiter: str = "", maxsplit: int | None = None
) -> tuple[Array, Array]:
    unspecified_if(maxsplit is not None and maxsplit < 0, "A negative maxsplit has no meaning.")
    unspecified_if(not x.size, "An empty input's result has no stated rank.")
    unspecified_if(
        "" in x.flat, "The text does not say if an empty string has one substring or none."
    )
    rows = [text.split(delimiter or None, -1 if maxsplit is None else maxsplit) for text in x.flat]
    if not delimiter:
        unspecified_if(
            any(it.isspace() for it in set("".join(x.flat)) - set(string.whitespace)),
            "The text does not say which characters beyond ASCII are whitespace.",
        )
        unspecified_if(
            any(row[-1][-1].isspace() for row in rows if row),
            "Trailing whitespace is removed, but the suffix after the last split is kept.",
        )
    width = max(map(len, rows), default=0)
    padded = np.array([row + [""] * (width - len(row)) for row in rows], object)
    counts = np.array([len(row) for row in rows], np.int64)
    return padded.reshape(*x.shape, width), counts.reshape(x.shape)


@implements("RegexFullMatch", versions=[20])
def regex_full_match(x: Array, *, pattern: str) -> Array:
    options = re2.Options()
    options.log_errors = False
    try:
        compiled = re2.compile(pattern, options)
    except re2.error as error:
        raise Invalid(
            f"RE2 refuses the pattern: {error.args[0].decode(errors='replace')}"
        ) from None
    matches = [compiled.fullmatch(text) is not None for text in x.flat]
    return np.array(matches, bool).reshape(x.shape)


@implements("TfIdfVectorizer", versions=[9])
def tf_idf_vectorizer(
    x: Array,
    *,
    mode: str,
    min_gram_length: int,
    max_gram_length: int,
    max_skip_count: int,
    ngram_counts: Sequence[int],
    ngram_indexes: Sequence[int],
    pool_int64s: Sequence[int] = (),
    pool_strings: Sequence[str] = (),
    weights: Sequence[float] = (),
) -> Bounded:
    require(x.ndim in (1, 2), "the input must have rank 1 or 2")
    require(mode in ("TF", "IDF", "TFIDF"), f"no mode {mode}")
    require(not (pool_int64s and pool_strings), "only one pool can be set")
    require(1 <= min_gram_length <= max_gram_length, "the lengths of n-grams are not in order")
    require(max_skip_count >= 0, "max_skip_count is negative")
    pool = _pooled_grams(pool_strings if x.dtype == object else pool_int64s, ngram_counts)
    require(len(pool) == len(ngram_indexes), "each n-gram of the pool needs an index")
    require(min(ngram_indexes, default=-1) >= 0, "there must be indexes, and none negative")
    require(len(weights) in (0, len(pool)), "each n-gram of the pool needs a weight")
    unspecified_if(
        min(len(set(pool)), len(set(ngram_indexes))) < len(pool),
        "The text does not say what a repeated n-gram or index gives.",
    )

    rows = np.atleast_2d(x).tolist()
    longest = x.shape[-1]  # no n-gram is longer, and no skip
    lengths = range(min_gram_length, min(max_gram_length, longest) + 1)
    found = [_count_grams(row, lengths, min(max_skip_count, longest)) for row in rows]
    counts = np.array([[row[gram] for gram in pool] for row in found], np.float64)
    counts = counts.reshape(len(rows), len(pool))
    if mode == "IDF":
        counts = np.minimum(counts, 1)
    scales = np.array(weights if weights and mode != "TF" else [1.0] * len(pool))

    width = max(ngram_indexes) + 1
    limit_size([len(rows), width])
    exact, terms = np.zeros((2, len(rows), width))
    exact[:, ngram_indexes] = counts * scales
    terms[:, ngram_indexes] = counts  # a weight may be added once for each find
    result = within_sum(exact, np.dtype(np.float32), terms, np.abs(exact), scales)
    return result.reshape((*x.shape[:-1], width))


def _pooled_grams(pool: Sequence[Any], starts: Sequence[int]) -> list[Gram]:
    grams = []
    for length, (start, end) in enumerate(pairwise([*starts, len(pool)]), start=1):
        require(0 <= start <= end <= len(pool), "ngram_counts must rise within the pool")
        require((end - start) % length == 0, f"the pool's {length}-grams are incomplete")
        grams += [tuple(pool[first : first + length]) for first in range(start, end, length)]
    return grams


def _count_grams(tokens: list[Any], lengths: range, max_skip: int) -> Counter[Gram]:
    found: Counter[Gram] = Counter()
    for length in lengths:
        # A 1-gram has no gap to skip, so it is found once.
        for stride in range(1, 2 if length == 1 else max_skip + 2):
            span = (length - 1) * stride + 1
            firsts = range(len(tokens) - span + 1)
            found.update(tuple(tokens[first : first + span : stride]) for first in firsts)
    return found
