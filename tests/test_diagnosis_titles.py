"""What a title says, and leaves out, of a fault that is planted in the reference."""

import numpy as np
import pytest
from onnx import parser

from benchmarks.diagnosis import ADAPTER
from onnx_conformance.backends.catalog import find_backend
from onnx_conformance.cases.preparing import prepare
from onnx_conformance.cases.selection import Selection
from onnx_conformance.experiments.diagnosis import diagnose
from onnx_conformance.judging.examiner import Examiner
from onnx_conformance.judging.trials import Trial
from onnx_conformance.results.causes import Cause, Term
from onnx_conformance.results.titles import title_of


def first_diagnosis(backend, trials):
    with Examiner(backend, debugging="here") as examiner:
        results = ((it, examiner.result_of(it)) for it in trials if it.label.kind == "valid")
        failure = next(it for it in results if it[1].verdict in ("wrong", "error"))
        return diagnose(examiner, *failure, 60)


def of_mutant(mutant):
    op_version = "/".join(mutant.split("/")[:2])
    trials = map(prepare, Selection((op_version,)).cases())
    return first_diagnosis(find_backend(ADAPTER, [f"mutant={mutant}"]), trials)


@pytest.mark.parametrize(
    ("mutant", "named"),
    [
        # What only lets the fault show is left out.
        ("SpaceToDepth/28/ignore_attribute.mode", {"mode = CRD"}),
        ("Elu/6/narrow.float64_in_float32", {"float64"}),
        ("BitShift/28/narrow.int64_in_int32", {"int64", "beyond"}),
        ("Equal/13/nan", {"NaN in"}),
        ("ArgMax/13/tail.output", {"as large as"}),
        ("Max/12/narrow.int64_in_float64:encoding=typed", {"int64", "beyond", "without raw_data"}),
        # These traits need a change of their own.
        ("Sub/7/neighbour_version.6", {"broadcast"}),
        ("Identity/19/empty:V=seq.float64", {"seq(float64)", "an empty tensor in input"}),
        ("Resize/19/ignore_input.sizes", {"sizes given"}),
        ("Cast/1/narrow.int64_in_int32:T2=int64", {"int64 output", "beyond"}),
        ("DequantizeLinear/13/ignore_input.x_zero_point:T=uint8", {"uint8", "x_zero_point given"}),
    ],
)
def test_the_planted_condition_is_named_and_no_other(mutant, named):
    words = [it.words for it in of_mutant(mutant).cause.terms]
    assert len(words) == len(named), words
    assert all(any(part in it for it in words) for part in named), words


def test_a_cleared_trait_leaves_its_id_behind():
    cause = of_mutant("SpaceToDepth/28/ignore_attribute.mode").cause
    assert cause.former_ids and cause.id not in cause.former_ids


def test_a_vector_of_strings_can_lose_its_axis():
    text = """<ir_version: 9, opset_import: ["": 20]>
        g (string[17] x, string[17] y) => (string[17] z) { z = StringConcat(x, y) }"""
    words = np.array([f"w{it}" for it in range(17)], object)
    trial = Trial.of_model("words", parser.parse_model(text), {"x": words, "y": words})
    backend = find_backend(ADAPTER, ["mutant=StringConcat/20/size.one_past_vectors"])
    assert "as large as [17]" in first_diagnosis(backend, [trial]).title


def test_a_rewrite_that_takes_two_nodes_for_equal_says_so():
    trials = map(prepare, Selection.parse(["QuantizePair/13/graph:second=finer"]).cases())
    found = first_diagnosis(find_backend("onnxruntime"), trials)
    assert "other parameters in the second QuantizeLinear" in found.title


def test_a_title_has_one_word_for_many_kinds_of_float8():
    causes = [
        Cause(("Abs",), "Abs", (Term("Abs", "type", "", name, "{value}"),), "wrong", "value")
        for name in ("float8e4m3fn", "float8e5m2", "float8e5m2fnuz", "bfloat16")
    ]
    assert title_of(causes) == "Abs: bfloat16 or float8 gives wrong values"
