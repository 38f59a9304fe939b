"""The fields of each block format that DequantizePacked reads, from docs/DequantizePacked.md."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class BlockLayout:
    elements: int
    fields: np.dtype[Any]

    @property
    def size(self) -> int:
        return self.fields.itemsize


def _layout(elements: int, **fields: str) -> BlockLayout:
    """A field is a NumPy type, such as `16u1` for sixteen bytes."""
    return BlockLayout(elements, np.dtype(list(fields.items())).newbyteorder("<"))


# `d` is the block's scale, and `m` its minimum or the scale of its minima.
BLOCK_LAYOUTS = {
    "gguf:q4_0": _layout(32, d="f2", q="16u1"),
    "gguf:q4_1": _layout(32, d="f2", m="f2", q="16u1"),
    "gguf:q5_0": _layout(32, d="f2", high="4u1", q="16u1"),
    "gguf:q5_1": _layout(32, d="f2", m="f2", high="4u1", q="16u1"),
    "gguf:q8_0": _layout(32, d="f2", q="32i1"),
    "gguf:q8_1": _layout(32, d="f2", cached_sum="f2", q="32i1"),
    "gguf:q2_k": _layout(256, scales="16u1", q="64u1", d="f2", m="f2"),
    "gguf:q3_k": _layout(256, mask="32u1", q="64u1", scales="12u1", d="f2"),
    "gguf:q4_k": _layout(256, d="f2", m="f2", scales="12u1", q="128u1"),
    "gguf:q5_k": _layout(256, d="f2", m="f2", scales="12u1", high="32u1", q="128u1"),
    "gguf:q6_k": _layout(256, low="128u1", high="64u1", scales="16i1", d="f2"),
    "gguf:q8_k": _layout(256, d="f4", q="256i1", cached_sums="16i2"),
    "gguf:iq2_xxs": _layout(256, d="f2", q="16u4"),
    "gguf:iq2_xs": _layout(256, d="f2", q="32u2", scales="8u1"),
    "gguf:iq2_s": _layout(256, d="f2", q="32u1", signs="32u1", high="8u1", scales="8u1"),
    "gguf:iq3_xxs": _layout(256, d="f2", q="64u1", signs_and_scales="8u4"),
    "gguf:iq3_s": _layout(256, d="f2", q="64u1", high="8u1", signs="32u1", scales="4u1"),
    "gguf:iq1_s": _layout(256, d="f2", q="32u1", high="8u2"),
    "gguf:iq1_m": _layout(256, q="32u1", high="16u1", scales="4u2"),
    "gguf:iq4_nl": _layout(32, d="f2", q="16u1"),
    "gguf:iq4_xs": _layout(256, d="f2", high="2u1", scales="4u1", q="128u1"),
    "gguf:tq1_0": _layout(256, q="48u1", high="4u1", d="f2"),
    "gguf:tq2_0": _layout(256, q="64u1", d="f2"),
    "gguf:mxfp4": _layout(32, exponent="u1", q="16u1"),
    "gguf:nvfp4": _layout(64, scales="4u1", q="32u1"),
    "gguf:q1_0": _layout(128, d="f2", q="16u1"),
    "gguf:q2_0": _layout(64, d="f2", q="16u1"),
}
