"""A backend of the user's own: onnx.backend classes, Adapter classes and the self-test."""

import json
import shutil
from pathlib import Path

import pytest

from support.commands import call, results, run_info

ABS = "Abs/13/typical:T={},dims=static,encoding=raw,operands=inputs,opset=13,shape=rank3"
EXAMPLE = Path(__file__).parents[2] / "examples" / "entry-point" / "tiny_runtime.py"
# As a class for onnx's runner is written: class methods, and `is_compatible` of the model alone.
FOR_ONNX = """
import numpy as np
from onnx.backend.base import Backend, BackendRep

__version__ = "2.5"


class Rep(BackendRep):
    def __init__(self, offset):
        self.offset = offset

    def run(self, inputs, **kwargs):
        (x,) = inputs
        if x.dtype == np.int8:
            raise ValueError("int8 is not supported")
        if x.dtype == np.int16:
            raise RuntimeError("E42: No Kernel (for this)")
        return (np.abs(x) + x.dtype.type(self.offset),)


class Mine(Backend):
    @classmethod
    def is_compatible(cls, model):
        return model.graph.input[0].type.tensor_type.elem_type != 11  # float64

    @classmethod
    def prepare(cls, model, device="CPU", offset=0, loud=False):
        assert type(offset) is int and type(loud) is bool
        return Rep(offset)

    @classmethod
    def supports_device(cls, device):
        return device == "NPU"


class Configured:
    def prepare(self, model, device="CPU"):
        return Rep(0)


instance = Configured()
"""
NO_NODES = """
from types import SimpleNamespace


def prepare(model, device):
    if model.graph.node:
        raise NotImplementedError
    return SimpleNamespace(run=list)
"""
CARELESS = """
import numpy as np

from onnx_conformance.backends.adapters.reference import Reference


def careless(value, name):
    is_struck = isinstance(value, np.ndarray) and value.dtype == name
    return value.astype(np.float32).astype(name) if is_struck else value


class Careless(Reference):
    def run(self, request):
        request.inputs.update({k: careless(v, "float64") for k, v in request.inputs.items()})
        outputs = [careless(it, "uint32") for it in super().run(request)]
        return [it[0] if isinstance(it, list) and len(it) == 1 else it for it in outputs]
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "mine.py").write_text(FOR_ONNX)
    return tmp_path


def verdicts(folder, backend, *options, types=("float32", "float64", "int8", "int16")):
    settings = [f"--option={it}" for it in options]
    cases = [ABS.format(name) for name in types]
    call("run", *cases, "--backend", backend, *settings, "-n1", "--out", "run", cwd=folder)
    found = results(folder / "run")
    return [found[case]["verdict"] for case in cases]


def test_a_class_for_onnxs_runner_runs_unchanged(folder):
    found = verdicts(folder, "module:mine:Mine", "device=NPU")
    assert found == ["pass", "unsupported", "unsupported", "error"]
    assert run_info(folder / "run")["backend_version"] == "2.5"


def test_options_reach_prepare_and_a_user_adds_wording(folder):
    options = "device=NPU", "offset=1", "loud=true", "unsupported=never | no kernel ("
    found = verdicts(folder, "module:mine:Mine", *options)
    assert found == ["wrong", "unsupported", "unsupported", "unsupported"]


def test_an_instance_runs(folder):
    assert verdicts(folder, "module:mine:instance", types=["float64"]) == ["pass"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["module:mine:Mine"], "does not support the device CPU"),
        (["module:mine:Mine", "--option=ofset=1"], "prepare(model, device, ofset=...)"),
        (["module:mine"], "Did you mean module:mine:Mine?"),
        (["module:mine:Configured"], "needs an instance"),
        (["module:tiny_runtime:TinyAdapter"], "Name it as adapter:tiny_runtime:TinyAdapter"),
        (["adapter:mine:Mine"], "is not a subclass"),
        (["adapter:tiny_runtime:TinyAdapter", "--option=speed=1"], "no option 'speed'"),
    ],
)
def test_a_mistake_stops_the_run_with_its_cause(folder, arguments, words):
    shutil.copy(EXAMPLE, folder)
    assert words in call("self-test", "--backend", *arguments, cwd=folder, status=3)


def test_an_adapter_class_loads_by_name(folder):
    shutil.copy(EXAMPLE, folder)
    query = "Transpose/13/orders:T=float32,operands=inputs,dims=static,perm=omitted"
    backend = "--backend=adapter:tiny_runtime:TinyAdapter"
    call("run", query, backend, "--fail-under=100", "-n1", "--out", "run", cwd=folder)
    assert json.loads((folder / "run/summary.json").read_text())["counts"]["pass"]


def test_the_working_directory_does_not_shadow_a_built_in_backend(folder):
    (folder / "onnxruntime").mkdir()
    (folder / "onnxruntime/__init__.py").write_text("raise ImportError('the source tree')")
    assert verdicts(folder, "onnxruntime", types=["float32"]) == ["pass"]


@pytest.mark.slow
def test_the_self_test_says_that_it_needs_identity(tmp_path):
    (tmp_path / "no_nodes.py").write_text(NO_NODES)
    said = call("self-test", "--backend=module:no_nodes", cwd=tmp_path)
    assert "map from int64" in said.partition("Not tested")[0]
    assert "Nothing came through Identity" in said


def test_the_self_test_names_what_is_carried_wrongly(tmp_path):
    said = call("self-test")
    assert "Faults" not in said and "Nothing" not in said
    (tmp_path / "careless.py").write_text(CARELESS)
    said = call("self-test", "--backend=adapter:careless:Careless", cwd=tmp_path, status=1)
    faults = said.partition("Faults")[2].splitlines()[1:]
    names = [line.split(":")[0].strip() for line in faults if not line.startswith("    ")]
    assert names == ["float64", "uint32", "sequence of one tensor"]
    assert "how inputs are fed" in faults[1]
    assert "how outputs are read" in faults[3]
