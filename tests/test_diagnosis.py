"""Finding a failure's cause by experiment, on backends whose faults are known."""

import json

import numpy as np
import onnx
import pytest
from onnx import parser

from onnx_conformance.backends.catalog import find_backend
from onnx_conformance.cases.preparing import prepare
from onnx_conformance.cases.selection import Selection, find_case
from onnx_conformance.errors import UsageError
from onnx_conformance.experiments.bench import symptom_of
from onnx_conformance.experiments.diagnosis import diagnose
from onnx_conformance.experiments.shrinking import smaller_graphs
from onnx_conformance.experiments.specimen import Specimen
from onnx_conformance.experiments.traits import traits_of
from onnx_conformance.judging.examiner import Examiner
from onnx_conformance.judging.trials import Trial
from onnx_conformance.reference.engine.ruling import ruling_on
from onnx_conformance.results.causes import CAUSES_FILE, Cause, Diagnoses, Term
from onnx_conformance.results.result import Result
from onnx_conformance.results.titles import LONGEST_TITLE, title_of
from onnx_conformance.runner.job import digest
from support.commands import call

QUIRKY = "adapter:support.quirky_backend:Quirky"
X = np.array([[0.5, -1.25, 2.0], [3.5, 0.75, -0.25]], np.float32)


def trial_of(text, opset=17, **inputs):
    model = parser.parse_model(f'<ir_version: 8, opset_import: ["": {opset}]> {text}')
    return Trial.of_model("hand-made", model, inputs)


def diagnosed(trial, backend):
    with Examiner(backend, debugging="here") as examiner:
        result = examiner.examine(trial).result
        assert result.verdict != "pass"
        return diagnose(examiner, trial, result, 60)


def quirky(*quirks):
    return find_backend(QUIRKY, [f"quirks={','.join(quirks)}"])


def findings_in(folder):
    return json.loads((folder / "summary.json").read_text())["findings"]


@pytest.fixture(autouse=True)
def _importable(monkeypatch, request):
    monkeypatch.syspath_prepend(request.path.parent)
    monkeypatch.setenv("PYTHONPATH", str(request.path.parent))


def test_the_title_has_the_traits_that_matter_and_no_other():
    text = """g (float16[N, 3] x) => (float16[N, 3] y) {
        a = Neg(x)
        b = Softmax <axis = -2> (a)
        y = Abs(b)
    }"""
    found = diagnosed(trial_of(text, x=X.astype(np.float16)), quirky("negative_axis"))
    assert found.title == "Softmax: negative axis gives wrong values"
    shrunk = parser.parse_model(found.cause.model)
    assert [it.op_type for it in shrunk.graph.node] == ["Softmax"]
    assert shrunk.graph.input[0].type.tensor_type.elem_type == onnx.TensorProto.FLOAT


def test_a_value_is_described_by_what_matters_in_it():
    data = np.arange(40, dtype=np.int64)
    data[31] = 2**63 - 1
    trial = trial_of("g (int64[40] x) => (int64[40] y) { y = Abs(x) }", x=data)
    found = diagnosed(trial, quirky("through_double"))
    assert found.title == "Abs: int64 with a value beyond 2^53 in X gives wrong values"
    assert found.trial.inputs["x"].size == 2


def test_a_fault_that_needs_two_nodes_keeps_just_those():
    text = """g (float[2, 3] x) => (float[2, 3] y) {
        a = Tanh(x)
        b = Add(a, x)
        c = Relu(b)
        y = Neg(c)
    }"""
    found = diagnosed(trial_of(text, x=X), quirky("fusion"))
    assert found.title == "Add -> Relu: gives wrong values with the optimizer on"
    assert found.cause.needs_optimizer


def test_a_node_is_taken_out_of_its_branch_and_function():
    backend = quirky("negative_axis")
    cases = Selection.parse(["Softmax/13/*.subgraph", "Softmax/13/*.function"]).cases()
    with Examiner(backend, debugging="here") as examiner:
        trials = [prepare(case) for case in cases]
        for trial in trials:
            for graph in (trial.model.graph, *trial.model.functions):
                _count_from_the_back(graph)
        trials = [Trial.of_model(it.label.id, it.model, it.inputs) for it in trials]
        failing = [(it, examiner.result_of(it)) for it in trials if it.label.kind == "valid"]
        titles = [diagnose(examiner, *it, 60).title for it in failing if it[1].verdict == "wrong"]
    assert len(titles) > 3
    assert set(titles) == {"Softmax: negative axis gives wrong values"}


def _count_from_the_back(graph):
    for node in graph.node:
        if node.op_type == "Softmax":
            del node.attribute[:]
            node.attribute.append(onnx.helper.make_attribute("axis", -2))
        for attribute in node.attribute:
            _count_from_the_back(attribute.g)


def test_the_opsets_are_named_only_where_others_pass():
    trial = trial_of("g (float[2, 3] x) => (float[2, 3] y) { y = Relu(x) }", x=X)
    found = diagnosed(trial, quirky("new_relu"))
    assert found.title == "Relu at opset 14 and later: gives wrong values"


