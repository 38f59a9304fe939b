"""The attribute values, ranks and proportions of layers in public models.

Each is named after a model that has it: onnx's `light_*` test models, MiniLM, Piper or Kokoro.
Lengths that a model leaves open are short. Convolutions are in convolution.py.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import permutations
from typing import Any

from onnx_conformance.generators import Op, Recipe, generator
from onnx_conformance.generators.data import values
from onnx_conformance.generators.data.windows import Layout
from onnx_conformance.ids import spell
from onnx_conformance.ir.values import Shape

_TOKENS = 7
_INT64_MAX = 2**63 - 1


def _layer(name: str, *inputs: Any, data: tuple[int, ...] = (0,), **attributes: Any) -> Recipe:
    return Recipe(inputs, attributes, {"layer": name}, data=data)


@generator("Transpose", planning="plain")
def real_transposes(op: Op) -> Iterator[Recipe]:
    layers: dict[str, tuple[Shape, list[int]]] = {
        "minilm_queries": ((1, _TOKENS, 12, 32), [0, 2, 1, 3]),
        "kokoro_keys": ((2, _TOKENS, 12, 64), [0, 2, 3, 1]),
        "kokoro_to_steps": ((1, 512, _TOKENS), [2, 0, 1]),
        "kokoro_from_steps": ((_TOKENS, 1, 512), [1, 2, 0]),
        "piper_channels": ((1, 192, 19), [0, 2, 1]),
        "shufflenet": ((1, 4, 34, 7, 7), [0, 2, 1, 3, 4]),
    }
    for name, (shape, perm) in layers.items():
        yield _layer(name, values.distinct(shape), perm=perm)
    # Between them, models use nearly every order of four axes.
    for order in permutations(range(4)):
        yield _layer(spell(order), values.distinct((2, 5, 3, 9)), perm=list(order))


@generator("MatMul", planning="plain")
def real_products(op: Op) -> Iterator[Recipe]:
    layers: dict[str, tuple[Shape, Shape]] = {
        "minilm_projection": ((1, _TOKENS, 384), (384, 96)),
        "minilm_one_token": ((1, 1, 1536), (1536, 48)),
        "minilm_scores": ((1, 12, _TOKENS, 32), (1, 12, 32, _TOKENS)),
        "kokoro_values": ((2, 12, _TOKENS, _TOKENS), (2, 12, _TOKENS, 64)),
        "kokoro_alignment": ((1, 512, _TOKENS), (_TOKENS, 19)),
        "piper_relative_keys": ((1, 2, _TOKENS, 96), (1, 1, 96, 13)),
    }
    for name, (left, right) in layers.items():
        data = (0,) if len(right) == 2 else (0, 1)
        yield _layer(name, values.whole(left), values.whole(right), data=data)


@generator("Gemm", planning="plain")
def real_dense_layers(op: Op) -> Iterator[Recipe]:
    layers = {"kokoro_style": (1, 128, 256), "classifier": (1, 64, 1000), "batch": (8, 512, 10)}
    for name, (rows, terms, columns) in layers.items():
        shapes = (rows, terms), (columns, terms), (columns,)
        yield _layer(name, *map(values.whole, shapes), transB=1)


_POOLS = {
    "resnet_stem": (64, Layout((14, 14), (3, 3), (2, 2), pads=(1, 1, 1, 1))),
    "resnet_last": (256, Layout((7, 7), (7, 7), (1, 1))),
    "alexnet": (96, Layout((12, 12), (3, 3), (2, 2), pads=(0, 0, 1, 1))),
    "vgg": (128, Layout((8, 8), (2, 2), (2, 2), pads=(0, 0, 0, 0))),
    "inception": (64, Layout((7, 7), (3, 3), (1, 1), pads=(1, 1, 1, 1))),
    "inception_last": (128, Layout((6, 6), (7, 7), (1, 1), pads=(0, 0, 1, 1))),
    "shufflenet": (136, Layout((7, 7), (3, 3), (2, 2), pads=(1, 1, 1, 1))),
}


@generator("MaxPool", "AveragePool", planning="plain")
def real_pools(op: Op) -> Iterator[Recipe]:
    for name, (channels, layout) in _POOLS.items():
        x = values.whole((1, channels, *layout.image), -99, 99)
        yield _layer(name, x, kernel_shape=layout.kernel, **layout.attributes)


@generator("GlobalAveragePool", "GlobalMaxPool", planning="plain")
def real_global_pools(op: Op) -> Iterator[Recipe]:
    yield _layer("densenet", values.whole((1, 256, 7, 7), -99, 99))
    yield _layer("squeezenet", values.whole((1, 100, 13, 13), -99, 99))


@generator("LRN", planning="plain")
def real_regions(op: Op) -> Iterator[Recipe]:
    x = values.uniform((1, 96, 5, 5), 0, 99)
    yield _layer("alexnet", x, size=5, alpha=1e-4, beta=0.75, bias=1.0)
    yield _layer("zfnet", x, size=5, alpha=5e-4, beta=0.75, bias=2.0)


@generator("BatchNormalization", planning="plain")
def real_channels(op: Op) -> Iterator[Recipe]:
    for name, channels in (("resnet", 256), ("shufflenet", 136)):
        each, variance = values.moderate((channels,)), values.uniform((channels,), 0.1, 4)
        yield _layer(name, values.moderate((1, channels, 7, 7)), each, each, each, variance)


@generator("LayerNormalization", planning="plain")
def real_widths(op: Op) -> Iterator[Recipe]:
    for name, width, epsilon in (("minilm", 384, 1e-12), ("kokoro", 512, 1e-5)):
        x, each = values.moderate((1, _TOKENS, width)), values.moderate((width,))
        yield _layer(name, x, each, each, epsilon=values.verbatim(epsilon))


@generator("Softmax", "LogSoftmax", planning="plain")
def real_logits(op: Op) -> Iterator[Recipe]:
    yield _layer("classifier", values.uniform((1, 1000), -9, 9), axis=1)
    yield _layer("squeezenet", values.uniform((1, 1000, 1, 1), -9, 9), axis=1)
    yield _layer("minilm", values.uniform((1, 12, _TOKENS, _TOKENS), -9, 9), axis=3)


@generator("ReduceMean", "ReduceSum", planning="plain")
def real_reductions(op: Op) -> Iterator[Recipe]:
    yield _layer("minilm", values.whole((1, _TOKENS, 384)), axes=[-1], keepdims=1)
    yield _layer("kokoro", values.whole((1, 1024, 19)), axes=[2], keepdims=1)
    yield _layer("piper", values.whole((2, 1, 67)), axes=[1, 2], keepdims=0)


@generator("Gather", planning="plain")
def real_embeddings(op: Op) -> Iterator[Recipe]:
    tokens = values.uniform((1, 19), 0, 177)
    yield _layer("kokoro", values.distinct((178, 128)), tokens, data=(1,), axis=0)


@generator("Concat", planning="plain")
def real_branches(op: Op) -> Iterator[Recipe]:
    for name, channels in (("densenet", (128, 32)), ("inception", (64, 128, 32, 32))):
        branches = [values.distinct((1, it, 7, 7)) for it in channels]
        yield _layer(name, *branches, data=tuple(range(len(branches))), axis=1)
    columns = [values.distinct((1, 2, 3, 5, 1))] * 4
    yield _layer("piper_indices", *columns, data=(0, 1, 2, 3), axis=-1)


@generator("Split", planning="plain")
def real_halves(op: Op) -> Iterator[Recipe]:
    recipe = _layer("piper", values.distinct((1, 384, 19)), axis=1, split=[192, 192])
    yield replace(recipe, outputs=2)


@generator("Slice", planning="plain")
def real_slices(op: Op) -> Iterator[Recipe]:
    yield _layer("piper_flip", values.distinct((1, 192, 19)), [-1], [-_INT64_MAX], [1], [-1])
    yield _layer("piper_bins", values.distinct((1, 1, 19, 29)), [20], [_INT64_MAX], [3], [1])


@generator("Pad", planning="plain")
def real_pads(op: Op) -> Iterator[Recipe]:
    signal = values.distinct((1, 1, 600))
    yield _layer("kokoro_signal", signal, [0, 0, 10, 0, 0, 10], mode="reflect")
    yield _layer("kokoro", values.distinct((1, 128, 19)), [0, 0, 1, 0, 0, 0], mode="reflect")
    yield _layer("piper", values.distinct((1, 9, 96)), [0, 5, 0, 0, 5, 0], mode="constant")


@generator("Resize", planning="plain")
def real_scales(op: Op) -> Iterator[Recipe]:
    layers: dict[str, tuple[Shape, float, str, str]] = {
        "kokoro_double": ((1, 109, 19), 2, "nearest", "asymmetric"),
        "kokoro_pitch": ((1, 1, 5), 300, "nearest", "asymmetric"),
        "kokoro_up": ((1, 9, 3), 300, "linear", "half_pixel"),
        "kokoro_down": ((1, 9, 1200), 1 / 300, "linear", "half_pixel"),
    }
    for name, (shape, scale, mode, transform) in layers.items():
        yield _layer(
            name,
            values.moderate(shape),
            scales=[1, 1, scale],
            mode=mode,
            nearest_mode="floor",
            coordinate_transformation_mode=transform,
        )


@generator("Pow", planning="plain")
def real_exponents(op: Op) -> Iterator[Recipe]:
    for name, exponent in (("minilm_square", 2), ("kokoro_cube", 3)):
        yield _layer(name, values.moderate((1, _TOKENS, 384)), exponent)


@generator("STFT", planning="plain")
def real_frames(op: Op) -> Iterator[Recipe]:
    yield _layer("kokoro", values.moderate((1, 600, 1)), 5, values.uniform((20,), 0, 1), 20)
