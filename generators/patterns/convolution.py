"""Convolutions and pools, with what is folded into them from either side."""

from __future__ import annotations

from typing import Any

from onnx_conformance.generators.data import values
from onnx_conformance.generators.patterns import parts
from onnx_conformance.generators.patterns.builder import Builder, Tensor
from onnx_conformance.generators.patterns.family import pattern

# The width equals the channel count, so that a vector along one can be taken for the other.
CHANNELS = 4
SIZES = {1: (6,), 2: (5, 6), 3: (3, 4, 6)}
RANKS = (2, 1, 3)
PADDINGS = ("both", "end", "begin", "zero", "wide", "negative", "channel")
FILLS = ("omitted", "zero", "one", "reflect")
POOLS: dict[str, tuple[str, dict[str, Any]]] = {
    "average": ("AveragePool", {}),
    "average_with_pads": ("AveragePool", {"count_include_pad": 1}),
    "max": ("MaxPool", {}),
}


def _image(g: Builder, spatial: int = 2, channels: int = CHANNELS) -> Tensor:
    source = values.uniform((2, channels, *SIZES[spatial]), -2, 1)
    return g.input(source.named("batch", None, *(f"size{axis}" for axis in range(spatial))))


def _conv(
    g: Builder, x: Tensor, spatial: int = 2, *, bias: bool = True, group: int = 1, **attributes: Any
) -> Tensor:
    kernel = parts.weights(CHANNELS, CHANNELS // group, *(1, 2, 3)[-spatial:])
    return g.Conv(x, kernel, parts.weights(CHANNELS) if bias else None, group=group, **attributes)


def _padded(g: Builder, x: Tensor, spatial: int, padding: str, fill: str) -> Tensor:
    amounts = {"both": (1, 1), "end": (0, 1), "begin": (1, 0), "wide": (3, 3), "negative": (-1, 1)}
    before, after = amounts.get(padding, (0, 0))
    # Reflection is defined only within the axis.
    g.require(fill != "reflect" or padding not in ("wide", "negative"))
    pads = [0, int(padding == "channel"), *[before] * spatial, 0, 0, *[after] * spatial]
    mode = "reflect" if fill == "reflect" else None
    return g.Pad(x, pads, {"zero": 0, "one": 1}.get(fill), mode=mode)


def _own_padding(own: str, spatial: int) -> dict[str, Any]:
    choices: dict[str, dict[str, Any]] = {
        "nothing": {},
        "pads": {"pads": [1] * spatial + [0] * spatial},
        "same": {"auto_pad": "SAME_UPPER"},
        "valid": {"auto_pad": "VALID"},
        "strides": {"strides": [2] * spatial},
    }
    return choices[own]


@pattern(
    "PadIntoPool",
    versions=(11, 13, 19),
    crossed=["pool padding", "pool own"],
    pool=tuple(POOLS),
    padding=PADDINGS,
    own=("nothing", "pads", "same", "strides"),
    fill=FILLS,
    spatial=RANKS,
)
def pad_into_pool(g: Builder, pool: str, padding: str, own: str, fill: str, spatial: int) -> Tensor:
    """Explicit zeros count in an average and can win a maximum. A pool's own padding does not."""
    op_type, attributes = POOLS[pool]
    padded = _padded(g, _image(g, spatial), spatial, padding, fill)
    attributes = attributes | _own_padding(own, spatial)
    return g.node(op_type, padded, kernel_shape=[2] * spatial, **attributes)


@pattern(
    "PadIntoConv",
    padding=PADDINGS,
    own=("nothing", "pads", "same", "valid", "strides"),
    fill=FILLS,
    spatial=RANKS,
)
def pad_into_conv(g: Builder, padding: str, own: str, fill: str, spatial: int) -> Tensor:
    x = _image(g, spatial, CHANNELS - (padding == "channel"))
    return _conv(g, _padded(g, x, spatial, padding, fill), spatial, **_own_padding(own, spatial))


@pattern(
    "ConvIntoBatchNorm",
    crossed=["transposed group"],
    transposed=parts.NO_YES,
    group=(1, 2, CHANNELS),
    bias=(True, False),
    epsilon=(None, 0.5),
    spatial=RANKS,
)
def conv_into_batch_norm(
    g: Builder, transposed: bool, group: int, bias: bool, epsilon: float | None, spatial: int
) -> Tensor:
    kernel = parts.weights(CHANNELS, CHANNELS // group, *[2] * spatial)
    offset = parts.weights(CHANNELS) if bias else None
    y = g.node(
        "ConvTranspose" if transposed else "Conv", _image(g, spatial), kernel, offset, group=group
    )
    return parts.batch_norm(g, y, CHANNELS, epsilon)


BROADCASTS = {
    "channel": (CHANNELS, 1, 1),
    "channel_rank4": (1, CHANNELS, 1, 1),
    "scalar": (),
    "width": (CHANNELS,),
    "higher_rank": (1, 1, CHANNELS, 1, 1),
}


@pattern(
    "ConvIntoArithmetic",
    crossed=["then along", "then bias"],
    then=("Add", "Mul", "Sub"),
    along=tuple(BROADCASTS),
    bias=(True, False),
    swapped=parts.NO_YES,
)
def conv_into_arithmetic(g: Builder, then: str, along: str, bias: bool, swapped: bool) -> Tensor:
    y = _conv(g, _image(g), bias=bias)
    return g.binary(then, y, parts.factors(*BROADCASTS[along]), swapped=swapped)


@pattern("ConvIntoActivation", then=tuple(parts.ACTIVATIONS), spatial=RANKS, group=(1, CHANNELS))
def conv_into_activation(g: Builder, then: str, spatial: int, group: int) -> Tensor:
    return parts.activation(g, then, _conv(g, _image(g, spatial), spatial, group=group))


@pattern(
    "ConvIntoResidual",
    skip=("input", "conv", "broadcast", "itself"),
    then=("Relu", "nothing", "Clip"),
    swapped=parts.NO_YES,
    bias=(True, False),
)
def conv_into_residual(g: Builder, skip: str, then: str, swapped: bool, bias: bool) -> Tensor:
    x = _image(g)
    other = y = _conv(g, x, bias=bias, pads=[0, 1, 1, 1])
    if skip == "input":
        other = x
    elif skip == "conv":
        other = _conv(g, x, pads=[1, 1, 0, 1])
    elif skip == "broadcast":
        other = g.input((2, CHANNELS, 1, 1))
    return parts.activation(g, then, g.binary("Add", y, other, swapped=swapped))


@pattern(
    "AffineIntoConv",
    crossed=["first own"],
    first=("Mul", "Add", "BatchNormalization"),
    own=("nothing", "pads"),
    group=(1, 2),
)
def affine_into_conv(g: Builder, first: str, own: str, group: int) -> Tensor:
    """A shift cannot move into the bias of a Conv that pads: the padding is not shifted."""
    x = _image(g)
    if first == "BatchNormalization":
        x = parts.batch_norm(g, x, CHANNELS)
    else:
        x = g.node(first, x, parts.factors(CHANNELS, 1, 1))
    return _conv(g, x, group=group, **_own_padding(own, 2))


@pattern(
    "BatchNormChain",
    then=("Mul", "Add", "Relu", "BatchNormalization"),
    along=("channel", "scalar", "width"),
)
def batch_norm_chain(g: Builder, then: str, along: str) -> Tensor:
    y = parts.batch_norm(g, g.input((2, CHANNELS, 3, CHANNELS)), CHANNELS)
    if then == "BatchNormalization":
        return parts.batch_norm(g, y, CHANNELS, 0.25)
    return g.Relu(y) if then == "Relu" else g.node(then, y, parts.weights(*BROADCASTS[along]))


@pattern("ParallelConvs", second=("alike", "no_bias", "grouped", "padded"), joined=(True, False))
def parallel_convs(g: Builder, second: str, joined: bool) -> list[Tensor]:
    x = _image(g)
    first = _conv(g, x, pads=[1, 1, 0, 1])
    pads = [0, 2, 1, 0] if second == "padded" else [1, 1, 0, 1]
    other = _conv(g, x, bias=second != "no_bias", group=1 + (second == "grouped"), pads=pads)
    return [g.Concat(first, other, axis=1)] if joined else [first, other]


@pattern(
    "ConvIntoPool",
    crossed=["pool channels"],
    pool=("max", "average", "GlobalAveragePool"),
    channels=(16, 5),
    between=("Relu", "nothing"),
)
def conv_into_pool(g: Builder, pool: str, channels: int, between: str) -> Tensor:
    """Runtimes move such a stretch to a layout with blocks of 8 or 16 channels."""
    y = g.Conv(_image(g, channels=3), parts.weights(channels, 3, 2, 2))
    y = parts.activation(g, between, y)
    if pool not in POOLS:
        return g.node(pool, y)
    return g.node(POOLS[pool][0], y, kernel_shape=[2, 3], pads=[1, 0, 0, 1])


@pattern(
    "ChannelsLast",
    crossed=["inner back"],
    inner=("Conv", "MaxPool", "BatchNormalization"),
    back=("inverse", "other"),
)
def channels_last(g: Builder, inner: str, back: str) -> Tensor:
    x = g.Transpose(g.input((2, 5, 6, CHANNELS)), perm=[0, 3, 1, 2])
    if inner == "Conv":
        y = _conv(g, x)
    elif inner == "MaxPool":
        y = g.MaxPool(x, kernel_shape=[2, 3])
    else:
        y = parts.batch_norm(g, x, CHANNELS)
    return g.Transpose(y, perm=[0, 2, 3, 1] if back == "inverse" else [0, 3, 2, 1])
