"""Selections as people type them, and surroundings that are not clean."""

import re
import resource
import signal
from importlib import metadata
from pathlib import Path

import onnx
import pytest

from onnx_conformance import __version__
from onnx_conformance.cases.export import export_cases
from onnx_conformance.cases.selection import Selection
from onnx_conformance.errors import UsageError
from onnx_conformance.ids import Query
from onnx_conformance.runner.locking import locked
from support.commands import call, run_info, start


def test_every_opset_and_operator_that_is_named_counts():
    spellings = [
        ("--op=Add", "--op=Mul", "--opset=6", "--opset=13", "--dtype=float32"),
        ("--op=Add, mul", "--opset=13,6", "--dtype=tensor(float)"),
    ]
    first, second = (call("list", *it).split() for it in spellings)
    assert first == second
    found = {(query.op, query.params["opset"]) for query in map(Query.parse, first)}
    assert found == {("Add", "6"), ("Add", "13"), ("Mul", "6"), ("Mul", "13")}
    with pytest.raises(UsageError, match="--op is given nothing"):
        Selection.parse(ops=[""])


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("Add:T=float", "Add:T=float32"),
        ("Add:T=tensor(float)", "Add:T=float32"),
        ("Cast:t1 = Double, T2=tensor(int8)", "Cast:T2=int8,t1=float64"),
        (
            "Identity:V=optional(seq(tensor(float))),opset=16",
            "Identity:V=optional.seq.float32,opset=16",
        ),
        (
            "DictVectorizer:T1=map(string, float),T2=float",
            "DictVectorizer:T1=map.string.float32,T2=float32",
        ),
        ("Attention:mask=float", "Attention:mask=float"),
    ],
)
def test_types_as_onnx_spells_them(typed, meant):
    selection = Selection.parse([typed])
    assert selection.queries == (meant,)
    selection.require_cases()


def test_a_value_that_is_overridden_is_named():
    said = call("list", "Not", "--count", "--profile=full", "--profile", "smoke")
    assert "warning: --profile is given more than once" in said


def test_the_run_that_loses_a_new_folder_leaves_it_to_the_other(tmp_path):
    with locked(tmp_path / "new"):
        said = call("run", "Not/1", "--out", tmp_path / "new", status=2)
        assert "Another run is writing" in said
        assert (tmp_path / "new").is_dir()


@pytest.mark.parametrize(
    ("command", "file"),
    [(("export", "Abs/13:shape=long"), "manifest.json"), (("repro", "ID"), "data.npz")],
)
def test_a_failed_write_names_its_file(tmp_path, command, file):
    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(
            resource.RLIMIT_FSIZE, (700, 700) if file == "data.npz" else (2000, 2000)
        )

    case = next(Selection.parse(["Abs/13:shape=long"]).cases()).id
    arguments = [case if it == "ID" else it for it in command]
    said = call(*arguments, "--out", tmp_path, preexec_fn=limit, status=3)
    assert f"{file}: File too large" in said


def test_missing_external_data_is_named(tmp_path):
    export_cases(
        [next(Selection.parse(["Abs/13:operands=constant,encoding=raw"]).cases())], tmp_path
    )
    (path,) = tmp_path.glob("*/model.onnx")
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="w.bin", size_threshold=0)
    path.with_name("w.bin").unlink()
    said = call("run", "--cases", tmp_path, "--out", tmp_path / ".run", status=2)
    assert "its external data is missing" in said and "w.bin" in said


def test_the_version_names_the_commit():
    assert __version__ != "0.1.0" and "+g" in metadata.version("onnx-conformance")


def test_an_ascii_locale_changes_nothing(tmp_path):
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    run, baseline = tmp_path / "résultats", tmp_path / "référence.toml"
    query = "StringConcat/20:opset=20"
    call("run", query, "-n1", "--out", run, env=ascii_only)
    call("baseline", run, "--out", baseline, env=ascii_only)
    assert 'cases = "référence.cases"' in baseline.read_text(encoding="utf-8")
    call("report", run, "--out", run, "--baseline", baseline, env=ascii_only)
    case = next(it for it in Selection.parse([query]).cases() if it.params["shapes"] == "same")
    assert call("show", case.id, env=ascii_only) == call("show", case.id)


def test_of_two_runs_into_one_new_folder_one_goes_on(tmp_path):
    both = [start("run", "Abs", "-n1", "--out", tmp_path / "new") for _ in range(2)]
    ends = sorted((process.wait(timeout=300), process.communicate()[1]) for process in both)
    assert [status for status, _ in ends] == [0, 2]
    assert "Another run is writing" in ends[1][1]
    assert run_info(tmp_path / "new")["complete"]


def test_the_workflows_use_actions_that_run_on_node_24():
    # The first major version of each that does, by its own release notes.
    first = {
        "checkout": 5,
        "setup-python": 6,
        "cache": 5,
        "upload-artifact": 6,
        "upload-pages-artifact": 5,
        "deploy-pages": 5,
    }
    root = Path(__file__).parents[1]
    texts = [it.read_text() for it in (*root.glob(".github/*/*.yml"), *root.glob("examples/*.yml"))]
    used = re.findall(r"uses: actions/([\w-]+)\S*@v(\d+)", "".join(texts))
    assert len(used) > 5
    assert [(name, major) for name, major in used if int(major) < first[name]] == []
