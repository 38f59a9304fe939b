"""What differs by system. `tox -e systems` and `tox -e wine` run these with the runner's tests."""

import os
import shlex
import subprocess
import sys
import threading

import psutil
import pytest

from onnx_conformance.backends.catalog import Backend
from onnx_conformance.backends.process import BackendProcess
from onnx_conformance.cases.export import export_cases
from onnx_conformance.cases.folders import find_cases, load_trial
from onnx_conformance.cases.selection import Selection
from onnx_conformance.errors import RunError, UsageError
from onnx_conformance.ir.files import write
from onnx_conformance.runner.locking import locked
from onnx_conformance.systems.endings import manner_of_end, was_killed
from onnx_conformance.systems.shells import join_command, split_command
from support.commands import is_alive, wait_until
from support.systems import IS_WINDOWS

HARD_WORDS = ["Abs/13:T=int8,dims=static", "*:float32=2", "C:\\a b\\", 'a\\"b" &c', "", "é", "it's"]


@pytest.mark.parametrize(
    ("status", "words", "is_killed"),
    [
        (3, "exited with status 3", False),
        (-11, "killed by SIGSEGV", True),
        (0xC0000005, "killed by an access violation (0xC0000005)", True),
        (0xC0000094, "killed by an integer division by zero (0xC0000094)", True),
        (0xFFFFFFFF, "exited with status 0xFFFFFFFF", False),
    ],
)
def test_an_end_is_said_in_words(status, words, is_killed):
    assert (manner_of_end(status), was_killed(status)) == (words, is_killed)


def test_a_typed_command_keeps_the_backslashes_of_windows():
    typed = r'''"C:\Program Files\node.exe" ..\run.mjs 'a b' #1 \\host\share\ ""'''
    words = [r"C:\Program Files\node.exe", r"..\run.mjs", "a b", "#1", "\\\\host\\share\\", ""]
    assert split_command(typed, windows=True) == words
    assert split_command(shlex.join(HARD_WORDS), windows=False) == HARD_WORDS


@pytest.mark.parametrize(
    ("word", "printed"),
    [
        (r"C:\runs\a", r"C:\runs\a"),
        ("--out", "--out"),
        ("Abs/13:T=int8,dims=static", '"Abs/13:T=int8,dims=static"'),
        ("a;b", '"a;b"'),
        ("@a", '"@a"'),
        ("$(a)`\u201d", '"`$(a)```\u201d"'),
    ],
)
def test_a_word_that_powershell_would_act_on_is_quoted(word, printed):
    assert join_command([word], windows=True) == printed


def test_the_shell_reads_a_printed_command_back():
    echo = [sys.executable, "-S", "-c", "import sys; print(ascii(sys.argv[1:]))"]
    printed = subprocess.check_output(join_command([*echo, *HARD_WORDS]), shell=True, text=True)
    assert printed.strip() == ascii(HARD_WORDS)


def test_a_program_that_is_missing_is_named():
    with pytest.raises(RunError, match="no-such-program"):
        BackendProcess(Backend("own", "", program=["no-such-program"])).start()


def test_a_folder_has_one_holder_and_keeps_no_trace_of_it(tmp_path):
    with locked(tmp_path / "run"):
        with pytest.raises(UsageError, match="Another run"), locked(tmp_path / "run"):
            pass
        write(tmp_path / "run" / "kept", "")
    with locked(tmp_path / "run"), locked(tmp_path / "empty"):
        pass
    assert [it.name for it in tmp_path.rglob("*")] == ["run", "kept"]


def test_a_file_is_replaced_though_another_has_it_open_for_a_moment(tmp_path):
    write(tmp_path / "a", "old")
    with (tmp_path / "a").open("rb") as reader:
        threading.Timer(0.1, reader.close).start()
        write(tmp_path / "a", "é\n")
    assert (tmp_path / "a").read_bytes() == b"\xc3\xa9\n"


def test_an_export_is_written_and_read_past_260_characters(tmp_path):
    out = tmp_path / ("deep" * 60)[: 235 - len(os.fspath(tmp_path))]
    export_cases([next(Selection.parse(["Not/1"]).cases())], out)
    (name,) = find_cases(out)
    assert len(os.fspath(out / name)) > 260
    assert load_trial(out, name).label.op == "Not"


@pytest.mark.skipif(not IS_WINDOWS, reason="elsewhere, the user's locale decides")
def test_piped_output_is_utf8_with_plain_newlines():
    case = next(Selection.parse(["StringNormalizer:words=non_ascii"]).cases())
    printed = subprocess.check_output([sys.executable, "-m", "onnx_conformance", "show", case.id])
    assert "日本".encode() in printed and b"\r" not in printed


def test_a_pool_does_not_outlive_a_killed_command():
    program = (
        "import os; from onnx_conformance.systems.pools import worker_pool\n"
        "pool = worker_pool(1, int)\n"
        "print(os.getpid(), pool.submit(os.getpid).result(), flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", program], **pipes) as command:
        parent, worker = map(int, command.stdout.readline().split())
        psutil.Process(parent).kill()
        wait_until(lambda: not is_alive(worker), seconds=20)
