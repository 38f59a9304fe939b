"""What must hold for every pattern. Select one with `-k "[PadIntoPool]"`."""

import numpy as np
import onnx
import pytest

from onnx_conformance import all_versions_for
from onnx_conformance.cases.preparing import prepare
from onnx_conformance.cases.selection import Selection, find_case
from onnx_conformance.errors import UsageError
from onnx_conformance.generators.recipes.registry import all_patterns
from onnx_conformance.ir.values import to_plain
from onnx_conformance.judging.compare import compare
from onnx_conformance.reference.bounds.answers import Bounded, value_of
from onnx_conformance.reference.engine.interpreter import run_model
from onnx_conformance.variations.varied import Varied
from support.cases import sampled
from support.commands import call, results

every_pattern = pytest.mark.parametrize("name", all_patterns())
# The share of an output's typical size that its typical bound may reach.
# A float64 result may have passed through float32.
LOOSEST = {"float64": 1e-4, "float32": 1e-3, "float16": 0.3, "bfloat16": 0.3}
# The bound of a sum grows with its terms, and these have up to a thousand.
LONG_SUMS = {"BlockQuantizedMatMul": 1e-2}


def check_bound_can_fail(answer, name):
    if isinstance(answer, Bounded) and np.any(answer.bound):
        if limit := LOOSEST.get(answer.value.dtype.name):
            size = np.abs(answer.exact[np.isfinite(answer.exact)]).mean()
            assert np.median(answer.bound) <= max(limit, LONG_SUMS.get(name, 0)) * max(size, 1)
        else:
            assert np.median(answer.bound) <= 1


@every_pattern
def test_standard_cases_are_valid_models_with_useful_bounds(name):
    cases = list(Selection(ops=(name,)).cases())
    for case in sampled(cases):
        try:
            trial = prepare(case)
            onnx.checker.check_model(trial.model, full_check=True)
            if not isinstance(case, Varied):
                assert len(trial.model.graph.node) > 1
                for answer in trial.expected:
                    check_bound_can_fail(answer, name)
        except BaseException as error:
            error.add_note(case.id)
            raise
    assert {case.op for case in cases} == set(all_patterns()[name])
    assert {case.params["middle"] for case in cases} == {"private", "output", "shared"}


def test_a_graph_stays_out_of_an_opset_that_has_moved_its_attribute():
    """ReduceMin's `axes` becomes an input in opset 18, within this version's range."""
    query = "QuantizedMovement/13:inner=ReduceMin"
    cases = list(Selection.parse([query], profile="full").cases())
    assert {case.form.opset for case in cases} == {13, 14, 15, 16, 17}
    with pytest.raises(UsageError):
        find_case(cases[0].id.replace("opset=13", "opset=19"))


@every_pattern
def test_an_id_rebuilds_a_model_that_gives_the_expected_answer(name):
    case = Selection().cases_of(all_patterns()[name][-1])[-1]
    trial, again = prepare(case), prepare(find_case(case.id))
    assert again.model == trial.model
    actual = [to_plain(value_of(answer)) for answer in run_model(again.model, again.inputs)]
    assert compare([it.name for it in trial.model.graph.output], trial.expected, actual) is None


def test_a_run_marks_patterns_and_coverage_does_not_know_them(tmp_path):
    call("run", "--op=padintopool", "--profile=smoke", "--backend=reference", "--out", tmp_path)
    assert {(it["domain"], it["verdict"]) for it in results(tmp_path).values()} == {
        ("pattern", "pass")
    }
    assert "Unknown operator" in call("coverage", "--op=PadIntoPool", status=2)
    with pytest.raises(ValueError, match="Unknown operator"):
        all_versions_for("PadIntoPool")