def test_a_search_that_is_out_of_time_claims_nothing():
    trial = trial_of("g (float[2, 3] x) => (float[2, 3] y) { y = Relu(x) }", x=X)
    with Examiner(quirky("new_relu"), debugging="here") as examiner:
        assert diagnose(examiner, trial, examiner.result_of(trial), -1) is None


@pytest.mark.parametrize(
    ("query", "part"),
    [
        ("CastLike/24/round_modes:T1=float32,round_mode=down,saturate=1", "function body"),
        (
            "AveragePool/10/layouts:T=float32,auto_pad=VALID,ceil_mode=1,strided=1",
            "shape inference",
        ),
        ("NonZero/13/sparse:T=float32,data=scalar", None),
    ],
)
def test_a_backend_that_follows_another_part_of_onnx_is_said_to(query, part):
    with Examiner(find_backend("onnxruntime")) as examiner:
        trials = map(prepare, Selection.parse([query]).cases())
        examined = (examiner.examine(trial) for trial in trials)
        failure = next(it for it in examined if it.result.verdict == "wrong")
        disputed = diagnose(examiner, failure.trial, failure.result, 60).cause.disputed
    assert part in disputed if part else not disputed


def test_two_causes_are_two_findings_whose_ids_last(tmp_path):
    backend = ["--backend", QUIRKY, "--option", "quirks=negative_axis,no_empty_softmax", "-n", 1]
    call("run", "Softmax/13", *backend, "--out", tmp_path / "whole")
    findings = findings_in(tmp_path / "whole")
    assert [(it["verdict"], it["title"]) for it in findings] == [
        ("wrong", "Softmax: negative axis gives wrong values"),
        ("error", "Softmax: empty input raises an error"),
    ]
    assert all(parser.parse_model(it["model"]).graph.node for it in findings)

    chosen = ["--failed-in", tmp_path / "whole", "--finding", findings[1]["id"]]
    call("run", *chosen, "--dtype", "float16", *backend, "--out", tmp_path / "part")
    assert [it["id"] for it in findings_in(tmp_path / "part")] == [findings[1]["id"]]

    call("report", tmp_path / "whole", "--out", tmp_path / "again", env={"PYTHONPATH": ""})
    assert findings_in(tmp_path / "again") == findings


def test_diagnosis_says_what_it_did_not_reach_and_can_be_skipped(tmp_path):
    run = ["run", "Relu/14/typical", "--backend", QUIRKY, "--option", "quirks=new_relu", "-n", 1]
    assert "Diagnosis did not reach" in call(*run, "--diagnose", 1e-6, "--out", tmp_path)
    assert not any(it["diagnosed"] for it in findings_in(tmp_path))
    call(*run, "--diagnose", 0, "--out", tmp_path)
    assert not (tmp_path / CAUSES_FILE).exists()
    assert (tmp_path / "previous-run" / CAUSES_FILE).exists()


def cause_with(*terms, op="Conv"):
    return Cause((op,), op, terms, "wrong", "shape")


def test_a_title_joins_like_causes_and_never_runs_long():
    upper, lower = (
        Term("Conv", "attribute", "auto_pad", f"SAME_{it}") for it in ("UPPER", "LOWER")
    )
    joined = title_of([cause_with(upper), cause_with(lower)])
    assert joined == "Conv: auto_pad = SAME_LOWER or SAME_UPPER gives the wrong shape"
    many = [Term("Conv", "attribute", f"attribute_{it}", "x" * 20) for it in range(9)]
    title = title_of([cause_with(*many)])
    assert len(title) <= LONGEST_TITLE
    assert title.endswith("more gives the wrong shape")


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("{", "Cannot read"),
        ('{"format": 99}', "Upgrade"),
        ('{"format": 1, "seconds": 1, "unreached": 0, "causes": [{"terms": 3}]}', "Cannot read"),
    ],
)
def test_a_damaged_file_of_causes_is_named(tmp_path, text, complaint):
    (tmp_path / CAUSES_FILE).write_text(text)
    with pytest.raises(UsageError, match=complaint):
        Diagnoses.read(tmp_path)


def test_a_product_of_quantized_scalars_is_invalid():
    graph = find_case(next(Selection.parse(["QLinearMatMul/21"]).cases()).id).graph()
    for operand in graph.operands:
        operand.value = operand.value.ravel()[0].reshape(())
    assert ruling_on(graph).kind == "invalid"


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("part", range(4))
def test_every_operator_can_be_taken_apart_and_changed(part):
    selection, changed = Selection(), 0
    for op in list({op.name: op for op in selection.op_versions()}.values())[part::4]:
        cases = (it for it in selection.cases_of(op) if it.kind == "valid")
        small = (it for it in cases if not it.generator.endswith((".sizes", ".threads")))
        case = min(small, key=lambda it: digest(it.id), default=None)
        if case is None:  # a deprecated version
            continue
        specimen = Specimen.of(prepare(case))
        assert specimen.trial is not None, specimen.label.id
        firsts = (next(iter(trait.changes()), None) for trait in traits_of(specimen))
        changes = [*smaller_graphs(specimen), *filter(None, firsts)]
        changed += sum(it.trial is not None for it in changes)
    assert changed > 500


