"""An onnx with a made-up next opset leaves every id and verdict as it was."""

import json

import pytest

from support.commands import call, environment, results, run_info

# Every Python process of the run loads this, the workers too.
NEXT_OPSET = """
from onnx import defs

def register(name, version, domain=""):
    X, Y = (defs.OpSchema.FormalParameter(it, "T") for it in "XY")
    types = [("T", ["tensor(float)"], "")]
    schema = defs.OpSchema(name, domain, version, inputs=[X], outputs=[Y], type_constraints=types)
    defs.register_schema(schema)

newest = defs.onnx_opset_version()
for name in ("Relu", "Constant", "Transpose", "MadeUp"):
    register(name, newest + 1)
register("Binarizer", defs.onnx_ml_opset_version() + 1, "ai.onnx.ml")
register("Elsewhere", 1, "ai.onnx.made.up")
assert defs.onnx_opset_version() == newest + 1
"""
SELECTION = ("Relu/14", "Not", "Transpose/25:T=int8", "Binarizer", "TransposeChain/18")


@pytest.fixture
def newer(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(NEXT_OPSET)
    return {"PYTHONPATH": f"{tmp_path}:{environment()['PYTHONPATH']}"}


def test_ids_and_verdicts_stay_and_the_new_versions_are_listed(tmp_path, newer):
    verdicts = []
    for name, env in (("old", {}), ("new", newer)):
        said = call("run", *SELECTION, "-n1", "--out", tmp_path / name, env=env)
        verdicts.append({case: it["verdict"] for case, it in results(tmp_path / name).items()})
    assert verdicts[0] == verdicts[1]
    assert "no cases for 6 operator versions" in said
    assert {"Relu/30", "MadeUp/30", "Binarizer/6"} < set(run_info(tmp_path / "new")["unclaimed"])
    assert json.loads((tmp_path / "new/summary.json").read_text())["caveats"]


def test_commands_say_what_is_not_covered(newer):
    assert "not covered: Relu/30" in call("coverage", "--op", "Relu", env=newer)
    assert "does not cover it" in call("list", "--op", "madeup", env=newer, status=2)
