"""What `repro` leaves for a maintainer: the report, and a script that stands alone."""

import io
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from markdown_it import MarkdownIt
from onnx import helper, parser

from onnx_conformance.backends.catalog import BUILT_IN, find_backend
from onnx_conformance.backends.questions import Reply
from onnx_conformance.cases.preparing import prepare
from onnx_conformance.cases.quoting import deciding_sentence
from onnx_conformance.cases.reproducer import Reproducer
from onnx_conformance.cases.scripts.literals import Literals, text_of_model
from onnx_conformance.cases.scripts.runtimes import RUNTIMES
from onnx_conformance.cases.scripts.script import Plan
from onnx_conformance.cases.scripts.tools import INFERENCES, REWRITERS
from onnx_conformance.cases.scripts.trying import Ending
from onnx_conformance.cases.selection import Selection
from onnx_conformance.judging.examiner import Examiner
from onnx_conformance.judging.judge import judge
from onnx_conformance.judging.trials import Trial
from onnx_conformance.reference.bounds.answers import Bounded, Either
from onnx_conformance.reports.analysis.findings import find
from onnx_conformance.results.causes import Cause, Term
from onnx_conformance.results.last_good import GoodVersion, last_good
from support import planted_backend
from support.commands import FAULTY, call
from support.made_runs import HOSTILE, failing, grid, make_index, make_run

RIGHT = "The answer is right.\n"
# Runs a script as if the suite were not installed.
_OUTSIDE = """
import runpy, sys
sys.modules["onnx_conformance"] = None
sys.path.insert(0, sys.argv[1])
runpy.run_path(sys.argv[1] + "/repro.py")
"""
_ADAPTER = """
from onnx_conformance.backends.adapter import Adapter

class Mine(Adapter):
    options = {"offset": "what it adds"}
    def __init__(self, options): self.offset = int(options["offset"])
    def version(self): return "1"
    def run(self, request): return [it + self.offset for it in request.inputs.values()]
"""


def run_outside(folder, cwd):
    command = [sys.executable, "-I", "-B", "-c", _OUTSIDE, str(folder)]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)


def first_trial(query):
    return prepare(next(it for it in Selection.parse([query]).cases() if it.kind == "valid"))


def model_of(graph, opset=17):
    return parser.parse_model(f'<ir_version: 8, opset_import: ["" : {opset}]> g {graph}')


def identity():
    model = model_of("(float[2] x) => (float[2] y) { y = Identity(x) }")
    return Trial.of_model("mine", model, {"x": np.float32([1, 2])})


def reproduce(trial, backend, folder):
    with Examiner(backend) as examiner:
        found = examiner.examine(trial)
    outputs = list(found.reply.outputs)
    return Reproducer(trial, backend, examiner.version, found.result, outputs).write(folder, 60)


def test_a_finding_becomes_a_report_whose_script_can_be_pasted(tmp_path):
    backend, right = tmp_path / "planted.py", Path(planted_backend.__file__).read_text()
    faulty, right = right, right.replace("data.ndim + 1", "data.ndim")
    choice = "--backend", "module:planted"
    backend.write_text(f"{faulty}\n__version__ = '1.10'\n")
    passed = judge(first_trial("Flatten/13:axis=-1,operands=inputs"), Reply("error"))
    passed = replace(passed, verdict="pass")
    made = {"backend": "module:planted", "options": {"module": "planted"}}
    make_run(tmp_path / "run/previous-run", [passed], backend_version="1.9", **made)
    run = make_index(tmp_path / "run", [replace(passed, verdict="wrong")], **made)
    repro = "repro", find(run)[0].id, "--run=run"
    assert "Add --backend=module:planted" in call(*repro, cwd=tmp_path, status=2)
    assert "fails alike" in call(*repro, *choice, "--out=bug", cwd=tmp_path)

    report = (tmp_path / "bug/report.md").read_text()
    assert re.match(r"# Flatten.*: negative axis gives the wrong shape\n", report)
    for words in (
        "Negative value means counting",
        "Last good version: `1.9`",
        "on `CPU`",
        "Python 3",
    ):
        assert words in report
    (tmp_path / "pasted").mkdir()
    (tmp_path / "pasted/repro.py").write_text(report.split("```python\n")[1].split("```")[0])
    assert "AssertionError: shape" in run_outside(tmp_path / "pasted", tmp_path).stderr
    backend.write_text(right)
    assert run_outside(tmp_path / "bug", tmp_path).stdout == RIGHT


