"""What the classifiers and regressors of ai.onnx.ml share."""

from __future__ import annotations

from typing import Any

# In the order of TreeEnsemble's numbers.
POST_TRANSFORMS = ("NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT")
ZERO_SCORE = "The text names SOFTMAX_ZERO, but does not say what it makes of a score of 0."
ONE_SCORE_FOR_TWO = "The text does not say how one score serves two classes."
TWO_LABEL_LISTS = "Only one list of labels may be set."

# Not sorted, and not the classes' positions.
LABELS: dict[str, list[Any]] = {
    "int64": [7, -2, 2**53 + 1, 0, 1],
    "string": ["b", "日本語", "a c", "", "B"],
}
