"""The mutation harness must notice when the cases that kill a mutant are taken away."""

from benchmarks.mutation.excuses import excuse
from benchmarks.mutation.hunt import hunt, moved
from onnx_conformance.cases.selection import find_case
from support.cases import cases_of


def fates(cases):
    return {mutant.name: mutant.fate for mutant in hunt(cases)}


def test_a_fault_survives_without_the_cases_that_kill_it():
    cases = cases_of("Flatten/1")
    assert fates(cases)["Flatten/1/nan"] == "killed"
    without = fates(case for case in cases if not case.generator.endswith(".values"))
    assert without["Flatten/1/nan"] == "survived"
    assert without["Flatten/1/empty"] == "killed"


def test_a_fault_in_one_type_survives_without_that_types_cases():
    def is_empty(case):
        return case.params["shape"] == "empty" or case.params.get("extent") == "0"

    found = fates(
        it for it in cases_of("Flatten/1") if it.params["T"] != "float16" or not is_empty(it)
    )
    assert found["Flatten/1/empty:T=float16"] == "survived"
    assert found["Flatten/1/empty:T=float32"] == "killed"


def test_a_fault_that_changes_nothing_is_dormant():
    assert fates(cases_of("And/7"))["And/7/swap_inputs.A.B"] == "dormant"


def test_an_endless_loop_counts_as_killed(monkeypatch):
    monkeypatch.setattr("benchmarks.mutation.calls.MOST_STEPS", 1000)
    assert fates(cases_of("Loop/1/carried_type"))["Loop/1/ignore_input.M"] == "killed"


def test_a_moved_recipe_is_a_legal_case():
    dynamic = cases_of("Flatten/13/every_axis:dims=symbolic")[0]
    constant = moved(dynamic, ("operands", "constant"))
    assert constant.form.dims == "static"
    assert find_case(constant.id).form.operands == "constant"


def test_an_excuse_covers_only_survivors_and_an_idle_one_is_reported():
    mutants = hunt(cases_of("Relu/6"))
    judged, unused = excuse(mutants, ["Relu/*/nan", "Relu/*/empty"])
    assert {it.fate for it in judged if it.name == "Relu/6/nan"} == {"excused"}
    assert {it.fate for it in judged if it.name == "Relu/6/empty"} == {"killed"}
    assert unused == ["Relu/*/empty"]
