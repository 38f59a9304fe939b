"""What the classifiers and regressors of ai.onnx.ml share."""

from __future__ import annotations

from typing import Any

# In the order of TreeEnsemble's numbers.
POST_TRANSFORMS = ("NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT")
ZERO_SCORE = "The text names SOFTMAX_ZERO, but does not say what it makes of a score of 0."
ONE_SCORE_FOR_TWO = "The text does not say how one score serves two classes."
WIDE_INTEGERS = "The text does not say in which type an integer meets a float32 threshold."
TWO_LABEL_LISTS = "Only one list of labels may be set."

# Not sorted, and not the classes' positions.
LABELS: dict[str, list[Any]] = {
    "int64": [7, -2, 2**53 + 1, 0, 1],
    "string": ["b", "日本語", "a c", "", "B"],
}


def transform_gap(post_transform: str, scores: int) -> str:
    """Why this transform of so many scores an example has no fixed answer, if it has none."""
    if scores == 1 and post_transform.startswith("SOFTMAX"):
        return "The text only names the softmax, and does not say what it makes of a lone score."
    return ""
