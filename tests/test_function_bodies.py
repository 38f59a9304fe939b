"""Where a schema has a function body, that body and the reference must agree."""

import onnx
import pytest
from onnx import inliner

from onnx_conformance.cases.selection import Selection, is_claimed
from onnx_conformance.ir import schemas
from onnx_conformance.ir.protos import make_attribute, make_type
from onnx_conformance.ir.values import to_plain, type_of
from onnx_conformance.judging.compare import Grade, compare
from onnx_conformance.reference.bounds.answers import value_of
from support import exceptions
from support.nodes import run_nodes


def has_body(op):
    return op.schema.has_function or op.schema.has_context_dependent_function


WITH_BODIES = [
    op for op in schemas.all_versions() if has_body(op) and is_claimed(op) and not op.deprecated
]


def body_of(op, node, values):
    schema = op.schema
    if schema.has_function:
        data = schema.get_function_with_opset_version(min(schema.function_opset_versions))
    else:
        types = [
            make_type(type_of(values[name]), getattr(values[name], "shape", None))
            if name
            else onnx.TypeProto()
            for name in node.input
        ]
        data = schema.get_context_dependent_function_with_opset_version(
            min(schema.context_dependent_function_opset_versions),
            node.SerializeToString(),
            [it.SerializeToString() for it in types],
        )
    return onnx.FunctionProto.FromString(data)


def run_body(op, graph, values):
    (node,) = graph.nodes
    body = body_of(op, node, values)
    assert body.node, "onnx builds no body for this case"
    call = onnx.NodeProto.FromString(node.SerializeToString())
    for name in op.defaults.keys() - {attribute.name for attribute in call.attribute}:
        call.attribute.append(make_attribute(name, op.attributes[name], op.defaults[name]))
    call.domain = body.domain = "body"
    del call.input[len(body.input) :], call.output[len(body.output) :]
    # A body in another domain may not say which default opset it is written in.
    opsets = {"": onnx.defs.onnx_opset_version(), op.domain: graph.opsets[op.domain]}
    opsets |= {it.domain: it.version for it in body.opset_import}
    model = onnx.ModelProto(
        graph=onnx.GraphProto(
            node=[call],
            input=[onnx.ValueInfoProto(name=name) for name in values],
            output=[onnx.ValueInfoProto(name=name) for name in graph.outputs],
        ),
        functions=[body],
        opset_import=[onnx.helper.make_opsetid(*it) for it in {**opsets, "body": 1}.items()],
    )
    nodes = inliner.inline_local_functions(model).graph.node
    assert all(inlined.domain != "body" for inlined in nodes)
    return run_nodes(nodes, values, list(graph.outputs), opsets)


def disagreement(case):
    """A body rounds after every node, so it may be imprecise. It may not be wrong."""
    graph = case.graph()
    values = {operand.name: operand.value for operand in graph.operands}
    names = list(graph.outputs)
    expected = run_nodes(graph.nodes, values, names, graph.opsets)
    try:
        actual = [to_plain(value_of(it)) for it in run_body(case.op, graph, values)]
    except Exception as error:
        return f"the body fails: {error!r}"
    mismatch = compare(names, expected, actual)
    return mismatch.detail if mismatch and mismatch.grade == Grade.WRONG else None


def plainest_cases(op):
    """Each valid recipe once. The planner lists its plainest type and form first."""
    plainest = {}
    for case in Selection(has_variations=False).cases_of(op):
        if case.kind == "valid":
            plainest.setdefault(case.template, case)
    return plainest.values()


@pytest.mark.parametrize("name", sorted({op.name for op in WITH_BODIES}))
@pytest.mark.slow
def test_the_reference_agrees_with_the_function_body(name):
    unexcused, excused, agreed = {}, set(), 0
    for case in (it for op in WITH_BODIES if op.name == name for it in plainest_cases(op)):
        if (found := disagreement(case)) is None:
            agreed += 1
        elif entries := exceptions.covering(exceptions.FUNCTION_BODY, case):
            excused |= entries
        else:
            unexcused[case.id] = found
    listed = "\n".join(f"{case_id}\n    {found}" for case_id, found in unexcused.items())
    assert not unexcused, f"{len(unexcused)} disagree and {agreed} agree:\n{listed}"
    assert agreed
    assert excused == {str(query) for query in exceptions.FUNCTION_BODY if query.op == name}
