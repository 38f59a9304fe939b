"""onnxruntime with the faults that a plant cannot be, chosen by the option `fault`."""

from dataclasses import replace
from typing import ClassVar

import onnx

from benchmarks.debugging.planted import Plant
from onnx_conformance.backends.adapters.onnxruntime import OnnxRuntime


class Spoiled(OnnxRuntime):
    options: ClassVar = {**OnnxRuntime.options, "fault": ""}

    def __init__(self, options):
        super().__init__(options)
        self._fault = globals()[options["fault"]]
        self._is_optimizing = options.get("optimization") != "none"

    def load(self, request):
        model = onnx.load_model_from_string(request.model)
        if self._is_optimizing:
            self._fault(model)
        return super().load(replace(request, model=model.SerializeToString()))


def _pairs(model, first, second):
    nodes = model.graph.node
    for one in (it for it in nodes if it.op_type == first):
        yield from ((one, it) for it in nodes if it.op_type == second and one.output[0] in it.input)


def fusion(model):
    Plant("scale", "Add", after="MatMul").apply_to(model)


def fusion_that_ignores_outputs(model):
    for first, _ in list(_pairs(model, "Tanh", "Neg")):
        Plant("scale", "Tanh", name=first.name).apply_to(model)


def fusion_that_ignores_readers(model):
    outputs = {it.name for it in model.graph.output}
    for first, second in list(_pairs(model, "Tanh", "Neg")):
        if first.output[0] not in outputs:
            Plant("scale", "Neg", name=second.name).apply_to(model)


def siblings(model):
    cosines = {it.input[0] for it in model.graph.node if it.op_type == "Cos"}
    for node in [it for it in model.graph.node if it.op_type == "Sin" and it.input[0] in cosines]:
        Plant("scale", "Sin", name=node.name).apply_to(model)


def long_fusion(model):
    outputs = {it.name for it in model.graph.output}
    chain = [it for it in model.graph.node if it.op_type == "Neg"]
    if len(chain) == 15 and outputs.isdisjoint(it.output[0] for it in chain[:-1]):
        Plant("scale", "Neg", name=chain[-1].name).apply_to(model)


def shape(model):
    for node in (it for it in model.graph.node if it.op_type == "Transpose"):
        node.op_type = "Identity"
        del node.attribute[:]


def not_in_subgraphs(model):
    for node in (it for it in model.graph.node if it.op_type == "Tanh"):
        node.op_type = "Sigmoid"


def only_when_cut_out(model):
    is_cut_out = len(model.graph.output) > 1 or len(model.graph.node) == 1
    if is_cut_out and any(it.op_type == "Tanh" for it in model.graph.node):
        raise RuntimeError("not like this")


def one_permutation(model):
    for node in (it for it in model.graph.node if it.op_type == "Transpose" and it.attribute):
        if node.attribute[0].ints == [0, 2, 1, 3]:
            node.attribute[0].ints[:] = range(4)


def inner_outputs(model):
    """As OpenCV, which fuses a bias into a MatMul whose result is an output."""
    outputs = {it.name for it in model.graph.output}
    for first, second in list(_pairs(model, "MatMul", "Add")):
        if first.output[0] in outputs:
            model.graph.node.append(first)
            model.graph.node[-1].name += " again"
            model.graph.node[-1].output[0] += " again"
            second.input[0] += " again"
            Plant("scale", "MatMul", name=first.name).apply_to(model)


def external_bias(model):
    external = {it.name for it in model.graph.initializer if it.external_data}
    for node in [it for it in model.graph.node if it.op_type == "Add" and it.input[1] in external]:
        Plant("scale", "Add", name=node.name).apply_to(model)


def far_apart(model):
    if {"Exp", "Tanh"} <= {it.op_type for it in model.graph.node}:
        raise RuntimeError("not both")
