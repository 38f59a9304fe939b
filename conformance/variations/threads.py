"""Runs a large case on several threads."""

from __future__ import annotations

from onnx_conformance.variations.counts import counts
from onnx_conformance.variations.draft import Draft
from onnx_conformance.variations.sizes import sizes

# In place of a filling, for a result whose size comes from a number and not from a tensor's axis.
COUNTED = "counted"


def threads(draft: Draft, *, dimension: str, extent: str, filled: str) -> None:
    if filled == COUNTED:
        counts(draft, counted=dimension, amount=extent)
    else:
        sizes(draft, dimension=dimension, extent=extent, filled=filled)
    draft.has_threads = True
