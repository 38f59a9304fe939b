"""Convolutions as public models have them, on small images, and some with fewer channels."""

from __future__ import annotations

from onnx_conformance.generators.data.windows import Layout


def _square(size: int, kernel: int, stride: int = 1, pad: int = 0) -> Layout:
    return Layout((size, size), (kernel, kernel), (stride, stride), pads=(pad,) * 4)


def _line(size: int, kernel: int, *, stride: int = 1, dilation: int = 1, pad: int = 0) -> Layout:
    return Layout((size,), (kernel,), (stride,), (dilation,), (pad, pad))


# Each has its input channels, feature maps, groups and layout.
CONVOLUTIONS: dict[str, tuple[int, int, int, Layout]] = {
    "resnet_stem": (3, 64, 1, _square(16, 7, stride=2, pad=3)),
    "resnet_block": (64, 64, 1, _square(7, 3, pad=1)),
    "resnet_halving": (64, 32, 1, _square(8, 3, stride=2, pad=1)),
    "resnet_bottleneck": (256, 64, 1, _square(7, 1)),
    "resnet_shortcut": (64, 128, 1, _square(8, 1, stride=2)),
    "alexnet_stem": (3, 96, 1, _square(23, 11, stride=4)),
    "alexnet_two_groups": (48, 32, 2, _square(6, 5, pad=2)),
    "squeezenet_stem": (3, 64, 1, _square(16, 3, stride=2)),
    "inception": (16, 48, 1, _square(13, 5, pad=2)),
    "densenet_classifier": (128, 250, 1, _square(1, 1)),
    "shufflenet_stem": (3, 24, 1, _square(16, 3, stride=2, pad=1)),
    "shufflenet_grouped": (112, 136, 4, _square(7, 1)),
    "shufflenet_depthwise": (136, 136, 136, _square(7, 3, pad=1)),
    "shufflenet_halving": (112, 112, 112, _square(14, 3, stride=2, pad=1)),
    "piper_pointwise": (192, 96, 1, _line(19, 1)),
    "piper_depthwise": (192, 192, 192, _line(19, 3, dilation=3, pad=3)),
    "piper_depthwise_far": (192, 192, 192, _line(7, 3, dilation=9, pad=9)),
    "piper_five_taps": (64, 64, 1, _line(37, 5, dilation=6, pad=12)),
    "piper_seven_taps": (32, 32, 1, _line(67, 7, dilation=12, pad=36)),
    "piper_last": (32, 1, 1, _line(521, 7, pad=3)),
    "kokoro_pointwise": (1090, 32, 1, _line(9, 1)),
    "kokoro_text": (96, 64, 1, _line(19, 5, pad=2)),
    "kokoro_pitch": (1, 1, 1, _line(67, 3, stride=2, pad=1)),
}
TRANSPOSED_CONVOLUTIONS: dict[str, tuple[int, int, int, Layout]] = {
    "piper_times_8": (64, 32, 1, _line(9, 16, stride=8, pad=4)),
    "piper_times_4": (64, 32, 1, _line(19, 8, stride=4, pad=2)),
    "kokoro_times_10": (64, 32, 1, _line(5, 20, stride=10, pad=5)),
    "kokoro_times_6": (64, 32, 1, _line(9, 12, stride=6, pad=3)),
    "kokoro_depthwise": (512, 512, 512, _line(9, 3, stride=2, pad=1)),
    "kokoro_inverse_stft": (22, 1, 1, _line(67, 20, stride=5)),
}
