"""Running again what failed, in a debugger or in the user's own pytest suite."""

import subprocess
import sys
from pathlib import Path

import pytest

from onnx_conformance import testing
from onnx_conformance.cases.selection import Selection
from support.commands import call, results, start

BACKEND = """
import numpy as np

class Prepared:
    def run(self, inputs):
        (x,) = inputs
        if x.dtype == np.int8:
            raise KeyError("lost the kernel")
        if x.dtype == np.int16:
            raise NotImplementedError
        return [np.asarray(x if x.dtype == np.int32 else -x)]

def prepare(model, device):
    return Prepared()
"""
MINE = "--backend=module:negating"
PLAIN = "Neg/13/typical:operands=inputs,shape=long,dims=static"
EXAMPLE = Path(__file__).parents[2] / "examples" / "pytest"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("loop")
    (folder / "negating.py").write_text(BACKEND)
    call("run", PLAIN, MINE, "--out=first", cwd=folder)
    return folder


def ids_with(folder, *verdicts):
    return {it["id"] for it in results(folder / "first").values() if it["verdict"] in verdicts}


def test_what_failed_runs_again_beside_the_first_run(folder):
    assert "module:negating" in call("run", "--failed-in=first", cwd=folder, status=2)
    call("run", "--failed-in=first", MINE, cwd=folder)
    again = results(folder / "conformance-results" / "rerun")
    assert again.keys() == ids_with(folder, "wrong", "error") and ids_with(folder, "unsupported")


def test_a_finding_a_file_and_an_exclusion_choose_cases(folder):
    listed = call("list", "--failed-in=first", "--finding=1", cwd=folder).split()
    assert set(listed) == ids_with(folder, "wrong")
    lines = ["# from last night", *sorted(ids_with(folder, "wrong", "error")), ""]
    (folder / "ids.txt").write_text("\r\n".join(lines), "utf-16")
    kept = call("list", "--ids-from=ids.txt", "--exclude=*:T=int32", cwd=folder).split()
    assert set(kept) == ids_with(folder, "error")
    (folder / "bad.txt").write_text("Neg\n\nNge/13\n")
    assert "bad.txt, line 3" in call("list", "--ids-from=bad.txt", cwd=folder, status=2)


def test_a_result_keeps_the_traceback(folder):
    (result,) = [results(folder / "first")[it] for it in sorted(ids_with(folder, "error"))[:1]]
    assert 'negating.py", line 8, in run' in result["traceback"]


def test_pdb_opens_in_the_backend(folder):
    case_id = min(ids_with(folder, "error"))
    process = start("run", case_id, MINE, "--pdb", "--out=here", cwd=folder, stdin=subprocess.PIPE)
    out, err = process.communicate("p 'type', x.dtype.name\nc\n", timeout=120)
    assert "('type', 'int8')" in out and "KeyError: 'lost the kernel'" in err
    assert results(folder / "here")[case_id]["verdict"] == "error"


@pytest.mark.parametrize("in_process", [False, True])
def test_a_check_fails_with_the_evidence(folder, monkeypatch, in_process):
    monkeypatch.chdir(folder)
    monkeypatch.setattr("sys.path", list(sys.path))
    with testing.Backend("module:negating", in_process=in_process) as backend:
        backend.check(min(ids_with(folder, "pass")))
        with pytest.raises(pytest.fail.Exception, match=r"(?s)wrong: .*expected:.*actual:"):
            backend.check(min(ids_with(folder, "wrong")))


def test_the_example_runs_under_pytest():
    command = [sys.executable, "-m", "pytest", "-pno:cacheprovider", "-q", "-kGather", EXAMPLE]
    assert " passed, " in subprocess.check_output(command, text=True)


def test_quick_lies_between_smoke_and_standard():
    smoke, quick, standard = (
        {it.id for it in Selection(ops=("Gemm", "ClipChain"), profile=profile).cases()}
        for profile in ("smoke", "quick", "standard")
    )
    assert smoke < quick < standard