def test_a_neighbour_that_only_has_to_be_there_is_any_node():
    def found_after(first):
        text = f"g (float[2, 3] x) => (float[2, 3] y) {{ a = {first}(x) y = Sign(a) }}"
        return diagnosed(trial_of(text, x=X), quirky("computed_sign"))

    after_sin, after_exp = found_after("Sin"), found_after("Exp")
    assert after_sin.title == "Any node -> Sign: gives wrong values"
    assert after_sin.cause.id == after_exp.cause.id


def test_the_same_operators_in_another_order_are_another_cause():
    forward, backward = (
        Cause(it, " -> ".join(it), (), "wrong", "value")
        for it in (("Add", "Relu"), ("Relu", "Add"))
    )
    assert forward.id != backward.id


def test_a_trait_that_only_lets_an_ignored_input_matter_is_not_named():
    text = "g (float[1, 2, 1] x, int64[1] axes) => (float[2, 1] y) { y = Squeeze(x, axes) }"
    trial = trial_of(text, x=X[:, :1].reshape(1, 2, 1), axes=np.array([0]))
    found = diagnosed(trial, quirky("no_axes"))
    assert found.title == "Squeeze: axes given gives the wrong shape"
    assert found.cause.ignored == "axes"


def test_a_trait_is_cleared_if_other_data_fails_without_it_and_the_former_id_stays():
    text = "g (double[2] x, double[2] slope) => (double[2] y) { y = PRelu(x, slope) }"
    trial = trial_of(text, x=np.array([-1.1875, -2.4375]), slope=np.array([0.1, 0.3]))
    found = diagnosed(trial, quirky("through_float"))
    assert found.title == "PRelu: float64 gives wrong values"
    assert found.cause.loses_digits
    assert found.cause.former_ids == ("ad199226",)  # with negative X


def test_digits_that_only_the_result_needs_are_named_there():
    text = "g (int64[2] a, int64[2] b) => (int64[2] c) { c = Mul(a, b) }"
    trial = trial_of(text, a=np.array([70001, 3]), b=np.array([90001, 5]))
    found = diagnosed(trial, quirky("through_int32"))
    assert found.title == "Mul: int64 with a value beyond 2^31 in C gives wrong values"


def test_an_error_is_the_same_in_whichever_run_it_comes():
    first, later = (
        Result("case", "Abs", 13, 13, "valid", "error", detail=f"{it}ValueError: no elements")
        for it in ("", "in run 3: ")
    )
    assert symptom_of(first) == symptom_of(later) == "ValueError no elements"


def test_a_change_that_leaves_a_loop_endless_is_given_up_early():
    text = """g (int64 m, bool c, float x) => (float y) {
        y = Loop(m, c, x) <body = b (int64 i, bool go, float v) => (bool on, float w) {
            on = Identity(go)
            w = Neg(v)
        }>
    }"""
    specimen = Specimen.of(trial_of(text, m=np.array(3), c=np.array(True), x=X[0, :1].reshape(())))
    assert specimen.trial is not None
    assert specimen.with_tensors(["m"], lambda it: it + 3).trial is not None
    assert specimen.with_tensors(["m"], lambda it: it + 1000).trial is None


def test_a_long_rewrite_keeps_its_whole_chain_and_what_it_gets_wrong():
    chain = ["ReduceMean", "Sub", "Pow", "ReduceMean", "Add", "Sqrt", "Div", "Mul", "Add"]
    terms = (
        Term("", "wiring", "a value", "shared", "one value in two inputs"),
        Term("Add", "origin", "B", "constant", "constant {subject}"),
        Term("Pow", "values", "Y", "other than 2", "Pow's {subject} {value}"),
        Term("", "optimizer", "optimizer", "on", "with the optimizer on"),
    )
    subject = " -> ".join(chain)
    title = title_of([Cause(tuple(dict.fromkeys(chain)), subject, terms, "wrong", "value")])
    assert title == f"{subject}: Pow's Y other than 2 gives wrong values with the optimizer on"


@pytest.fixture
def tutorials_backend(monkeypatch, request):
    monkeypatch.syspath_prepend(request.config.rootpath / "examples" / "tutorial")
    return find_backend("module:my_runtime")


def test_a_zero_that_stands_for_a_size_is_named(tutorials_backend):
    text = "g (float[2, 3] x, int64[2] s) => (float[2, 3] y) { y = Reshape(x, s) }"
    found = diagnosed(trial_of(text, x=X, s=np.array([0, 3])), tutorials_backend)
    assert found.title == "Reshape: zero in shape raises an error"


def test_a_trait_is_not_cleared_by_moving_it_to_another_input(tutorials_backend):
    text = "g (int64[1] a, int64[1] b) => (int64[1] c) { c = Div(a, b) }"
    found = diagnosed(trial_of(text, a=np.array([1]), b=np.array([-4])), tutorials_backend)
    assert found.title == "Div: int64 with negative B gives wrong values"