@pytest.mark.slow
def test_a_case_can_be_had_unshrunk(tmp_path):
    shutil.copy(planted_backend.__file__, tmp_path / "planted.py")
    trial = first_trial("Flatten/13:axis=-1,operands=inputs")
    repro = "repro", trial.label.id, "--backend=module:planted"
    call(*repro, "--diagnose=0", "--out=bug", cwd=tmp_path)
    assert (tmp_path / "bug/model.onnx").read_bytes() == trial.model.SerializeToString()


@pytest.mark.parametrize(
    ("backend", "query"),
    [
        ("onnxruntime", "Transpose/21:T=int4"),
        ("onnx-reference", "Identity:V=seq.string"),
        *(
            pytest.param(*it, marks=pytest.mark.slow)
            for it in [
                ("onnxruntime", "Reshape/14:T=float16,target=split"),
                ("onnxruntime", "ZipMap/1"),
                ("onnxruntime", "CastMap/1:T1=map.int64.float32,T2=float32"),
                ("onnxruntime", "Neg/13/*.reruns:placed=alone"),
                ("onnx-version-converter", "Abs/13:T=float32"),
                ("onnx-shape-inference", "Abs/13:dims=symbolic"),
            ]
        ),
    ],
)
def test_a_script_passes_on_a_backend_that_is_right(tmp_path, backend, query):
    trial = first_trial(query)
    result = judge(trial, Reply("ok", []))
    result = replace(result, verdict="pass", aspect="", detail="")
    assert Reproducer(trial, find_backend(backend), "1", result, []).write(tmp_path, 60) is None
    assert not (tmp_path / "calls").exists()
    assert run_outside(tmp_path, tmp_path).stdout == RIGHT


@pytest.mark.slow
@pytest.mark.parametrize("source", ["explore", "stored"])
def test_a_finding_without_a_case_id_is_reproduced_from_its_folder(tmp_path, source):
    options = {"cwd": tmp_path, "env": {"FAULT": "value"}}
    if source == "stored":
        call("export", "Abs/13/typical:T=int16,operands=inputs", "--out=cases", **options)
        call("run", "--cases=cases", FAULTY, "-n1", "--out=run", **options)
    else:
        (tmp_path / "scope.toml").write_text('operators = ["Abs", "Neg"]\ntypes = ["int16"]\n')
        call("explore", "--scope=scope.toml", "--graphs=8", FAULTY, "-n1", "--out=run", **options)
    assert "fails alike" in call("repro", 1, "--run=run", FAULTY, "--out=bug", **options)


