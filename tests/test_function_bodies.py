"""Where a schema has a function body, that body and the reference must agree."""

import pytest

from onnx_conformance.cases.selection import Selection, is_claimed
from onnx_conformance.graphs.bodies import expanded, has_body
from onnx_conformance.ir import schemas
from onnx_conformance.ir.values import to_plain
from onnx_conformance.judging.compare import Grade, compare
from onnx_conformance.reference.bounds.answers import value_of
from support import exceptions
from support.nodes import run_nodes

WITH_BODIES = [
    op for op in schemas.all_versions() if has_body(op) and is_claimed(op) and not op.deprecated
]


def run_body(op, graph, values):
    body = expanded(op, graph)
    assert body is not None, "onnx builds no body for this case"
    assert all(inlined.domain != "body" for inlined in body.nodes)
    return run_nodes(body.nodes, values, list(graph.outputs), body.opsets)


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
