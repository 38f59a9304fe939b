"""Operators on strings and tokens."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from onnx_conformance.generators import Draw, Op, Recipe, generator, lazy
from onnx_conformance.generators.data import shapes, values
from onnx_conformance.ir.values import Array, Shape


@generator("StringConcat")
def broadcast(op: Op) -> Iterator[Recipe]:
    pairs: dict[str, tuple[Shape, Shape]] = {
        "same": ((3, 4), (3, 4)),
        "scalars": ((), ()),
        "scalar_first": ((), (3, 4)),
        "scalar_second": ((3, 4), ()),
        "row_first": ((4,), (3, 4)),
        "column_second": ((3, 4), (3, 1)),
        "both_ways": ((2, 1, 4), (3, 1)),
        "long": ((shapes.LONG,), (1,)),
        "empty": ((2, 0, 3), (1, 3)),
        "mismatched": ((3,), (4,)),
    }
    for name, pair in pairs.items():
        recipe = Recipe([values.distinct(shape) for shape in pair], tags={"shapes": name})
        yield recipe.forbidden(name == "mismatched")


_WORDS = ["Monday", "the", "The", "THE", "tuesDay", "And", "and", "other", "x1_Y"]
_STOPWORDS = ["the", "And"]


def _normalized(name: str, words: Any, stopwords: Sequence[str] | None, **more: Any) -> Recipe:
    x = values.given(words).named(*[None] * (np.ndim(words) - 1), "C")
    return Recipe([x], {"stopwords": stopwords, **more}, tags={"words": name})


@generator("StringNormalizer")
def cleaned(op: Op) -> Iterator[Recipe]:
    for action, sensitive in product(("NONE", "LOWER", "UPPER"), (1, 0)):
        how = {"case_change_action": action, "is_case_sensitive": sensitive}
        yield _normalized("vector", _WORDS, _STOPWORDS, **how)
        yield _normalized("row", [_WORDS], _STOPWORDS, **how)
        yield _normalized("no_stopwords", _WORDS, None, **how)
        yield _normalized("all_dropped", _STOPWORDS, _STOPWORDS, **how)
        yield _normalized("row_all_dropped", [_STOPWORDS], _STOPWORDS, **how)
        yield _normalized("phrases", ["the End", "the", "of the day", " a  b "], _STOPWORDS, **how)
        yield _normalized("empty_strings", ["", "One", "the", ""], _STOPWORDS, **how)
        yield _normalized("non_ascii", ["École", "été", "ÉTÉ", "Жизнь", "日本"], ["été"], **how)
        # The one locale that every environment has.
        yield _normalized("vector", _WORDS, _STOPWORDS, locale="C", **how)
    yield _normalized("sharp_s", ["Straße"], None, case_change_action="UPPER").left_open()
    yield _normalized("none", [], _STOPWORDS).left_open()
    yield _normalized("matrix", [["a", "b"], ["c", "d"]], None).forbidden()


def _split(name: str, texts: Any, delimiter: str | None, maxsplit: int | None = None) -> Recipe:
    written = None if delimiter is None else values.verbatim(delimiter)
    attributes = {"delimiter": written, "maxsplit": maxsplit}
    return Recipe([values.given(texts)], attributes, tags={"text": name})


@generator("StringSplit")
def delimited(op: Op) -> Iterator[Recipe]:
    for maxsplit in (None, 0, 1, 2, 100):
        yield _split("uneven", ["a,b,c,d", "e", "f g,h"], ",", maxsplit)
        yield _split("consecutive", ["a,,b", "c,,,d"], ",", maxsplit)
        yield _split("at_the_ends", [",a,", ",", "b,"], ",", maxsplit)
        yield _split("long_delimiter", ["a::b:c::d", "e:::f"], "::", maxsplit)
        yield _split("non_ascii", ["日本、語、é", "naïve。"], "、", maxsplit)
        yield _split("space", ["a  b c", " d"], " ", maxsplit)
    yield _split("pattern_character", ["a.b|c", "xyz"], ".")
    yield _split("scalar", "a,b", ",")
    yield _split("rank3", [[["a,b", "c"]], [["d,e,f", "g,h"]]], ",")
    yield _split("long", [",".join(map(str, range(shapes.LONG))), "a"], ",")
    yield _split("empty_string", ["", "a,b"], ",").left_open()
    yield _split("no_elements", [], ",").left_open()
    yield _split("uneven", ["a,b,c"], ",", -1).left_open()


@generator("StringSplit")
def on_whitespace(op: Op) -> Iterator[Recipe]:
    for delimiter in (None, ""):
        recipes = [_split("runs", ["a  b   c d", "e"], delimiter, it) for it in (None, 1, 2)]
        recipes += [
            _split("at_the_ends", ["  a b  ", " c"], delimiter),
            _split("leading", ["  a b c"], delimiter, 1),
            _split("only_spaces", ["   ", "a b"], delimiter),
            _split("tabs_and_newlines", ["a\tb\nc \r\n d"], delimiter),
            _split("trailing", ["a b c  "], delimiter, 1).left_open(),
            _split("unicode_spaces", ["a\u00a0b\u3000c"], delimiter).left_open(),
        ]
        spelled = "omitted" if delimiter is None else "empty"
        yield from (replace(it, tags={**it.tags, "delimiter": spelled}) for it in recipes)


# Each pattern, with texts that match and texts that do not.
_PATTERNS: dict[str, tuple[str, Any]] = {
    "whole_string": ("ab+c", ["abc", "abbc", "xabc", "abcx", "ac", "", "abc\n", "ABC"]),
    "alternation": ("a|ab|cd", ["a", "ab", "cd", "acd", "abd"]),
    "counted": ("(ab){2,3}c?", ["ab", "abab", "abababc", "abababab"]),
    "lazy": ("a.*?b", ["ab", "abab", "aba"]),
    "brackets": (r"[a-c\]][^0-9]", ["ax", "]é", "a1", "dx", "a\n"]),
    "dot_is_a_character": ("a.c", ["abc", "aéc", "a日c", "a🙂c", "a\nc", "ac", "abbc"]),
    "perl_classes": (r"\d+\s\w+\W", ["12 a_b!", "1\tx ", "x y!", "1 ab"]),
    "perl_classes_are_ascii": (r"\d|\w\w|\s", ["7", "\u0663", "ab", "éa", " ", "\u00a0", "\v"]),
    "posix_classes": ("[[:alpha:]]+[[:^digit:]]", ["ab!", "ab1", "éb!", "abc"]),
    "unicode_classes": (r"\p{Lu}\pL+\PL", ["École!", "école!", "Жизнь1", "Abc"]),
    "quoted": (r"\Qa.b*\E+", ["a.b*", "a.b**", "axb", "a.bb"]),
    "code_points": (r"\x41\x{65e5}", ["A日", "A本"]),
    "anchors": (r"^a\b.*\z", ["a b", "ab", "a", "aé"]),
    "dollar_is_the_end": ("a$\n?", ["a", "a\n"]),
    "ignore_case": ("(?i)école", ["ÉCOLE", "École", "ecole"]),
    "dot_matches_newline": ("(?s)a.b", ["a\nb", "a-b", "ab"]),
    "multiline": ("(?m)a$\n^b", ["a\nb", "ab"]),
    "groups": ("(?P<year>[0-9]{4})(?:-[0-9]+)?", ["2024", "2024-1", "24-1"]),
    "empty_pattern": ("", ["", "a"]),
    "long": ("(ab)*", ["ab" * 500, "ab" * 500 + "a"]),
    "scalar": ("a+", "aaa"),
    "rank3": ("a+", [[["a", "b"]], [["", "aa"]]]),
    "no_elements": ("a+", [[], []]),
}
_NOT_RE2 = {"unbalanced": "(a", "backreference": r"(a)\1", "lookahead": "(?=a)a"}


def _matched(name: str, pattern: str, texts: Any) -> Recipe:
    return Recipe([values.given(texts)], {"pattern": values.verbatim(pattern)}, {"syntax": name})


@generator("RegexFullMatch")
def matched(op: Op) -> Iterator[Recipe]:
    for name, (pattern, texts) in _PATTERNS.items():
        yield _matched(name, pattern, texts)
    for name, pattern in _NOT_RE2.items():
        yield _matched(name, pattern, ["a", "aa"]).forbidden()


# Tokens by number. The last is in no n-gram. As int64, the first two are equal in 32 bits.
_TOKENS: dict[str, list[Any]] = {
    "int64": [5, 2**32 + 5, -3, 9],
    "int32": [5, 2**24 + 1, -3, 2**24],
    "string": ["a", "A", "日本", "a b"],
}
_GRAMS = [(0,), (2,), (0, 1), (1, 0), (2, 2), (0, 0), (0, 1, 2), (0, 0, 1), (1, 0, 0)]
# Each length of n-gram occurs in this with every skip up to 2, and some more than once.
_SENTENCE = [0, 1, 2, 0, 0, 1, 2, 2, 0, 3, 1, 0, 2, 0, 1, 0, 1, 2]


@lazy()
def _tokens(draw: Draw, shape: Shape) -> Array:
    numbers = draw.random.integers(shape, 0, 3)
    if numbers.size >= len(_SENTENCE):
        numbers.flat[: len(_SENTENCE)] = _SENTENCE
    return np.array(_TOKENS[draw.type], draw.element.dtype)[numbers]


def _vectorized(
    type_name: str,
    shape: Shape,
    attributes: dict[str, Any],
    tags: dict[str, Any],
    grams: Sequence[tuple[int, ...]] = _GRAMS,
) -> Recipe:
    pool = [_TOKENS[type_name][token] for gram in grams for token in gram]
    starts = [sum(len(gram) for gram in grams if len(gram) < length) for length in (1, 2, 3)]
    described = {
        "pool_strings" if type_name == "string" else "pool_int64s": pool,
        "ngram_counts": starts,
        "ngram_indexes": list(range(len(grams))),
        "mode": "TF",
        "min_gram_length": 1,
        "max_gram_length": 3,
        "max_skip_count": 1,
    }
    return Recipe([_tokens(shape)], described | attributes, tags, types={"T": [type_name]})


_WEIGHTS = [0.5, 2.0, 0.25, 3.0, 1.5, 0.1, 4.0, 0.75, 5.0]


@generator("TfIdfVectorizer")
def grams(op: Op) -> Iterator[Recipe]:
    lengths = [(1, 3), (1, 1), (1, 2), (2, 2), (2, 3), (3, 3)]
    crossed = {"mode": ("TF", "IDF", "TFIDF"), "lengths": lengths, "skip": (0, 1, 2)}
    for row in op.combine(crossed, type=op.types(), rank=(2, 1), weighted=(True, False)):
        attributes = {
            "mode": row["mode"],
            "min_gram_length": row["lengths"][0],
            "max_gram_length": row["lengths"][1],
            "max_skip_count": row["skip"],
            "weights": _WEIGHTS if row["weighted"] else None,
        }
        shape = (3, len(_SENTENCE))[-row["rank"] :]
        tags = {"rank": row["rank"], "weighted": row["weighted"]}
        yield _vectorized(row["type"], shape, attributes, tags)


@generator("TfIdfVectorizer")
def layouts(op: Op) -> Iterator[Recipe]:
    batch = (2, len(_SENTENCE))
    shuffled = [3, 0, 8, 1, 7, 2, 5, 4, 6]
    weighted = {"mode": "TFIDF", "weights": _WEIGHTS}
    variants: dict[str, tuple[Shape, dict[str, Any]]] = {
        "shuffled": (batch, {"ngram_indexes": shuffled}),
        "shuffled_and_weighted": (batch, {"ngram_indexes": shuffled, **weighted}),
        "unused_coordinates": (batch, {"ngram_indexes": list(range(1, 19, 2))}),
        "one_row": ((1, len(_SENTENCE)), {}),
        "shorter_than_grams": ((5, 2), {}),
        "skip_past_the_end": (batch, {"max_skip_count": 40}),
        "long": ((shapes.LONG,), {}),
        "no_tokens": ((2, 0), {}),
        "no_rows": ((0, 4), {}),
    }
    for name in op.types():
        for layout, (shape, attributes) in variants.items():
            yield _vectorized(name, shape, attributes, {"layout": layout})
        yield _vectorized(name, batch, {}, {"layout": "no_1grams"}, _GRAMS[2:])
        yield _vectorized(name, batch, {}, {"layout": "no_2grams"}, _GRAMS[:2] + _GRAMS[6:])
    yield _vectorized("int64", (2, 2, 3), {}, {"layout": "rank3"}).forbidden()
    yield _vectorized("int64", batch, {"pool_strings": ["a"]}, {"layout": "both_pools"}).forbidden()
