"""Gives operands other shapes that broadcast to the result's."""

from __future__ import annotations

import re

import numpy as np

from onnx_conformance.variations.draft import Draft, require
from onnx_conformance.variations.filling import refilled


def broadcasts(draft: Draft, *, spanning: str) -> None:
    """In `C.10+B.`, C has the result's last axis but one and then a 1, and B is a scalar."""
    result = next(iter(draft.outputs.values()))
    require(isinstance(result, np.ndarray), "the result is no tensor")
    full = np.shape(result)  # type: ignore[arg-type]
    for part in spanning.split("+"):
        name, _, marks = part.partition(".")
        require(re.fullmatch("[01]*", marks) and len(marks) <= len(full), "no shape is spelled so")
        last = full[len(full) - len(marks) :]
        shape = tuple(size if mark == "1" else 1 for size, mark in zip(last, marks, strict=True))
        draft.set_value(name, refilled(draft.tensor(name), shape, "alike", draft.random))
