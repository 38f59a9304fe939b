"""Takes nodes out of a failing graph for as long as it fails alike."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np
from onnx import FunctionProto, GraphProto, NodeProto, helper

from onnx_conformance.experiments.specimen import Specimen, place_of, symbols_for
from onnx_conformance.graphs.edits import copied, names_in, names_read, renamed, set_attribute
from onnx_conformance.graphs.graph import Graph, Operand, opsets_of, subgraphs_of
from onnx_conformance.ir.protos import make_tensor, make_type
from onnx_conformance.ir.values import Value, type_of
from onnx_conformance.reference.bounds.answers import value_of
from onnx_conformance.reference.engine.functions import Functions, body_for
from onnx_conformance.reference.engine.interpreter import run_graph
from onnx_conformance.reference.engine.tracing import Call, calls_in
from onnx_conformance.reference.engine.validity import Invalid, Unspecified, noting_gaps

_ITERATIONS_TRIED = 3
_NEGATABLE = ("float32", "float64", "float16", "int64", "int32")
# The doc string of a node that has taken another's place and changed nothing.
ANY_NODE = "any node"


def smaller_graphs(specimen: Specimen) -> Iterator[Specimen]:
    """The boldest first."""
    if len(specimen.all_nodes) > 1:
        moves: tuple[Callable[[Specimen], Iterator[Specimen]], ...]
        moves = (_each_node_alone, _fewer_outputs, _fewer_nodes, _bypassed, _inlined, _hollowed)
        moves += (_with_any_neighbour,)
        yield from (it.tidied() for move in moves for it in move(specimen))


def _each_node_alone(specimen: Specimen) -> Iterator[Specimen]:
    """With the values that it has in the graph, wherever it stands there."""
    traces = [specimen.trace, *map(calls_in, specimen.graphs()[1:])]
    tries: Counter[tuple[str, ...]] = Counter()
    for calls in zip(*traces, strict=False):
        node = calls[0].node
        tries[place_of(node)] += 1
        is_whole = len(specimen.nodes) == 1 and not calls[0].is_nested
        if tries[place_of(node)] > _ITERATIONS_TRIED or is_whole:
            continue
        if all(place_of(it.node) == place_of(node) for it in calls):
            alone = specimen.but(nodes=copied([node]), outputs=list(calls[0].made))
            yield (lifted := _supplied(alone, specimen, [it.read for it in calls]))
            if calls[0].is_nested and not specimen.further_runs:  # where constants are not folded
                fed = {n: replace(it, is_parameter=False) for n, it in lifted.operands.items()}
                yield lifted.but(operands=fed)


def _supplied(part: Specimen, whole: Specimen, runs: Sequence[Mapping[str, Value]]) -> Specimen:
    """Each value that the part no longer makes becomes an operand, and constant if it was."""
    made = {name for node in part.nodes for name in node.output}
    operands, further = dict(part.operands), [dict(it) for it in part.further_runs]
    for name in sorted(names_read(part.nodes) & runs[0].keys() - made):
        value = runs[0][name]
        if name in operands and operands[name].value is value:
            continue
        is_constant = name in whole.constants and isinstance(value, np.ndarray)
        operands[name] = Operand(name, value, is_constant, symbols_for(name, value))
        for fed, run in zip(further, runs[1:], strict=True):
            fed |= {} if is_constant else {name: run[name]}
    return part.but(
        operands={n: it for n, it in operands.items() if n not in made}, further_runs=further
    )


def _fewer_outputs(specimen: Specimen) -> Iterator[Specimen]:
    outputs = list(specimen.outputs)
    choices = [outputs]
    if len(outputs) > 1:
        choices += [[it] for it in outputs]
    if len(outputs) > 2:
        choices += [[it for it in outputs if it != dropped] for dropped in outputs]
    for kept in choices:
        needed = Graph(specimen.nodes, (), dict.fromkeys(kept), {}).needed_nodes()
        if needed and len(needed) < len(specimen.nodes):
            yield specimen.but(nodes=needed, outputs=kept)


def _fewer_nodes(specimen: Specimen) -> Iterator[Specimen]:
    """Half are taken out, then a quarter, and so on down to one."""
    count = len(specimen.nodes)
    runs = [_all_values(it) for it in specimen.graphs()] if count > 1 else []
    length = count // 2
    while length and all(runs):
        for start in reversed(range(0, count, length)):
            yield _without(specimen, range(start, start + length), runs)
        length //= 2


def _all_values(graph: Graph) -> dict[str, Value]:
    names = [name for node in graph.nodes for name in node.output if name]
    exposed = Graph(
        graph.nodes, graph.operands, dict.fromkeys(names), graph.opsets, graph.functions
    )
    try:
        with noting_gaps():
            return dict(zip(names, map(value_of, run_graph(exposed)), strict=True))
    except (Invalid, Unspecified):
        return {}


def _without(
    specimen: Specimen, positions: Collection[int], runs: Sequence[Mapping[str, Value]]
) -> Specimen:
    """What only these nodes read becomes an output."""
    kept = [it for at, it in enumerate(specimen.nodes) if at not in positions]
    removed = [it for at, it in enumerate(specimen.nodes) if at in positions]
    gone = {name for node in removed for name in node.output}
    dangling = names_read(removed) - names_read(kept)
    outputs = [it for it in specimen.outputs if it not in gone]
    outputs += [name for node in kept for name in node.output if name in dangling - {*outputs}]
    return _supplied(specimen.but(nodes=kept, outputs=outputs), specimen, runs)


def _bypassed(specimen: Specimen) -> Iterator[Specimen]:
    """A node's readers take one of its inputs instead."""
    for call in (it for it in specimen.calls if not it.is_nested and len(it.made) == 1):
        ((output, result),) = call.made.items()
        others = [it for it in specimen.nodes if place_of(it) != place_of(call.node)]
        for name, value in call.read.items() if others else ():
            if type_of(value) == type_of(result) and name not in specimen.operands:
                outputs = dict.fromkeys(name if it == output else it for it in specimen.outputs)
                yield specimen.but(nodes=renamed(others, {output: name}), outputs=list(outputs))


