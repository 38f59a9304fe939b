"""A program that breaks the protocol is blamed for it, and leaves nothing behind."""

import shlex
import sys
from pathlib import Path

import pytest

from support.commands import FAULTY, call, is_alive, results, start, wait_until

PROGRAM = Path(__file__).parents[1] / "support" / "rogue_program.py"
HELLO, REFUSAL = b'@{"status": "ok", "protocol": 1}\n', b'@{"status": "unsupported"}\n'
CASE = "Identity/13/any_value:T=int16,dims=static,encoding=raw,operands=inputs,opset=13,shape=rank3"


def rogue(hello, reply):
    words = [sys.executable, str(PROGRAM), repr(hello), repr(reply)]
    return f"--backend=command:{shlex.join(words)}"


@pytest.mark.parametrize(
    ("hello", "words"),
    [
        (b"@{}\n", "its reply to hello has no status"),
        (b"@[]\n", "not a JSON object"),
        (b'@{"status": "error"}\n', "with no message"),
        (b'@{"status": "ok", "protocol": 7}\n', "it speaks protocol 7"),
        (b'@{"status": "ok", "without_optimizer": 3}\n', "without_optimizer is 3"),
        (HELLO + HELLO, "replied twice"),
    ],
)
def test_a_bad_hello(hello, words):
    said = call("self-test", rogue(hello, REFUSAL), status=3)
    assert words in said.partition("did not start: ")[2]


def test_stray_bytes_in_a_hello_reach_the_user_as_text(tmp_path):
    run = "run", CASE, "Not/1:opset=7", "-n2", "--out", tmp_path
    said = call(*run, rogue(b'@{"status": "error", "message": "a\xed\xa0\x80b"}\n', b""), status=3)
    assert "did not start: a\\ud800b" in said
    assert "1\\ud800" in call(
        *run, rogue(b'@{"status": "ok", "version": "1\xed\xa0\x80"}\n', REFUSAL)
    )


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (REFUSAL + REFUSAL, "replied twice"),
        (b'@{"status": "ok", "outputs": [], "bytes": 3}\nabc', "3 of its payload's bytes"),
    ],
)
def test_stray_bytes_in_a_reply_are_charged_to_its_case(tmp_path, reply, words):
    call("run", CASE, rogue(HELLO, reply), "--out", tmp_path)
    (result,) = results(tmp_path).values()
    assert result["verdict"] == "crash" and words in result["detail"]


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_child_that_leaves_its_session_does_not_outlive_the_run(tmp_path, is_killed):
    env = {"FAULT": "daemon", "PID_FOLDER": str(tmp_path), "LINGER": "120" if is_killed else "0"}
    run = start("run", CASE, FAULTY, "--out", tmp_path / "run", env=env)
    wait_until(lambda: len(list(tmp_path.glob("[0-9]*"))) >= 2)
    if is_killed:
        run.kill()
    run.communicate()
    pids = [int(path.name) for path in tmp_path.glob("[0-9]*")]
    wait_until(lambda: not any(map(is_alive, pids)), seconds=20)
