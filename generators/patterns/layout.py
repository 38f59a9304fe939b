"""Chains of nodes that move data, and operators that they are pushed through."""

from __future__ import annotations

from typing import Any

from onnx_conformance.generators.data import values
from onnx_conformance.generators.patterns import parts
from onnx_conformance.generators.patterns.builder import Builder, Tensor
from onnx_conformance.generators.patterns.family import FLOATS_AND_INTEGER, MOVABLE, pattern
from onnx_conformance.ir.values import Shape

END = 2**63 - 1


def _block(g: Builder, *shape: int) -> Tensor:
    return g.input(values.distinct(shape))


@pattern(
    "TransposeChain",
    MOVABLE,
    second=("inverse", "same", "swap", "default"),
    first=("rotate", "default"),
    shape=((2, 3, 4), (3, 3, 3), (1, 3, 1), (2, 0, 4)),
)
def transpose_chain(g: Builder, second: str, first: str, shape: Shape) -> Tensor:
    perms = {"rotate": [1, 2, 0], "same": [1, 2, 0], "inverse": [2, 0, 1], "swap": [0, 2, 1]}
    return g.Transpose(
        g.Transpose(_block(g, *shape), perm=perms.get(first)), perm=perms.get(second)
    )


# Operators whose parameters must be permuted when a Transpose passes through them.
THROUGH: dict[str, tuple[str, dict[str, Any]]] = {
    "Relu": ("Relu", {}),
    "Add_vector": ("Add", {"B": values.moderate((2,))}),
    "Add_matrix": ("Add", {"B": values.moderate((4, 1))}),
    "PRelu": ("PRelu", {"slope": parts.weights(2)}),
    "Softmax": ("Softmax", {"axis": 1}),
    "Softmax_default": ("Softmax", {}),
    "Pad": ("Pad", {"pads": [0, 1, 2, 1, 0, 0]}),
    "Pad_axes": ("Pad", {"pads": [1, 2], "axes": [-1]}),
    "Slice": ("Slice", {"starts": [1], "ends": [END], "axes": [-2]}),
    "Slice_no_axes": ("Slice", {"starts": [1, 0], "ends": [3, 3]}),
    "Tile": ("Tile", {"repeats": [1, 2, 3]}),
    "Gather": ("Gather", {"indices": [3, 0], "axis": 1}),
    "ArgMax": ("ArgMax", {"axis": -1}),
}


@pattern("TransposeAroundOperator", inner=(*THROUGH, "Concat", "Mul"))
def transpose_around_operator(g: Builder, inner: str) -> Tensor:
    def moved() -> Tensor:
        return g.Transpose(g.input((2, 3, 4)), perm=[1, 2, 0])

    if inner in THROUGH:
        op_type, parameters = THROUGH[inner]
        y = g.node(op_type, moved(), **parameters)
    else:
        y = g.node(inner, moved(), moved(), axis=-1 if inner == "Concat" else None)
    return g.Transpose(y, perm=[2, 0, 1])


@pattern(
    "TransposeIntoResize",
    ("float32",),
    versions=(13, 18),
    crossed=["mode order scaled"],
    mode=("nearest", "linear", "cubic"),
    order=("channels_first", "channels_last"),
    scaled=("last_two", "middle_two"),
)
def transpose_into_resize(g: Builder, mode: str, order: str, scaled: str) -> Tensor:
    """A backend may have a kernel for the axes that the model scales, and none for others."""
    perm = [0, 3, 1, 2] if order == "channels_first" else [0, 2, 3, 1]
    sizes = [1, 4, 2, 6] if scaled == "last_two" else [1, 2, 6, 4]
    return g.Resize(g.Transpose(g.input((1, 4, 4, 4)), perm=perm), sizes=sizes, mode=mode)


@pattern(
    "TransposeIntoReduce",
    FLOATS_AND_INTEGER,
    crossed=["over keepdims"],
    over=("first", "last", "two", "all"),
    keepdims=(1, 0),
    then=("ReduceSum", "ReduceMax", "ReduceMin"),
)
def transpose_into_reduce(g: Builder, over: str, keepdims: int, then: str) -> Tensor:
    axes = {"first": [0], "last": [-1], "two": [2, 0], "all": None}[over]
    x = g.Transpose(g.input(values.whole((2, 3, 4, 2), -20, 20)), perm=[1, 2, 3, 0])
    return g.node(then, x, axes=axes, keepdims=keepdims)


