"""The real models, from Hugging Face."""

from __future__ import annotations

import os
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

_FILES = {
    "minilm": ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
    "minilm-quantized": ("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"),
    "piper": ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"),
}
NAMES = (*_FILES, "resnet50")
# Small inputs keep the trials short.
OPTIONS = {"resnet50": ["--shape", "image=1,3,64,64"], "piper": ["--dim", "phonemes=6"]}
_BLOCKS = (3, 4, 6, 3)


def path_of(name: str, folder: Path) -> Path:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file

    if name in _FILES:
        return Path(hf_hub_download(*_FILES[name]))
    path = folder / "resnet50.onnx"
    if not path.exists():
        weights = load_file(hf_hub_download("timm/resnet50.a1_in1k", "model.safetensors"))
        onnx.save(_ResNet(weights).model(), path)
    return path


class _ResNet:
    """timm's ResNet-50 with its trained weights, written out layer by layer."""

    def __init__(self, weights: dict[str, np.ndarray]) -> None:
        self._weights = weights
        self._nodes: list[onnx.NodeProto] = []

    def model(self) -> onnx.ModelProto:
        x = self._node("Relu", "act1", [self._normalized_conv("conv1", "bn1", "image", 2)])
        x = self._node("MaxPool", "pool", [x], kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
        for layer, count in enumerate(_BLOCKS, 1):
            for block in range(count):
                x = self._block(f"layer{layer}.{block}", x, 2 if layer > 1 and not block else 1)
        x = self._node("Flatten", "flatten", [self._node("GlobalAveragePool", "mean", [x])])
        x = self._node("Gemm", "fc", [x, "fc.weight", "fc.bias"], transB=1)
        read = {name for node in self._nodes for name in node.input}
        graph = helper.make_graph(
            self._nodes,
            "resnet50",
            [helper.make_tensor_value_info("image", 1, ["batch", 3, "height", "width"])],
            [helper.make_tensor_value_info(x, 1, ["batch", 1000])],
            [numpy_helper.from_array(it, n) for n, it in self._weights.items() if n in read],
        )
        return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])

    def _block(self, name: str, x: str, stride: int) -> str:
        y = x
        for step, step_stride in enumerate((1, stride, 1), 1):
            y = self._normalized_conv(f"{name}.conv{step}", f"{name}.bn{step}", y, step_stride)
            y = self._node("Relu", f"{name}.act{step}", [y]) if step < 3 else y
        if f"{name}.downsample.0.weight" in self._weights:
            x = self._normalized_conv(f"{name}.downsample.0", f"{name}.downsample.1", x, stride)
        return self._node("Relu", f"{name}.act3", [self._node("Add", f"{name}.add", [y, x])])

    def _normalized_conv(self, conv: str, norm: str, x: str, stride: int) -> str:
        side = self._weights[f"{conv}.weight"].shape[-1]
        window = {"kernel_shape": [side] * 2, "strides": [stride] * 2, "pads": [side // 2] * 4}
        y = self._node("Conv", conv, [x, f"{conv}.weight"], **window)
        statistics = [f"{norm}.{it}" for it in ("weight", "bias", "running_mean", "running_var")]
        return self._node("BatchNormalization", norm, [y, *statistics])

    def _node(self, op: str, name: str, inputs: list[str], **attributes: object) -> str:
        self._nodes.append(helper.make_node(op, inputs, [f"{name}.out"], name, **attributes))
        return f"{name}.out"
