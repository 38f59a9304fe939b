"""onnxruntime with one fault planted, as `--backend module:benchmarks.debugging.planted`.

The environment's PLANTED holds a `Plant` as JSON. The fault is written into each model that the
backend is given, wherever that model has what the fault needs.
"""

from __future__ import annotations

import json
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import FunctionProto, GraphProto, ModelProto, NodeProto, helper, numpy_helper

FACTOR = 1.03


@dataclass(frozen=True)
class Plant:
    effect: str  # "scale" or "crash"
    op: str
    # If given, the node must be the only reader of such a node's result, which is no output.
    after: str = ""
    name: str = ""  # if given, no other node is hit

    def groups_in(self, body: GraphProto | FunctionProto) -> Iterator[list[NodeProto]]:
        """Each ends in a node that is hit."""
        makers = {name: node for node in body.node for name in node.output}
        uses = Counter(name for node in body.node for name in set(node.input))
        uses.update(getattr(it, "name", it) for it in body.output)
        for node in body.node:
            if node.op_type != self.op or self.name not in ("", node.name):
                continue
            if not self.after:
                yield [node]
            for name in dict.fromkeys(node.input):
                if name in makers and makers[name].op_type == self.after and uses[name] == 1:
                    yield [makers[name], node]

    def apply_to(self, model: ModelProto) -> None:
        for body in (model.graph, *model.functions):
            self._apply(body)

    def _apply(self, body: GraphProto | FunctionProto) -> None:
        for attribute in (it for node in body.node for it in node.attribute if it.HasField("g")):
            self._apply(attribute.g)
        hit = {group[-1].output[0] for group in self.groups_in(body)}
        if hit and self.effect == "crash":
            os._exit(139)
        for position in reversed(range(len(body.node))):
            node = body.node[position]
            if (result := node.output[0]) in hit:
                node.output[0] = f"{result} as it should be"
                for added in reversed(_scaling(node.output[0], result)):
                    body.node.insert(position + 1, added)


def _scaling(source: str, result: str) -> list[NodeProto]:
    """For float32. The shrinker's changes of type make onnxruntime refuse it."""
    factor = numpy_helper.from_array(np.array(FACTOR, np.float32))
    return [
        helper.make_node("Constant", [], [f"{result} factor"], value=factor),
        helper.make_node("Mul", [source, f"{result} factor"], [result]),
    ]


class Prepared:
    def __init__(self, model: ModelProto) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime

        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads, settings.log_severity_level = 1, 4
        self._session = onnxruntime.InferenceSession(model.SerializeToString(), settings)

    def run(self, inputs: Sequence[Any]) -> Any:
        names = (it.name for it in self._session.get_inputs())
        return self._session.run(None, dict(zip(names, inputs, strict=True)))


def prepare(model: ModelProto, device: str = "CPU") -> Prepared:
    Plant(**json.loads(os.environ["PLANTED"])).apply_to(model)
    return Prepared(model)
