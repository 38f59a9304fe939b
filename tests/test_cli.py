"""The commands that run no backend, and what a mistyped request is told."""

import re
from pathlib import Path

import pytest

from onnx_conformance import all_versions_for
from onnx_conformance.cli import _status
from onnx_conformance.ids import Query


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def call(line, status=0):
        assert _status(line.split()) == status
        captured = capsys.readouterr()
        return (captured.err if status else captured.out).splitlines()

    return call


@pytest.mark.parametrize(
    ("line", "hint"),
    [
        ("run --op Reshap", "Did you mean Reshape?"),
        ("run Reshap/14", "Did you mean Reshape?"),
        ("run Reshape/15", "Its versions: 1, 5, 13, 14"),
        ("run Reshape/14/target", "Did you mean targets?"),
        ("run Reshape/14:alowzero=1", "Did you mean allowzero?"),
        ("run Reshape/14:T=flot32", "Did you mean float32?"),
        ("run --backend onnxrumtime", "Did you mean onnxruntime?"),
        ("run --backend my_runtime", "write module:NAME"),
        ("run --option optimisation=none", "Did you mean optimization?"),
        ("run --bakend x", "--backend"),
        ("run --dtype flaot16", "Did you mean float16?"),
        ("run --profile smok", "Did you mean smoke?"),
        ("run --opset 21-7", "Bad opset"),
        ("run --shard 3/2", "Bad shard"),
        ("run --op Expand --opset 1", "No case"),
        ("lst", "Did you mean list?"),
        ("show Reshape/14", "The first is Reshape/14/"),
    ],
)
def test_a_mistake_gets_one_line(command, line, hint):
    (said,) = command(line, status=2)
    assert hint in said


def test_letter_case_does_not_matter(command):
    assert command("LIST --op TILE --dtype Float16 --profile Standard") == command(
        "list --op Tile --dtype float16"
    )
    assert command("list TILE:t=FLOAT16") == command("list Tile:T=float16")


def test_filters_narrow_the_list(command):
    listed = [Query.parse(line) for line in command("list --op Slice --opset 11-12 --dtype bool")]
    assert {(it.version, it.params["T"]) for it in listed} == {(11, "bool")}
    assert {it.params["opset"] for it in listed} == {"11", "12"}


def test_show_prints_the_model_and_its_answer(command):
    form = "dims=symbolic,encoding=raw,operands=initializers,opset=14,defaults=omitted"
    shown = "\n".join(command(f"show Reshape/14/attention_heads:T=float32,target=split,{form}"))
    assert "float[B,S,768] data" in shown
    assert "{0,0,12,64}" in shown
    assert "reshaped: float32[2, 3, 12, 64]" in shown


def test_coverage_counts_the_schemas(command):
    assert command("coverage --op Expand")[1].split() == ["versions", "2", "of", "2", "100.0%"]
    assert "100.0%" not in command("coverage --op Expand --profile smoke")[3]


def test_all_versions_for():
    assert all_versions_for("reshape")[:2] == [("Reshape_v1", 1), ("Reshape_v5", 5)]
    assert all_versions_for("Scatter") == [("Scatter_v9", 9)]
    assert all_versions_for("Scatter", include_deprecated=True)[-1] == ("Scatter_v11", 11)
    with pytest.raises(ValueError, match="Did you mean Reshape"):
        all_versions_for("Reshap")


def test_where_leads_to_the_lines_that_name_the_operator(command):
    said = "\n".join(command("where relu"))
    places = re.findall(r"(\S+\.py):(\d+)", said)
    assert {Path(file).parent.parent.name for file, _ in places} == {"generators", "reference"}
    file, line = places[-1]
    assert Path(file).read_text().splitlines()[int(line) - 1].startswith('@implements("Relu"')
    assert "how NaN compares" in said
