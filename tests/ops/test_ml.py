"""The operators of ai.onnx.ml."""

import math

import numpy as np
import pytest

from onnx_conformance.generators.data.forests import Branch, Leaf, by_ids
from onnx_conformance.ir.values import Map
from onnx_conformance.judging.compare import compare
from support.nodes import answers, evaluate, floats, ints


def test_label_encoder_compares_bits_until_version_4():
    table = {"keys_floats": [math.nan, 0.0], "values_int64s": [1, 2]}
    assert evaluate("LabelEncoder", 2, floats([np.nan, -np.nan, -0.0]), **table).tolist() == [
        1,
        -1,
        -1,
    ]
    assert evaluate("LabelEncoder", 4, floats([np.nan, -np.nan]), **table).tolist() == [1, 1]


def test_the_last_of_a_repeated_key_wins():
    encoded = evaluate("LabelEncoder", 4, ints([5]), keys_int64s=[5, 5], values_int64s=[1, 2])
    assert encoded.tolist() == [2]


def test_dict_vectorizer_gives_the_example_of_the_text():
    counts = Map(np.array(["a", "c"], object), ints([4, 8]))
    assert evaluate("DictVectorizer", 1, counts, string_vocabulary="acbz").tolist() == [4, 8, 0, 0]


def test_cast_map_may_give_a_row_or_a_vector_with_anything_in_the_gaps():
    expected = answers(
        "CastMap", 1, Map(ints([2, 0]), floats([5, 7])), map_form="SPARSE", max_map=3
    )
    assert compare(["Y"], expected, [floats([[7, 0, 5]])]) is None
    assert compare(["Y"], expected, [floats([7, -1, 5])]) is None
    assert compare(["Y"], expected, [floats([5, 0, 7])]).aspect == "value"
    assert compare(["Y"], expected, [floats([[7], [0], [5]])]).aspect == "shape"


def test_imputed_values_go_by_the_last_axis():
    filled = evaluate("Imputer", 1, ints([[[0, 0], [3, 0]]]), imputed_value_int64s=[1, 2])
    assert filled.tolist() == [[[1, 2], [3, 2]]]


def test_the_max_norm_is_signed_and_a_zero_divisor_changes_nothing():
    assert evaluate("Normalizer", 1, floats([[2, -4], [0, -3]])).tolist() == [[1, -2], [0, -3]]


@pytest.mark.parametrize(("transform", "result"), [("LOGISTIC", 0.7261), ("PROBIT", 1.96)])
def test_a_single_score_is_transformed_too(transform, result):
    y = evaluate(
        "LinearRegressor", 1, floats([[0.975]]), coefficients=[1], post_transform=transform
    )
    assert y.item() == pytest.approx(result, abs=1e-4)


def test_each_pair_of_classes_weighs_its_own_support_vectors():
    label, duels = evaluate(
        "SVMClassifier",
        1,
        floats([[1]]),
        outputs=2,
        classlabels_ints=[7, 8, 9],
        vectors_per_class=[1, 1, 1],
        support_vectors=[1, 10, 100],
        coefficients=[1, -2, -3, 4, 5, -6],
        rho=[0.5, 0, 0],
    )
    assert duels.tolist() == [[1 - 20 + 0.5, 4 - 300, 50 - 600]]
    assert label.tolist() == [9]


def test_a_missing_value_takes_the_false_branch_even_of_not_equal():
    tree = by_ids([Branch(0, "NEQ", 0, Leaf({0: 1}), Leaf({0: 2}))], "target")
    y = evaluate("TreeEnsembleRegressor", 3, floats([[5], [0], [np.nan]]), n_targets=1, **tree)
    assert y.tolist() == [[1], [2], [2]]


def test_two_classes_get_their_labels_and_a_tie_is_left_open():
    tree = by_ids([Branch(0, "LT", 0, Leaf({0: 1, 1: 3}), Leaf({0: 2, 1: 2}))], "class")
    x = floats([[-1], [1]])
    expected = answers("TreeEnsembleClassifier", 3, x, outputs=2, classlabels_int64s=[5, 7], **tree)
    scores = floats([[1, 3], [2, 2]])
    assert compare("YZ", expected, [ints([7, 7]), scores]) is None
    assert compare("YZ", expected, [ints([1, 5]), scores]).verdict == "wrong"


def test_any_label_is_right_where_the_probit_has_no_value():
    model = {"coefficients": [1.0, 2.0], "intercepts": [0.0, 0.0], "classlabels_ints": [7, 8]}
    x = floats([[0.25], [3.0]])
    labels, _ = answers("LinearClassifier", 1, x, outputs=2, post_transform="PROBIT", **model)
    assert compare(["Y"], [labels], [ints([8, 7])]) is None
    assert compare(["Y"], [labels], [ints([7, 8])]).verdict == "wrong"
