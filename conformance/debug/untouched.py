"""Runs the model as the user has it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from onnx import ModelProto

from onnx_conformance.backends.questions import Reply
from onnx_conformance.debug.loading import LARGEST_MESSAGE
from onnx_conformance.debug.network import Network
from onnx_conformance.debug.parts import type_like
from onnx_conformance.debug.values import Values
from onnx_conformance.debug.weights import is_external, place_of_data, take_in
from onnx_conformance.debug.workshop import Workshop
from onnx_conformance.ir.protos import make_type, read_type
from onnx_conformance.ir.values import Value
from onnx_conformance.judging.trials import Label, Trial


@dataclass
class _WithItsFiles(Trial):
    network: Network | None = None

    def serialized(self) -> tuple[bytes, dict[str, bytes]]:
        assert self.network is not None
        folder, tensors = self.network.weights.folder, self.model.graph.initializer
        names = {place_of_data(it, folder)[0] for it in tensors if is_external(it)}
        return self.model.SerializeToString(), {it: (folder / it).read_bytes() for it in names}


def run_untouched(
    workshop: Workshop, network: Network, inputs: Mapping[str, Value], rehearsed: Values
) -> Reply:
    """An adapter that takes no files is given external data inside the model."""
    size = sum(map(network.weights.bytes_of, network.weights))
    if size > workshop.limits.request:
        needed = workshop.limits.megabytes_for(size)
        return Reply("not-run", message=f"its weights need --memory {needed} or more")
    model = _with_typed_outputs(network.model, rehearsed)
    label = Label.of_model("model", model, list(inputs.values()))
    if not any(map(is_external, model.graph.initializer)):
        return workshop.ask(Trial(label, model, inputs, None))

    trial = _WithItsFiles(label, model, inputs, None, has_external_data=True, network=network)
    reply = workshop.ask(trial)
    if reply.status != "not-run" or size > LARGEST_MESSAGE * 0.95:
        return reply
    model = ModelProto.FromString(model.SerializeToString())
    for tensor in filter(is_external, model.graph.initializer):
        take_in(tensor, network.weights.folder)
    return workshop.ask(Trial(label, model, inputs, None))


def _with_typed_outputs(model: ModelProto, rehearsed: Values) -> ModelProto:
    """Runtimes take an output with no type, but the protocol names each output's."""
    untyped = []
    for position, output in enumerate(model.graph.output):
        try:
            read_type(output.type)
        except (ValueError, KeyError):
            untyped.append(position)
    if untyped:
        model = ModelProto.FromString(model.SerializeToString())
    for output in (model.graph.output[it] for it in untyped):
        is_known = output.name in rehearsed
        output.type.CopyFrom(
            type_like(rehearsed[output.name]) if is_known else make_type("float32")
        )
    return model