def _with_any_neighbour(specimen: Specimen) -> Iterator[Specimen]:
    """A first or last node gives way to a Neg. If that fails too, it only had to be there."""
    read = names_read(specimen.nodes)
    telling = [it for it in specimen.nodes if it.doc_string != ANY_NODE]
    for call in specimen.calls if len(telling) > 1 and not specimen.further_runs else ():
        if call.is_nested or call.op.name == "Neg" or len(call.made) > 1:
            continue
        ((output, result),) = call.made.items()
        inner = [name for name in call.read if name not in specimen.operands]
        changed = specimen
        if not inner and output in read and type_of(result) in _NEGATABLE:
            source = specimen.fresh("x")
            negated, is_constant = np.asarray(np.negative(result)), output in specimen.constants  # type: ignore[arg-type]
            changed = specimen.with_operand(
                Operand(source, negated, is_constant, symbols_for(source, negated))
            )
        elif len(inner) == 1 and output not in read:
            (source,) = inner
        else:
            continue
        neg = helper.make_node("Neg", [source], [output], doc_string=ANY_NODE)
        yield changed.edited(partial(_overwrite, neg), call)


def _overwrite(new: NodeProto, node: NodeProto) -> None:
    node.CopyFrom(new)


def _inlined(specimen: Specimen) -> Iterator[Specimen]:
    functions = Functions(specimen.functions)
    for position, node in enumerate(specimen.nodes):
        if function := functions.called_by(node):
            body = body_for(node, function)
            names = {name: specimen.fresh(f"{name}_{position}") for name in names_in(body)}
            pairs = chain(
                zip(function.input, node.input, strict=False),
                zip(function.output, node.output, strict=False),
            )
            body = renamed(body, names | {own: name for own, name in pairs if name})
            yield specimen.but(
                nodes=[*specimen.nodes[:position], *body, *specimen.nodes[position + 1 :]],
                opsets=opsets_of(function.opset_import) | dict(specimen.opsets),
            )


def _hollowed(specimen: Specimen) -> Iterator[Specimen]:
    """Inside a subgraph or a function, a node gives way to one that does nothing."""
    for call in specimen.calls[::-1]:
        if call.op.name == "If":
            yield from (specimen.edited(partial(_with_one_branch, it), call) for it in (0, 1))
        if not call.is_nested or call.op.name in ("Identity", "Constant"):
            continue
        passed = [(name, call.read[name]) for name in call.node.input[:1] if name]
        for name, value in passed:
            nodes = [helper.make_node("Identity", [name], [it]) for it in call.made]
            yield _with_stand_ins(specimen, call, nodes, value)
        last = next(it for it in specimen.trace[::-1] if place_of(it.node) == place_of(call.node))
        tensors = {name: it for name, it in last.made.items() if isinstance(it, np.ndarray)}
        if len(tensors) == len(call.made):
            nodes = [
                helper.make_node("Constant", [], [name], value=make_tensor(it))
                for name, it in tensors.items()
            ]
            yield _with_stand_ins(specimen, call, nodes, None)


def _with_one_branch(position: int, node: NodeProto) -> None:
    kept, other = node.attribute[position], node.attribute[1 - position]
    twin = helper.make_attribute(other.name, kept.g)
    set_attribute(node, other.name, twin)


def _with_stand_ins(
    specimen: Specimen, call: Call, stand_ins: Sequence[NodeProto], result: Value | None
) -> Specimen:
    """`result` is what they give, if that has another type or rank."""
    edited = specimen.edited(lambda node: None)
    # The innermost first, as rewriting a body copies those inside it.
    subgraphs = [graph for node in edited.all_nodes[::-1] for graph in subgraphs_of(node)]
    bodies: list[GraphProto | FunctionProto] = [*subgraphs, *edited.functions]
    for body in bodies:
        is_it = [place_of(it) == place_of(call.node) for it in body.node]
        if not any(is_it):
            continue
        at = is_it.index(True)
        nodes = [*body.node[:at], *stand_ins, *body.node[at + 1 :]]
        declarations = body.output if isinstance(body, GraphProto) else ()
        outputs = (
            body.output if isinstance(body, FunctionProto) else [it.name for it in declarations]
        )
        nodes = copied(Graph(nodes, (), dict.fromkeys(outputs), {}).needed_nodes())
        del body.node[:]
        body.node.extend(nodes)
        for declared in (it for it in declarations if it.name in call.made):
            if result is not None:
                dims = [None] * result.ndim if isinstance(result, np.ndarray) else None
                declared.type.CopyFrom(make_type(type_of(result), dims))
    return edited.but()