@pattern(
    "ReshapeChain",
    MOVABLE,
    crossed=["first second"],
    first=("Reshape", "Flatten", "Unsqueeze", "Transpose"),
    second=("sizes", "original", "copying", "inferring"),
)
def reshape_chain(g: Builder, first: str, second: str) -> Tensor:
    """A 0 copies a size of the intermediate value, not of the input."""
    parameters: dict[str, dict[str, Any]] = {
        "Reshape": {"shape": [4, 6]},
        "Flatten": {"axis": 2},
        "Unsqueeze": {"axes": [0]},
        "Transpose": {"perm": [2, 1, 0]},
    }
    shapes = {"sizes": [3, 8], "original": [2, 3, 4], "copying": [0, -1], "inferring": [-1, 2]}
    return g.Reshape(g.node(first, _block(g, 2, 3, 4), **parameters[first]), shapes[second])


@pattern(
    "EmptyReshapeChain",
    MOVABLE,
    versions=(14,),
    crossed=["first second"],
    first=(1, 0),
    second=(1, 0),
)
def empty_reshape_chain(g: Builder, first: int, second: int) -> Tensor:
    """Each Reshape has its own `allowzero`."""
    x = g.Reshape(_block(g, 2, 0, 3), [0, 5] if first else [5, 0], allowzero=first)
    return g.Reshape(x, [0, 0, 7], allowzero=second)


SQUEEZES: dict[str, tuple[tuple[str, list[int] | None], ...]] = {
    "undone": (("Unsqueeze", [1]), ("Squeeze", [1])),
    "other_axis": (("Unsqueeze", [2]), ("Squeeze", [0])),
    "every_axis": (("Unsqueeze", [1]), ("Squeeze", None)),
    "restored": (("Squeeze", [0]), ("Unsqueeze", [0])),
    "moved": (("Squeeze", [2]), ("Unsqueeze", [-1])),
    "squeezes": (("Squeeze", [0]), ("Squeeze", [1])),
    "squeezes_from_back": (("Squeeze", [-2]), ("Squeeze", [-3])),
    "unsqueezes": (("Unsqueeze", [3]), ("Unsqueeze", [1, 4])),
    "unsqueezes_from_back": (("Unsqueeze", [-1]), ("Unsqueeze", [-1, 0])),
}


@pattern("SqueezeChain", MOVABLE, steps=tuple(SQUEEZES))
def squeeze_chain(g: Builder, steps: str) -> Tensor:
    x = g.input(values.distinct((1, 3, 1, 2)).named(None, "rows", None, "columns"))
    for op_type, axes in SQUEEZES[steps]:
        x = g.node(op_type, x, axes=axes)
    return x


# Each is an axis, a start, an end and a step.
SLICES = {
    "inner": (1, 1, 7, 1),
    "strided": (1, 1, END, 2),
    "backward": (1, -2, -END, -1),
    "from_back": (-1, -3, -1, 1),
    "other_axis": (0, 1, 3, 1),
}


@pattern(
    "SliceChain",
    MOVABLE,
    crossed=["first second"],
    first=("inner", "strided", "backward"),
    second=tuple(SLICES),
)
def slice_chain(g: Builder, first: str, second: str) -> Tensor:
    return parts.sliced(g, parts.sliced(g, _block(g, 3, 9), *SLICES[first]), *SLICES[second])


@pattern(
    "ConcatChain",
    MOVABLE,
    inner=("same_axis", "from_back", "other_axis", "with_empty", "repeated"),
    swapped=parts.NO_YES,
)
def concat_chain(g: Builder, inner: str, swapped: bool) -> Tensor:
    x = _block(g, 2, 2)
    y = x if inner == "repeated" else _block(g, 2, 0 if inner == "with_empty" else 2)
    joined = g.Concat(x, y, axis={"from_back": -1, "other_axis": 0}.get(inner, 1))
    last = _block(g, 4 if inner == "other_axis" else 2, 3)
    return g.Concat(*([last, joined] if swapped else [joined, last]), axis=1)


