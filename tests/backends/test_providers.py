"""onnxruntime's providers and options, and its builds that overwrite each other."""

import pytest

from onnx_conformance.backends.adapters.onnxruntime import OnnxRuntime
from support.commands import call, results, run_info

RELU = "Relu/14/typical:T=float32,opset=14"


@pytest.mark.parametrize("providers", ["AzureExecutionProvider", "Azure,CPU"])
def test_a_provider_without_kernels_is_credited_with_nothing(tmp_path, providers):
    chosen = RELU, "Shape/15:T=float32", f"--option=providers={providers}"
    said = call("run", *chosen, "--out", tmp_path)
    assert "Score 0.0%" in said
    valid = [it for it in results(tmp_path).values() if it["kind"] == "valid"]
    assert {it["verdict"] for it in valid} == {"unsupported", "not-run"}
    folded = [it for it in valid if it["id"].startswith("Relu") and "operands=constant" in it["id"]]
    assert {it["verdict"] for it in folded} == {"not-run"}


def test_options_are_recorded(tmp_path):
    options = {"session.disable_prepacking": "1", "provider.use_arena": "0"}
    typed = [f"--option={key}={value}" for key, value in options.items()]
    call("run", RELU, *typed, "--fail-under=100", "--out", tmp_path)
    assert run_info(tmp_path)["options"] == options


def test_options_reach_the_session(monkeypatch):
    import onnxruntime

    calls, session = [], onnxruntime.InferenceSession.__init__

    def recording(self, model, settings, **arguments):
        calls.append((settings, arguments))
        session(self, model, settings, **arguments)

    monkeypatch.setattr(onnxruntime.InferenceSession, "__init__", recording)
    OnnxRuntime(
        {
            "session.enable_mem_pattern": "False",
            "session.intra_op_num_threads": "2",
            "session.execution_order": "priority_based",
            "session.disable_prepacking": "1",
            "session.optimization.enable_gelu_approximation": "1",
            "provider.use_arena": "0",
        }
    )
    ((settings, arguments),) = calls
    assert (settings.enable_mem_pattern, settings.intra_op_num_threads) == (False, 2)
    assert settings.execution_order == onnxruntime.ExecutionOrder.PRIORITY_BASED
    assert settings.get_session_config_entry("session.disable_prepacking") == "1"
    assert settings.get_session_config_entry("optimization.enable_gelu_approximation") == "1"
    assert arguments["provider_options"] == [{"use_arena": "0"}]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"session.enable_mem_pattern": "maybe"}, "one of true, false"),
        ({"session.intra_op_num_threads": "two"}, "a whole number"),
        ({"plugin": "./no_such_library.so"}, "neither a file nor a package"),
        ({"providers": "Abacus"}, "This build has"),
    ],
)
def test_a_bad_option_names_its_cause(options, words):
    with pytest.raises(ValueError, match=words):
        OnnxRuntime(options)


def test_builds_that_overwrite_each_other_are_named(tmp_path):
    def install(name, file):
        (tmp_path / f"{name}-1.0.dist-info").mkdir()
        (tmp_path / f"{name}-1.0.dist-info/RECORD").write_text(f"{file},sha256=0,1\n")

    def said():
        return call("backends", "reference", env={"PYTHONPATH": str(tmp_path)})

    (tmp_path / "onnxruntime").mkdir()
    (tmp_path / "onnxruntime/__init__.py").touch()
    install("onnxruntime", "onnxruntime/__init__.py")
    install("onnxruntime_extensions", "onnxruntime_extensions/__init__.py")
    assert "warning" not in said()
    install("onnxruntime_gpu", "onnxruntime/__init__.py")
    assert "warning: onnxruntime and onnxruntime-gpu are installed in one environment" in said()