def test_a_third_partys_adapter_gets_a_script(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(_ADAPTER)
    assert reproduce(identity(), find_backend("adapter:mine:Mine", ["offset=1"]), tmp_path / "bug")
    (tmp_path / "mine.py").write_text(_ADAPTER.replace(" + self.offset", ""))
    assert run_outside(tmp_path / "bug", tmp_path).stdout == RIGHT


@pytest.mark.slow
def test_a_fault_that_text_cannot_carry_loads_the_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = Path(planted_backend.__file__).read_text()
    refusal = (
        "assert not model.graph.initializer[0].raw_data, 'cannot read raw'\n    return Prepared"
    )
    (tmp_path / "picky.py").write_text(source.replace("return Prepared", refusal))
    trial = first_trial("Flatten/13:T=float32,axis=1,operands=constant,encoding=raw")
    assert reproduce(trial, find_backend("module:picky"), tmp_path / "bug")
    assert "onnx.load(path)" in (tmp_path / "bug/repro.py").read_text()


def test_a_script_shows_a_fault_that_no_tolerance_can(tmp_path):
    right = np.zeros(2, np.float32)
    # The backend's zeros are positive, so it is at fault if negative ones are expected.
    signed = Bounded(-right, -right.astype(np.float64), 0.0, signed_zero=True)
    trial = replace(identity(), inputs={"x": right}, expected=[signed])
    result = judge(trial, Reply("ok", [right]))
    reproducer = Reproducer(trial, find_backend("onnxruntime"), "1", result, [right])
    assert reproducer.write(tmp_path, 60)
    assert "a zero has the wrong sign" in (tmp_path / "repro.py").read_text()
    with pytest.raises(ValueError, match="is not empty"):
        reproducer.write(tmp_path, 60)


def test_a_script_takes_any_shape_that_is_right():
    right = identity().expected[0]
    trial = replace(identity(), expected=[Either([right[None], right])])
    exec(Plan(trial, find_backend("onnx-reference"), "1").script().text, {})
    trial = replace(trial, expected=[right[None]])
    with pytest.raises(AssertionError, match="shape"):
        exec(Plan(trial, find_backend("onnx-reference"), "1").script().text, {})


@pytest.mark.parametrize("nodes", [1, 16, 18, 20, 22, 200])
def test_a_report_is_short_and_text_stays_text(tmp_path, monkeypatch, nodes):
    monkeypatch.setattr(
        "onnx_conformance.cases.scripts.choosing.run_script", lambda *_: Ending(0, RIGHT)
    )
    chain = "\n".join(f"x{it + 1} = Neg(x{it})" for it in range(nodes))
    model = model_of(f"(float[2] x0) => (float[2] x{nodes}) {{ {chain} }}")
    trial, long = Trial.of_model(HOSTILE, model, {"x0": np.float32([1, 2])}), f"{HOSTILE}\n" * 99
    result = replace(judge(trial, Reply("error", message=long, stderr=long)), notes=(HOSTILE,))
    cause = Cause(("Neg",), f"{HOSTILE[:60]} @someone", (), "error", "", disputed=long)
    facts = {"cause": cause, "good_version": GoodVersion(long, False)}
    reproducer = Reproducer(trial, find_backend("onnxruntime"), long, result, [], **facts)
    assert reproducer.write(tmp_path, 60) is False
    report = (tmp_path / "report.md").read_text()
    assert len(report.splitlines()) < 60
    assert "The script did not fail" in report and "```python" in report
    page = MarkdownIt().render(report)
    assert not re.search(r'<img|</script|href="https://example|\x1b', page)
    assert page.count("<h1>") == 1 and page.count("<strong>") == 1


@pytest.mark.parametrize(
    ("reply", "ending", "is_alike"),
    [
        (
            Reply("error", message="No kernel for Identity"),
            Ending(1, "no 1: kernel for Identity"),
            True,
        ),
        (
            Reply("error", message="No kernel for Identity"),
            Ending(1, "No module named onnx"),
            False,
        ),
        (Reply("ok", [np.float32([1, 3])]), Ending(1, "AssertionError: \nNot equal"), True),
        (Reply("ok", [np.float32([1, 3])]), Ending(1, "AssertionError: type int8"), False),
        (Reply("crash"), Ending(-11, ""), True),
        (Reply("crash"), Ending(1, "Traceback (most recent call last)"), False),
        (Reply("timeout"), Ending(None, ""), True),
        (Reply("timeout"), Ending(1, ""), False),
    ],
)
def test_a_script_must_fail_for_the_cases_reason(reply, ending, is_alike):
    assert ending.is_like(judge(identity(), reply)) == is_alike


@pytest.mark.parametrize("name", sorted(BUILT_IN.keys() - {"reference"}))
def test_each_built_in_backend_has_calls_of_its_own(name):
    assert name in RUNTIMES | REWRITERS | INFERENCES
    backend = find_backend(name, [f"compiler={sys.executable}"] * (name == "onnx-mlir"))
    script = Plan(identity(), backend, "1", rewrites=name in REWRITERS).script()
    assert not script.needs_folder and "onnx_conformance" not in script.text
    compile(script.text, "repro.py", "exec")


def test_onnxruntimes_script_has_the_runs_options():
    options = (
        "providers=cuda,cpu provider.use_tf32=0 optimization=basic session.disable_prepacking=1"
    )
    backend = find_backend("onnxruntime", [*options.split(), "session.enable_mem_pattern=false"])
    text = Plan(identity(), backend, "1").script().text
    for words in (
        "providers=['CUDAExecutionProvider', 'CPUExecutionProvider']",
        "provider_options=[{'use_tf32': '0'}, {}]",
        "ORT_ENABLE_BASIC",
        "add_session_config_entry('session.disable_prepacking', '1')",
        "options.enable_mem_pattern = False",
    ):
        assert words in text


@pytest.mark.parametrize("largest", [0, 48])
@pytest.mark.parametrize(
    "array",
    [
        np.float32([[-0.0, np.inf], [np.nan, 1e-45]]),
        np.uint32([0x7FC00001]).view(np.float32),
        np.uint16([0x7FC1, 1]).view(ml_dtypes.bfloat16),
        np.array([-8, 7], ml_dtypes.int4),
        np.array(2**64 - 1, np.uint64),
        np.full((9, 9), -0.0),
        np.complex64([complex(-0.0, 1), complex(np.inf, 2)]),
        np.array(["a\0", "'''é\n"], object),
        np.zeros((0, 3), bool),
    ],
)
def test_a_literal_gives_back_the_same_bits(array, largest):
    literals = Literals(largest)
    source = literals.of(array)
    data = [np.load(io.BytesIO(it)) for it in literals.files().values()]
    again = eval(source, {"np": np, "ml_dtypes": ml_dtypes, "data": data and data[0]})
    assert (again.dtype, again.shape) == (array.dtype, array.shape)
    assert (
        again.tolist() == array.tolist()
        if array.dtype == object
        else again.tobytes() == array.tobytes()
    )


def test_a_model_that_text_would_change_is_not_written_as_text():
    model = identity().model
    assert "y = Identity (x)" in text_of_model(model)
    odd = np.uint32([0x7FC00001]).tobytes()
    model.graph.initializer.append(helper.make_tensor("w", 1, [1], odd, raw=True))
    assert text_of_model(model) is None


@pytest.mark.parametrize(
    ("op", "opset", "verdict", "terms", "words"),
    [
        (
            "Slice",
            13,
            "wrong",
            ["values ends a value beyond 2^24", "values steps negative"],
            "clamp",
        ),
        ("NonZero", 13, "wrong", ["shape rank 0"], "for scalar input"),
        ("LpPool", 18, "wrong", ["attribute auto_pad SAME_LOWER"], "ceil(input_shape[i]"),
        ("ReduceMax", 20, "error", ["shape data empty"], "empty set of values"),
        ("Relu", 14, "unsupported", ["type  int16"], "which lists tensor(int16)"),
        (
            "ReduceSum",
            13,
            "wrong",
            ["attribute keepdims 0", "values data a value beyond 2^53"],
            None,
        ),
        ("Cast", 19, "wrong", ["values input infinity", "type input float8e5m2"], None),
        ("NonZero", 13, "imprecise", ["shape rank 0"], None),
        ("Relu", 14, "wrong", [], None),
    ],
)
def test_a_sentence_is_quoted_only_if_it_is_to_the_point(op, opset, verdict, terms, words):
    model = model_of(f"(float x) => (float y) {{ y = {op}(x) }}", opset)
    cause = Cause((op,), op, tuple(Term(op, *it.split(" ", 2)) for it in terms), verdict, "shape")
    found = deciding_sentence(cause, model)
    assert words in f"{found.place} {found.text}" if words else found is None


def test_the_last_good_version_is_one_that_passed_with_the_same_options(tmp_path):
    passing = grid("Abs")[:1]
    runs = [
        make_run(tmp_path / version, results, backend_version=version, **fields)
        for version, results, fields in [
            ("1.9", passing, {}),
            ("1.10", passing, {}),
            ("1.11", passing, {"options": {"optimization": "none"}}),
            ("1.12", failing(passing, "wrong", "Abs"), {}),
            ("2.0", passing, {}),
        ]
    ]
    assert last_good(runs, passing[0].id, "made", {}, "1.13") == GoodVersion("1.10", False)
    assert last_good(runs[2:], passing[0].id, "made", {}, "1.13") == GoodVersion("2.0", True)
    assert last_good(runs[2:], passing[0].id, "made", {}, "2.0") is None
    assert last_good(runs, passing[0].id, "other", {}, "1.13") is None
