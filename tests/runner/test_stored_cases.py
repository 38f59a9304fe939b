"""`export`, and `run --cases` on what it and others write."""

import json

import numpy as np
import pytest

from onnx_conformance.cases import folders
from onnx_conformance.cases.export import export_cases, tolerance_of
from onnx_conformance.cases.selection import Selection
from onnx_conformance.errors import UsageError
from onnx_conformance.ir import value_files
from onnx_conformance.ir.values import Map, Opt, Seq, to_plain, type_of
from onnx_conformance.judging.compare import compare
from onnx_conformance.reference.bounds.numerics import within
from support.cases import unvaried
from support.commands import call, results
from support.nodes import floats, ints


@pytest.fixture
def exported(tmp_path):
    export_cases(unvaried("Flatten/13:T=float32"), tmp_path / "cases")
    return sorted((tmp_path / "cases").glob("test_*"))


def test_an_export_of_every_type_passes_on_the_reference(tmp_path):
    queries = "Identity/25/any_value:shape=rank3", "Identity/25/empty_containers", "Reshape/1"
    call("export", *queries, "--out", tmp_path / "cases")
    manifest = json.loads((tmp_path / "cases" / "manifest.json").read_text())
    valid = {case.id for case in Selection.parse(queries).cases() if case.kind == "valid"}
    assert set(manifest["cases"].values()) == valid

    call(
        "run",
        "--backend=reference",
        "--cases",
        tmp_path / "cases",
        "-n1",
        "--out",
        tmp_path / "run",
    )
    found = results(tmp_path / "run")
    assert found.keys() == manifest["cases"].keys()
    assert {result["verdict"] for result in found.values()} == {"pass"}


def test_a_broken_folder_is_named_and_the_rest_still_run(tmp_path, exported):
    (exported[0] / "model.onnx").write_text("not a model")
    arguments = "--backend=reference", "--cases", tmp_path / "cases", "--out", tmp_path / "run"
    assert f"{exported[0] / 'model.onnx'}: it is damaged" in call("run", *arguments, status=2)
    verdicts = [result["verdict"] for result in results(tmp_path / "run").values()]
    assert verdicts == ["not-run"] + ["pass"] * (len(exported) - 1)


@pytest.mark.parametrize(
    ("name", "content", "complaint"),
    [
        ("test_data_set_0/output_0.pb", None, "no such file"),
        ("test_data_set_0/output_0.pb", value_files.serialize(ints([1]), "y"), "it holds int64"),
        ("test_data_set_0/output_0.pb", b"\xff\xff", "damaged"),
        ("model.onnx", b"", "no outputs"),
        ("data.json", b'{"rtol": "big"}', "rtol must be a number"),
        pytest.param("data.json", b"[" * 100_000, "nested too deeply", id="nested"),
    ],
)
def test_each_broken_file_is_named_with_its_cause(exported, name, content, complaint):
    path = exported[0] / name
    path.unlink() if content is None else path.write_bytes(content)
    with pytest.raises(folders.BrokenCase, match=f"{name}: .*{complaint}"):
        folders.load_trial(exported[0].parent, exported[0].name)


def test_limits_of_size_and_depth(tmp_path, exported):
    with (exported[0] / "model.onnx").open("wb") as file:
        file.truncate(folders.LARGEST_FILE + 1)
    with pytest.raises(folders.BrokenCase, match="larger than the limit"):
        folders.load_trial(exported[0].parent, exported[0].name)
    (tmp_path / "cases" / "loop").symlink_to(tmp_path / "cases")
    with pytest.raises(UsageError, match="more than 8 folders below"):
        folders.find_cases(tmp_path / "cases")


@pytest.mark.parametrize(
    "value",
    [
        Map(np.array(["a", "é"], object), floats([1.5, 2])),
        Seq("map.int64.float32", (Map(ints([3]), floats([0.5])),)),
        Opt("seq.int64", Seq("int64", ())),
        Opt("float32", None),
    ],
)
def test_containers_survive_their_files(value):
    again = value_files.parse(value_files.serialize(value, "x"), type_of(value))
    assert type_of(again) == type_of(value)
    assert compare(["x"], [value], [to_plain(again)]) is None


def test_an_exported_tolerance_covers_the_bounds_and_little_more():
    answer = within(
        np.array([0.0, 1.0, 1000.0]), np.dtype(np.float32), np.array([1e-6, 1e-6, 1e-3])
    )
    stored = folders.with_tolerance(answer.value, tolerance_of([answer]))
    assert (stored.bound >= answer.bound).all()
    assert (stored.bound <= 4 * answer.bound).all()
    assert tolerance_of([floats([1])]) == folders.Tolerance(0, 0)