@pattern(
    "SplitIntoConcat",
    MOVABLE,
    crossed=["by rejoined"],
    by=("Split", "Slice"),
    rejoined=("in_order", "reordered", "partly", "other_axis"),
)
def split_into_concat(g: Builder, by: str, rejoined: str) -> Tensor:
    x = _block(g, 2, 6)
    if by == "Split":
        pieces = g.node_with_outputs(3, "Split", x, axis=1, split=[2, 2, 2])
    else:
        pieces = [parts.sliced(g, x, 1, start, start + 2) for start in (0, 2, 4)]
    order = {"reordered": (0, 2, 1), "partly": (0, 1)}.get(rejoined, (0, 1, 2))
    return g.Concat(*(pieces[it] for it in order), axis=0 if rejoined == "other_axis" else 1)


@pattern(
    "ParallelGathers",
    MOVABLE,
    crossed=["picks index"],
    picks=("each", "reordered", "from_back", "repeated", "some"),
    index=("scalar", "vector"),
)
def parallel_gathers(g: Builder, picks: str, index: str) -> list[Tensor]:
    """Gathers that take each slice once are a Split."""
    positions = {
        "each": (0, 1, 2),
        "reordered": (2, 0, 1),
        "from_back": (0, -2, -1),
        "repeated": (0, 1, 1),
        "some": (0, 2),
    }[picks]
    x = g.Reshape(_block(g, 2, 6), [2, 3, 2])
    return [g.Gather(x, it if index == "scalar" else [it], axis=1) for it in positions]


@pattern(
    "PadChain",
    FLOATS_AND_INTEGER,
    steps=("zeros", "other_value", "reflect", "edge", "crop_then_pad", "pad_then_crop"),
)
def pad_chain(g: Builder, steps: str) -> Tensor:
    mode = steps if steps in ("reflect", "edge") else None
    first, second = (-1 if steps == it else 1 for it in ("crop_then_pad", "pad_then_crop"))
    x = g.Pad(g.input((3, 4)), [0, first, 1, first], mode=mode)
    return g.Pad(x, [1, second, 0, second], 2 if steps == "other_value" else None, mode=mode)


@pattern(
    "ExpandIntoBinary",
    FLOATS_AND_INTEGER,
    to=("partner", "beyond_partner", "higher_rank", "ones"),
    then=("Add", "Mul", "Max", "MatMul"),
)
def expand_into_binary(g: Builder, to: str, then: str) -> Tensor:
    """The Expand can go only if the next node would broadcast as far."""
    shapes = {
        "partner": [3, 3],
        "beyond_partner": [2, 3, 3],
        "higher_rank": [1, 3, 3],
        "ones": [1, 1],
    }
    return g.node(then, g.Expand(g.input((1, 3)), shapes[to]), g.input((3, 3)))


@pattern(
    "ReduceChain",
    crossed=["first then"],
    first=("ReduceSum", "ReduceMean", "ReduceMax"),
    then=("restore", "unsqueeze_elsewhere", "again", "ReduceMin"),
)
def reduce_chain(g: Builder, first: str, then: str) -> Tensor:
    x = g.node(first, g.input((2, 3, 4)), axes=[1], keepdims=0)
    if then in ("restore", "unsqueeze_elsewhere"):
        return g.Unsqueeze(x, axes=[1 if then == "restore" else 2])
    return g.node(first if then == "again" else then, x, axes=[1], keepdims=0)


@pattern(
    "WrittenOutShuffle", MOVABLE, shuffle=("depth_first", "channel_first", "crosswise", "channels")
)
def written_out_shuffle(g: Builder, shuffle: str) -> Tensor:
    """DepthToSpace in both of its modes, a near miss of it, and a channel shuffle."""
    split, perm, merged = {
        "depth_first": ([1, 2, 2, 2, 2, 3], [0, 3, 4, 1, 5, 2], [1, 2, 4, 6]),
        "channel_first": ([1, 2, 2, 2, 2, 3], [0, 1, 4, 2, 5, 3], [1, 2, 4, 6]),
        "crosswise": ([1, 2, 2, 2, 2, 3], [0, 1, 4, 3, 5, 2], [1, 2, 4, 6]),
        "channels": ([1, 2, 4, 2, 3], [0, 2, 1, 3, 4], [1, 8, 2, 3]),
    }[shuffle]
    return g.Reshape(g.Transpose(g.Reshape(_block(g, 1, 8, 2, 3), split), perm=perm), merged)
