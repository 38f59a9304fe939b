"""Cuts some nodes out of a network, as a model of their own."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
from onnx import FunctionProto, GraphProto, ModelProto, NodeProto, TypeProto, helper

from onnx_conformance.debug.network import Network
from onnx_conformance.graphs.edits import copied, renamed
from onnx_conformance.ir.protos import Dims, make_type, write_tensor
from onnx_conformance.ir.values import Value, type_of
from onnx_conformance.judging.trials import Label, Trial

# Before IR version 4, every initializer must also be a graph input.
_LEAST_IR = 4
_LARGEST_INITIALIZER = 2**30  # bytes; a model holds under 2 GB
_OWN = "onnx_conformance"  # starts the names that a part adds


class Manner(Enum):
    # Open dimensions stay open, and what is computed is fed.
    FAITHFUL = auto()
    # So too, and inside a subgraph or function if the nodes came from one.
    NESTED = auto()
    # Sizes are static, and what a backend could fold is constant. More backends can run that.
    FOLDED = auto()


@dataclass(frozen=True)
class Part:
    nodes: Sequence[int]  # positions in the network, rising
    outputs: Sequence[str]

    @classmethod
    def exposed(cls, network: Network, nodes: Iterable[int]) -> Part:
        """With every value as an output, so that nothing can be fused."""
        ordered = sorted(nodes)
        return cls(ordered, [name for at in ordered for name in network.makes[at]])

    @classmethod
    def hidden(cls, network: Network, nodes: Iterable[int]) -> Part:
        """With as few outputs as the model leaves it.

        A value that has two readers in the model never seems to have one, or a fusion could take
        place here that cannot there.
        """
        inside = set(nodes)

        def is_output(name: str) -> bool:
            readers = network.readers[name]
            count = sum(it in inside for it in readers)
            return name in network.outputs or count < min(max(len(readers), 1), 2)

        whole = cls.exposed(network, inside)
        return cls(whole.nodes, list(filter(is_output, whole.outputs)))

    @classmethod
    def bare(cls, network: Network, nodes: Iterable[int]) -> Part:
        """Its outputs are only what none of its nodes reads."""
        whole = cls.exposed(network, nodes)
        read = {name for at in whole.nodes for name in network.reads[at]}
        return cls(whole.nodes, [it for it in whole.outputs if it not in read])

    def reads(self, network: Network) -> list[str]:
        """From outside."""
        made = {name for at in self.nodes for name in network.makes[at]}
        read = (name for at in self.nodes for name in network.reads[at])
        return [name for name in dict.fromkeys(read) if name not in made]


def trial_of(
    network: Network,
    part: Part,
    values: Mapping[str, Value],
    output_types: Mapping[str, TypeProto],
    manner: Manner,
    faulty: Collection[int] = (),
) -> Trial:
    """With no answers. A constant is written as the model writes it, unless its node is faulty."""
    model = ModelProto(ir_version=max(network.model.ir_version, _LEAST_IR))
    graph = model.graph
    graph.name = "part"
    constant_nodes, feeds = [], {}
    for name in part.reads(network):
        maker = network.maker.get(name, -1)
        if maker in network.constant_nodes and maker not in faulty:
            constant_nodes.append(network.nodes[maker])
        elif name in network.weights and network.weights.bytes_of(name) <= _LARGEST_INITIALIZER:
            graph.initializer.append(network.weights.stored(name))
            graph.initializer[-1].name = name
        elif _is_written_in(network, name, value := values[name], manner):
            write_tensor(graph.initializer.add(name=name), np.asarray(value))
        else:
            feeds[name] = value

    nodes = [*constant_nodes, *(network.nodes[at] for at in part.nodes)]
    model.functions.extend(_called_by(network, nodes))
    model.opset_import.extend(helper.make_opsetid(*it) for it in network.opsets.items())
    for name in part.outputs:
        graph.output.add(name=name, type=output_types[name])
    if manner is Manner.FAITHFUL:
        _declare(graph, network, part)
    if manner is Manner.NESTED and network.function:
        nodes = _in_a_function(model, network, nodes, [*feeds])
    elif manner is Manner.NESTED:
        feeds[f"{_OWN}_condition"] = np.array(True)
        nodes = _in_a_branch(graph, nodes)
    graph.node.extend(nodes)

    sizes: dict[str, int] = {}
    for name, value in feeds.items():
        dims = _dims(network, name, value, sizes, is_static=manner is Manner.FOLDED)
        graph.input.add(name=name, type=make_type(type_of(value), dims))
    label = Label.of_model(network.site(part.nodes[-1]).name, model, list(feeds.values()))
    return Trial(label, model, feeds, None)


def type_like(value: Value) -> TypeProto:
    """With its rank, which onnx's checker wants, and no sizes, which may be what is wrong."""
    return make_type(type_of(value), [None] * value.ndim if isinstance(value, np.ndarray) else None)


