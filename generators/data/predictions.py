"""What the classifiers and regressors of ai.onnx.ml share."""

from __future__ import annotations

from typing import Any

# In the order of TreeEnsemble's numbers.
POST_TRANSFORMS = ("NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT")

# Not sorted, and not the classes' positions.
LABELS: dict[str, list[Any]] = {
    "int64": [7, -2, 2**53 + 1, 0, 1],
    "string": ["b", "日本語", "a c", "", "B"],
}


def is_softmax_of_one(post_transform: str, scores: int) -> bool:
    return scores == 1 and post_transform.startswith("SOFTMAX")
