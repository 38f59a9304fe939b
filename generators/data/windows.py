"""Layouts of sliding windows, which convolutions and pools share."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from onnx_conformance.generators.data.shapes import LONG
from onnx_conformance.ir.values import Shape

AUTO_PADS = ("SAME_UPPER", "SAME_LOWER", "VALID")
# The axes of `Layout.of`, for `op.combine`.
CROSSED: Mapping[str, tuple[Any, ...]] = {
    "rank": (2, 1, 3),
    "padding": ("none", "explicit", *AUTO_PADS),
    "strided": (False, True),
    "dilated": (False, True),
}


@dataclass(frozen=True)
class Span:
    """One axis of a layout."""

    size: int
    extent: int  # of the dilated kernel
    stride: int
    pad_begin: int
    pad_end: int

    @property
    def travel(self) -> int:
        """How far a window can move inside the padded input."""
        return self.pad_begin + self.size + self.pad_end - self.extent


@dataclass(frozen=True)
class Layout:
    image: Shape
    kernel: Shape
    strides: Shape | None = None
    dilations: Shape | None = None
    pads: Shape | None = None
    auto_pad: str | None = None

    @classmethod
    def of(cls, row: Mapping[str, Any]) -> Layout:
        """The layout for a row that has the axes of CROSSED."""
        full = _BY_RANK[row["rank"]]
        return replace(
            full,
            strides=full.strides if row["strided"] else None,
            dilations=full.dilations if row["dilated"] else None,
            pads=full.pads if row["padding"] == "explicit" else None,
            auto_pad=row["padding"] if row["padding"] in AUTO_PADS else None,
        )

    @property
    def attributes(self) -> dict[str, Any]:
        names = ("strides", "dilations", "pads", "auto_pad")
        return {name: getattr(self, name) for name in names}

    @property
    def is_same(self) -> bool:
        return self.auto_pad in ("SAME_UPPER", "SAME_LOWER")

    @property
    def is_strided(self) -> bool:
        return any(span.stride > 1 for span in self.spans())

    @property
    def windows(self) -> Shape:
        """How many windows fit along each axis, with explicit padding."""
        return tuple(span.travel // span.stride + 1 for span in self.spans())

    def spans(self) -> Iterator[Span]:
        rank = len(self.image)
        strides, dilations = self.strides or (1,) * rank, self.dilations or (1,) * rank
        pads = self.pads or (0,) * 2 * rank
        for axis, (size, kernel) in enumerate(zip(self.image, self.kernel, strict=True)):
            extent = (kernel - 1) * dilations[axis] + 1
            yield Span(size, extent, strides[axis], pads[axis], pads[rank + axis])


def tags_of(row: Mapping[str, Any]) -> dict[str, Any]:
    """A row as an id shows it: `auto_pad` appears as the attribute that it is."""
    tags = dict(row)
    tags["padded"] = tags.pop("padding") == "explicit"
    return tags


# The axes differ in every respect. On some axis, SAME needs an odd amount of padding, and the
# stride leaves a remainder, so that rounding the output's size up adds a window.
_BY_RANK = {
    1: Layout((13,), (4,), (2,), (3,), (3, 1)),
    2: Layout((7, 8), (2, 3), (2, 3), (3, 2), (0, 2, 1, 0)),
    3: Layout((4, 6, 5), (2, 3, 2), (1, 2, 2), (2, 1, 3), (1, 1, 0, 0, 1, 1)),
}

PLAIN = Layout((4, 5), (2, 3))
PADDED = Layout((4, 5), (3, 3), pads=(1, 1, 1, 1))

# Layouts that kernels treat apart, or that sit at the edge of a size formula.
SPECIAL = {
    "three_by_three": PADDED,
    "halving": Layout((6, 8), (2, 2), (2, 2)),
    "stem": Layout((7, 9), (3, 3), (2, 2), pads=(1, 1, 1, 1)),
    "pointwise": Layout((3, 5), (1, 1)),
    "pointwise_strided": Layout((5, 6), (1, 1), (2, 2)),
    "whole_image": Layout((3, 4), (3, 4)),
    "whole_image_padded": Layout((3, 4), (3, 4), pads=(0, 1, 1, 0)),
    "whole_rows": Layout((5, 4), (2, 4)),
    "kernel_past_image": Layout((2, 3), (3, 5), pads=(1, 2, 1, 2)),
    "stride_past_kernel": Layout((7, 9), (2, 2), (3, 4)),
    "stride_past_image": Layout((3, 4), (2, 3), (5, 7)),
    "defaults_written": Layout((4, 5), (2, 3), (1, 1), pads=(0, 0, 0, 0)),
    "same_dividing": Layout((6, 8), (3, 3), (2, 2), auto_pad="SAME_UPPER"),
    "same_lower_dividing": Layout((6, 8), (3, 3), (2, 2), auto_pad="SAME_LOWER"),
    "same_stride_past_kernel": Layout((6, 8), (1, 2), (2, 4), auto_pad="SAME_UPPER"),
    "valid_dividing": Layout((6, 8), (3, 3), (2, 2), auto_pad="VALID"),
    "long": Layout((LONG,), (3,), pads=(1, 1)),
    "wide": Layout((2, 37), (2, 3), (1, 2), pads=(0, 1, 0, 1)),
    "four_axes": Layout((3, 2, 4, 3), (2, 1, 3, 2)),
}

# Each with the rule that it breaks.
FORBIDDEN = {
    "negative_pads": replace(PLAIN, pads=(0, -1, 0, 0)),
    "too_few_pads": replace(PLAIN, pads=(1, 1)),
    "pads_and_auto_pad": replace(PADDED, auto_pad="VALID"),
}
