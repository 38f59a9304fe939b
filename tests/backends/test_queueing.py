"""Requests that are queued together are still answered, charged and contained one by one."""

import sys

import numpy as np
import pytest

from onnx_conformance.backends.catalog import Backend
from onnx_conformance.backends.channel import Channel
from onnx_conformance.backends.process import BackendProcess
from onnx_conformance.backends.questions import to_run
from onnx_conformance.systems.forking import IS_FORK_SAFE
from support.commands import environment, is_alive, wait_until
from support.systems import CRASH

ADAPTER = "support.scripted_backend:ScriptedAdapter"
WARM_UP = [f"case{number}" for number in range(200)]


@pytest.fixture(autouse=True)
def importable(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", environment()["PYTHONPATH"])


@pytest.fixture
def queue_lengths(monkeypatch):
    lengths, send = [], Channel.send

    def counting(self, messages, **options):
        lengths.append(len(messages))
        send(self, messages, **options)

    monkeypatch.setattr(Channel, "send", counting)
    return lengths


@pytest.fixture(params=["yes", "no"], ids=["forking", "restarting"])
def process(request):
    if request.param == "yes" and not IS_FORK_SAFE:
        pytest.skip("no backend forks on this system")
    # On a busy machine, it takes more than 2 seconds to fill 300 MB.
    timeout = 60 if request.node.callspec.params.get("fault") == "eat" else 2
    backend = Backend("scripted", ADAPTER, {"forks": request.param})
    with BackendProcess(backend, timeout, 300) as started:
        yield started


def ask(process, ids, size=1):
    questions = [
        to_run(name, b"", [[("x", "int64", np.full(size, position))]], [])
        for position, name in enumerate(ids)
    ]
    return list(process.ask_each(questions))


@pytest.mark.parametrize("size", [1, 50_000], ids=["small", "more than a pipe holds"])
@pytest.mark.parametrize(
    ("fault", "status", "message"),
    [
        ("crash", "crash", CRASH),
        ("hang", "timeout", "no answer in 2 seconds"),
        ("eat", "crash", "stopped for using over 300 MB of memory"),
    ],
)
def test_a_failure_is_charged_to_its_own_case(process, queue_lengths, size, fault, status, message):
    ask(process, WARM_UP)
    queue_lengths.clear()
    ids = ["a", "b", fault, "c", "d"]
    replies = ask(process, ids, size)
    assert queue_lengths[0] > 2
    assert [it.status for it in replies] == ["ok", "ok", status, "ok", "ok"]
    assert replies[2].message == message
    assert [it.stderr for it in replies] == ids
    assert [it.outputs[1][-1] for it in replies if it.outputs] == [0, 1, 3, 4]
    assert [it.outputs[0][1] for it in replies[3:]] == [1, 2]
    assert [it.had_company for it in replies] == [True, True, True, False, True]


def test_each_queued_case_has_the_whole_time_limit(process, queue_lengths):
    ask(process, WARM_UP)
    assert {it.status for it in ask(process, ["slow"] * 6)} == {"ok"}
    assert queue_lengths[-1] == 6
    ask(process, ["slow"] * 2)
    assert queue_lengths[-2:] == [1, 1]


def test_a_leak_over_many_quick_cases_is_stopped(process):
    replies = process.ask_each([to_run("leak", b"", [[]], [])] * 2000)
    assert any("over 300 MB" in it.message for it in replies)


def test_only_a_backend_that_can_fork_is_spared_its_start(process):
    first, *crashes, last = ask(process, ["a", "crash", "crash", "b"])
    assert [it.status for it in crashes] == ["crash", "crash"]
    is_spared = first.outputs[0][0] == last.outputs[0][0]
    assert is_spared == (process.backend.options["forks"] == "yes")


def test_what_a_crash_leaves_behind_is_ended(process):
    crash, after = ask(process, ["abandon", "a"])
    assert (crash.status, after.status) == ("crash", "ok")
    wait_until(lambda: not is_alive(int(crash.stderr.split()[-1])), seconds=5)


def test_a_program_gets_one_request_at_a_time(queue_lengths):
    command = Backend("", ADAPTER, python=sys.executable).command()
    with BackendProcess(Backend("program", "", {"forks": "no"}, program=command)) as process:
        assert [it.stderr for it in ask(process, WARM_UP)] == WARM_UP
    assert set(queue_lengths) == {1}
