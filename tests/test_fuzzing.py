"""The reference rules on any node. FUZZ_COUNT and FUZZ_SEED set a longer or another search."""

import os
from collections import Counter

import pytest

from onnx_conformance.cases.selection import Selection
from onnx_conformance.generators.recipes.registry import all_histories
from onnx_conformance.ir.values import to_plain
from onnx_conformance.judging.compare import compare
from onnx_conformance.reference.engine.ruling import ruling_on
from support.fuzzing import fuzzed_graphs

COUNT, SEED = int(os.environ.get("FUZZ_COUNT", 20)), os.environ.get("FUZZ_SEED", "0")


@pytest.mark.slow
@pytest.mark.parametrize("name", all_histories())
def test_it_answers_or_says_why_not(name):
    versions = Selection(ops=(name,)).op_versions()
    for op in versions[-1:] if versions[0].domain == "pattern" else versions:
        for number, graph in enumerate(fuzzed_graphs(op, COUNT, SEED)):
            try:
                ruling = ruling_on(graph)
                if ruling.kind == "valid":
                    results = [to_plain(it) for it in ruling.results]
                    assert compare(list(graph.outputs), ruling.answers, results) is None
                else:
                    assert ruling.reason and ruling.answers is None
            except BaseException as error:
                error.add_note(f"graph {number} of {op}: {graph}")
                raise


def test_the_graphs_reach_every_ruling():
    ops = Selection.parse(["Conv/11", "Gather/13", "Einsum/12", "Slice/13"]).op_versions()
    kinds = Counter(ruling_on(it).kind for op in ops for it in fuzzed_graphs(op, 100))
    assert kinds["valid"] > 80 and kinds["invalid"] > 80 and kinds["unspecified"] > 5
