import numpy as np
import pytest

from support.nodes import evaluate, ints


def strings(*texts):
    return np.array(texts, object)


@pytest.mark.parametrize(
    ("pattern", "match", "mismatch"),
    [
        (r"\d", "7", "\u0663"),
        (r"\s", "\f", "\v"),
        (r"[^\W]", "_", "é"),
        ("[[:^alpha:]x]", "é", "a"),
        (r"\p{Lu}\PL", "É1", "é1"),
        ("a$\n?", "a", "a\n"),
        (r"\Q.*\E", ".*", "ab"),
        ("a{,2}", "a{,2}", "aa"),
        (r"[]\x{65e5}]", "日", "本"),
    ],
)
def test_patterns_mean_what_they_do_in_re2(pattern, match, mismatch):
    found = evaluate("RegexFullMatch", 20, strings(match, mismatch), pattern=pattern)
    assert found.tolist() == [True, False]


def test_stopwords_remove_whole_elements_only():
    words = strings("The", "the end", "")
    assert evaluate("StringNormalizer", 10, words, stopwords=["the"]).tolist() == ["the end", ""]


def test_whitespace_is_more_than_the_space():
    parts, counts = evaluate("StringSplit", 20, strings("a\tb\n c", " "), outputs=2)
    assert parts.tolist() == [["a", "b", "c"], ["", "", ""]]
    assert counts.tolist() == [3, 0]


def test_weights_follow_the_pool_and_not_the_output():
    scaled = evaluate(
        "TfIdfVectorizer",
        9,
        ints([94, 17, 36, 94, 17]),
        mode="TFIDF",
        min_gram_length=2,
        max_gram_length=2,
        max_skip_count=0,
        pool_int64s=[94, 17, 17, 36],
        ngram_counts=[0, 0],
        ngram_indexes=[1, 0],
        weights=[10, 1],
    )
    assert scaled.tolist() == [1, 20]