def _declare(graph: GraphProto, network: Network, part: Part) -> None:
    outputs = {it.name: it for it in graph.output}
    made = (name for at in part.nodes for name in network.makes[at])
    for declared in (network.value_info[it] for it in made if it in network.value_info):
        tensor = declared.type.tensor_type
        if declared.name not in outputs:
            graph.value_info.append(declared)
        elif tensor.elem_type and tensor.HasField("shape"):
            outputs[declared.name].type.CopyFrom(declared.type)


def _is_written_in(network: Network, name: str, value: Value, manner: Manner) -> bool:
    if not isinstance(value, np.ndarray) or value.nbytes > _LARGEST_INITIALIZER:
        return False
    is_folded = manner is Manner.FOLDED and name in network.foldable
    return is_folded or network.maker.get(name) in network.constant_nodes


def _dims(
    network: Network, name: str, value: Value, sizes: dict[str, int], *, is_static: bool
) -> Dims | None:
    """`sizes` holds what each symbol has stood for."""
    if not isinstance(value, np.ndarray):
        return None
    declared = network.declared[name].dims if name in network.declared else value.shape
    if is_static or (declared is None and _has_static_inputs(network.model.graph)):
        return value.shape
    if declared is None or len(declared) != value.ndim:
        return [None] * value.ndim
    return [
        dim if (sizes.setdefault(dim, size) if isinstance(dim, str) else dim) == size else None
        for dim, size in zip(declared, value.shape, strict=True)
    ]


def _has_static_inputs(graph: GraphProto) -> bool:
    return all(dim.dim_value > 0 for it in graph.input for dim in it.type.tensor_type.shape.dim)


def _called_by(network: Network, nodes: Sequence[NodeProto]) -> list[FunctionProto]:
    if not network.model.functions:
        return []
    called = {(it.domain, it.op_type, it.overload) for it in network.nodes_under(nodes)}
    return [it for it in network.model.functions if (it.domain, it.name, it.overload) in called]


def _in_a_function(
    model: ModelProto, network: Network, nodes: Sequence[NodeProto], fed: Sequence[str]
) -> list[NodeProto]:
    original = network.function
    assert original is not None
    inputs = [*fed, *(it.name for it in model.graph.initializer)]
    outputs = [it.name for it in model.graph.output]
    function = model.functions.add(name=original.name, domain=original.domain)
    function.input.extend(inputs)
    function.output.extend(outputs)
    function.node.extend(nodes)
    function.opset_import.extend(model.opset_import)
    return [helper.make_node(original.name, inputs, outputs, domain=original.domain)]


def _in_a_branch(graph: GraphProto, nodes: Sequence[NodeProto]) -> list[NodeProto]:
    """Both branches are alike. The outputs take new names, so that the nodes keep theirs."""
    then_branch = GraphProto(name="then", node=nodes, output=graph.output)
    other_names = {name: f"{_OWN}_else_{name}" for it in nodes for name in it.output if name}
    else_nodes = copied(renamed(nodes, other_names))
    else_branch = GraphProto(name="else", node=else_nodes, output=graph.output)
    for node in else_branch.node:
        node.ClearField("name")
    for inner, outer in zip(else_branch.output, graph.output, strict=True):
        inner.name, outer.name = other_names[outer.name], f"{_OWN}_{outer.name}"
    outputs = [it.name for it in graph.output]
    branches = {"then_branch": then_branch, "else_branch": else_branch}
    return [helper.make_node("If", [f"{_OWN}_condition"], outputs, **branches)]  # type: ignore[arg-type]
