"""Each kind of misbehaviour is charged to the case that met it, and the run goes on."""

import pytest

from onnx_conformance.results.result import PASSES_ALONE
from support.commands import FAULTY, NO_VARIATIONS, call, is_alive, results, wait_until
from support.systems import CRASH, IS_WINDOWS

PLAIN = "dims=static,encoding=raw,operands=inputs,opset=13,shape=rank3"
STRUCK = f"Identity/13/any_value:T=int16,{PLAIN}"
CASES = [f"Identity/13/any_value:T=int32,{PLAIN}", STRUCK, f"Identity/13/any_value:T=uint8,{PLAIN}"]


def run_with(fault, out, *arguments, **env):
    call("run", *CASES, FAULTY, "--out", out, *arguments, env={"FAULT": fault, **env})
    found = results(out)
    assert list(found) == CASES
    assert [found[case]["verdict"] for case in CASES if case != STRUCK] == ["pass", "pass"]
    return found[STRUCK]


@pytest.mark.parametrize(
    ("fault", "verdict", "detail"),
    [
        ("exit", "crash", "exited with status 0"),
        ("type", "wrong", "output is int32, expected int16"),
        ("stdout", "pass", ""),
    ],
)
def test_verdict(tmp_path, fault, verdict, detail):
    result = run_with(fault, tmp_path)
    assert (result["verdict"], result.get("detail", "")) == (verdict, detail)
    assert "notes" not in result


def test_a_crash_keeps_its_signal_and_last_words(tmp_path):
    result = run_with("crash", tmp_path)
    assert (result["verdict"], result["detail"]) == ("crash", CRASH)
    assert result["stderr"] == "last words"


@pytest.mark.parametrize(("fault", "verdict"), [("hang", "timeout"), ("child", "pass")])
def test_no_process_is_left_behind(tmp_path, fault, verdict):
    # The first case imports much, which is slow under Wine.
    seconds = 2 if fault == "hang" and not IS_WINDOWS else 20
    result = run_with(fault, tmp_path / "run", f"--timeout={seconds}", PID_FOLDER=str(tmp_path))
    assert result["verdict"] == verdict
    pids = [int(path.name) for path in tmp_path.glob("[0-9]*")]
    assert len(pids) >= 2
    wait_until(lambda: not any(map(is_alive, pids)), seconds=5)


def test_a_backend_that_eats_memory_is_stopped(tmp_path):
    result = run_with("memory", tmp_path, "--memory=300")
    assert (result["verdict"], result["detail"]) == (
        "crash",
        "stopped for using over 300 MB of memory",
    )


def test_a_flood_on_stderr_is_cut(tmp_path):
    result = run_with("flood", tmp_path)
    assert (result["verdict"], result["stage"]) == ("error", "run")
    assert 0 < len(result["stderr"]) <= 4000


def test_a_failure_that_needs_earlier_cases_is_marked(tmp_path):
    result = run_with("tired", tmp_path)
    assert (result["verdict"], result["notes"]) == ("wrong", [PASSES_ALONE])


def test_refusing_everything_passes_only_invalid_cases(tmp_path):
    arguments = "run", "Flatten/13", NO_VARIATIONS, FAULTY, "--out", tmp_path, "--fail-under=1"
    call(*arguments, env={"FAULT": "refuse"}, status=1)
    seen = {(result["kind"], result["verdict"]) for result in results(tmp_path).values()}
    assert seen == {("valid", "unsupported"), ("invalid", "pass")}


def test_a_backend_that_does_not_start_leaves_no_folder(tmp_path):
    said = call("run", STRUCK, "--backend=module:no_such_module", "--out", tmp_path / "a", status=3)
    assert "did not start: No module named 'no_such_module'" in said
    assert not (tmp_path / "a").exists()
