"""The rule of the `quick` profile, and the benchmark that scores it."""

import sys

import pytest

from benchmarks import quick as benchmark
from onnx_conformance.cases.quick import quick_cases
from onnx_conformance.cases.selection import Selection


def test_each_common_type_is_tried_on_a_tensor_that_has_values():
    cases = Selection(("Abs/13",), profile="quick").cases()
    filled = {it.types["T"] for it in cases if it.graph().operands[0].value.size}
    assert filled >= {"float32", "float16", "float64", "int64", "int32", "int8", "uint8"}


def test_quick_has_an_empty_tensor_and_a_loop():
    cases = list(Selection(("Flatten/13",), profile="quick").cases())
    assert any(it.params["shape"] == "empty" for it in cases)
    assert any(it.params.get("within") == "Loop" for it in cases)


def test_no_case_is_chosen_twice_when_there_are_few():
    selection = Selection(("Abs/13",))
    (op,) = selection.op_versions()
    few = selection.cases_of(op)[:5]
    assert sorted(it.id for it in quick_cases(op, few)) == sorted(it.id for it in few)


@pytest.mark.parametrize("is_in_quick", [True, False])
def test_the_benchmark_counts_a_fault_only_if_quick_has_it(is_in_quick, monkeypatch, capsys):
    quick = {it.id for it in Selection(ops=("Not",), profile="quick").cases()}
    faulty = next(
        it.id for it in Selection(ops=("Not",)).cases() if (it.id in quick) == is_in_quick
    )
    result_of = benchmark.Examiner.result_of

    def planted(examiner, trial):
        result = result_of(examiner, trial)
        result.verdict = "wrong" if result.id == faulty else result.verdict
        return result

    monkeypatch.setattr(benchmark.Examiner, "result_of", planted)
    monkeypatch.setattr(sys, "argv", ["quick", "--op=Not"])
    assert benchmark.main() == (0 if is_in_quick else 1)
    assert f"{int(is_in_quick)} of 1 operators\n" in capsys.readouterr().out


def test_quick_has_a_16_bit_constant_that_is_stored_as_bit_patterns():
    cases = Selection(("Relu/14",), profile="quick").cases()
    forms = {(it.types["T"], it.form.operands, it.form.encoding) for it in cases}
    assert ("float16", "constant", "typed") in forms
