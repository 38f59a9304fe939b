"""What must hold for every operator. Select one with `-k "[Reshape]"`."""

import onnx
import pytest

from onnx_conformance.cases import coverage
from onnx_conformance.cases.preparing import RELEASED_UNSCORED, prepare
from onnx_conformance.cases.selection import Selection, find_case, is_claimed
from onnx_conformance.cli import _status
from onnx_conformance.generators.recipes.registry import generators_for
from onnx_conformance.ids import Query
from onnx_conformance.ir import schemas
from onnx_conformance.ir.values import to_plain, type_of
from onnx_conformance.judging.compare import compare
from onnx_conformance.reference.bounds.answers import value_of
from onnx_conformance.reference.engine.interpreter import run_model
from onnx_conformance.reference.engine.registry import implementations
from onnx_conformance.variations.sifting.measures import tensors_in
from onnx_conformance.variations.sifting.small_errors import SMALL_ERRORS, catches
from onnx_conformance.variations.varied import Varied
from support import exceptions
from support.cases import sampled

CLAIMED = [name for name, history in schemas.operators().items() if any(map(is_claimed, history))]
# Released as unspecified, for their values or their recipe's other types. They have answers.
MARKED_TOO_WIDELY = [
    Query.parse("ConvTranspose/11/special_shapes:shape=same_stride_past_kernel"),
    Query.parse("ConvTranspose/22/special_shapes:shape=same_stride_past_kernel"),
    Query.parse("Cast/9/numbers:values=beyond,T1=int64,T2=int32"),
    Query.parse("DequantizeLinear/19/per_axis:shape=rank1,T1=int32"),
    Query.parse("Normalizer:norm=L2,data=beyond_int32,T=float32"),
]
# Their operations, each rounded to the type, can be further off than the small error.
BOUND_HIDES = {"float16": {"RoiAlign"}, "bfloat16": {"LpPool", "RoiAlign"}}


def plain_values(answers):
    return [to_plain(value_of(answer)) for answer in answers]


def output_names(model):
    return [output.name for output in model.graph.output]


def checker_complaint(model):
    try:
        onnx.checker.check_model(model, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        return str(error)
    return None


def check_valid(case, trial, excused):
    if complaint := checker_complaint(trial.model):
        entries = exceptions.covering(exceptions.CHECKER, case)
        assert entries, complaint
        excused.update(entries)
    # A rule that judges an answer must accept the reference's own.
    assert compare(output_names(trial.model), trial.expected, plain_values(trial.expected)) is None


def check_rebuilt(case):
    """The id alone rebuilds the model, and the model as written gives the expected answer."""
    params = Query.parse(case.id).params
    assert len({key.lower() for key in params}) == len(params), case.id
    trial, again = prepare(case), prepare(find_case(case.id))
    assert again.model == trial.model, case.id
    if case.kind == "valid":
        actual = plain_values(run_model(again.model, again.inputs))
        assert not compare(output_names(trial.model), trial.expected, actual), case.id


@pytest.mark.parametrize("name", CLAIMED)
def test_standard_cases_are_sound_and_cover_the_schema(name):
    selection = Selection(ops=(name,))
    cases_by_op = [(op, selection.cases_of(op)) for op in schemas.versions_of(name)]
    excused, met, registered = set(), set(), set()
    for op, cases in cases_by_op:
        for case in sampled(cases):
            try:
                trial = prepare(case)
                # `prepare` refuses every other disagreement of a recipe's kind with the ruling.
                assert trial.label.kind == case.kind
                is_listed = any(it.matches(case.id) for it in MARKED_TOO_WIDELY if it.op == name)
                assert (trial.label.reason == RELEASED_UNSCORED) == is_listed
                assert bool(trial.label.reason) == (case.kind != "valid")
                if case.kind == "valid":
                    check_valid(case, trial, excused)
            except BaseException as error:
                error.add_note(case.id)
                raise
        written = [it for it in cases if not isinstance(it, Varied)]
        met |= {case.generator for case in written}
        registered |= {it.name for it in generators_for(op) if it.planning != "retired"}
        for last in {case.generator: case for case in written}.values():
            check_rebuilt(last)

    assert met == registered
    tallies = coverage.measure(cases_by_op)
    assert [item for tally in tallies.values() for item in tally.missing] == []
    assert excused == {str(query) for query in exceptions.CHECKER if query.op == name}


@pytest.mark.parametrize("type_name", SMALL_ERRORS)
@pytest.mark.slow
def test_a_small_error_in_16_bits_is_caught(type_name):
    def is_caught(op):
        """None if no result has this type."""
        caught = None
        for case in Selection().cases_of(op):
            if case.kind == "valid" and type_name in case.types.values():
                answers = prepare(case).expected
                if catches(answers, type_name):
                    return True
                if any(type_of(it) == type_name for it in tensors_in(answers)):
                    caught = False
        return caught

    newest = (schemas.versions_of(name)[-1] for name in CLAIMED)
    having = (op for op in newest if any(type_name in it for it in op.type_params.values()))
    assert {op.name for op in having if is_caught(op) is False} == BOUND_HIDES[type_name]


def test_every_schema_is_claimed():
    assert coverage.unclaimed_versions() == []


def test_a_newer_onnx_is_a_line_in_coverage_and_the_report(monkeypatch, capsys, tmp_path):
    monkeypatch.delitem(implementations(), ("Size", 25))
    assert _status(["coverage", "--op=Size"]) == 0
    assert "not covered: Size/25" in capsys.readouterr().out
    assert _status(["run", "Size/24", "--profile=smoke", f"--out={tmp_path}"]) == 0
    assert "Size/25" in (tmp_path / "index.html").read_text()
