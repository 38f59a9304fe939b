"""Classes of shape that many operators share, by the names that ids show."""

from __future__ import annotations

from onnx_conformance.ir.values import Shape

# Dimensions are unequal, so that a mixed-up axis changes the answer.
BY_RANK: dict[int, Shape] = {
    0: (),
    1: (5,),
    2: (3, 4),
    3: (2, 3, 4),
    4: (2, 3, 4, 5),
    5: (2, 3, 1, 4, 2),
    6: (2, 1, 3, 2, 1, 3),
}

# Longer than any vector register holds, and odd, so that a kernel's tail loop runs too.
LONG = 131

CLASSES: dict[str, Shape] = {
    "rank3": BY_RANK[3],
    "scalar": (),
    "one": (1,),
    "long": (LONG,),
    "rank6": BY_RANK[6],
    "empty": (2, 0, 3),
}


def with_size(shape: Shape, axis: int, size: int) -> Shape:
    """`shape` with one axis changed."""
    changed = list(shape)
    changed[axis] = size
    return tuple(changed)
