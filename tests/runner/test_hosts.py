"""Workers that are reached over sockets on loopback, each in a folder of its own."""

import socket
import subprocess
import sys
from collections import Counter

import psutil
import pytest

from support.cases import unvaried
from support.commands import (
    FAULTY,
    NO_VARIATIONS,
    call,
    environment,
    has_results,
    results,
    start,
    wait_until,
)

SERVER = """
import sys
import execnet.script.socketserver as server
from execnet.gateway_base import get_execmodel
server.execmodel = get_execmodel("thread")
listener = server.bind_and_listen(("127.0.0.1", 0), server.execmodel)
print(listener.getsockname()[1], file=sys.stderr, flush=True)
server.startserver(listener, loop=True)
"""


@pytest.fixture
def hosts(tmp_path):
    """Two servers, by their `--tx` specs."""
    servers = {}
    for name in ("first", "second"):
        (tmp_path / name).mkdir()
        server = subprocess.Popen(
            [sys.executable, "-c", SERVER],
            cwd=tmp_path / name,
            env=environment(DELAY="0.01"),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
        )
        servers[f"socket=127.0.0.1:{int(server.stderr.readline())}"] = server
    yield servers
    for server in servers.values():
        server.kill()
        server.communicate()


def test_a_host_that_is_killed_loses_no_case(tmp_path, hosts):
    out = tmp_path / "run"
    queries, workers = ("Expand", "Concat/1", "Tile"), [f"--tx={it}" for it in hosts]
    process = start("run", *queries, NO_VARIATIONS, FAULTY, "--out", out, *workers)
    doomed_spec, doomed = next(iter(hosts.items()))
    wait_until(lambda: has_results(out) and psutil.Process(doomed.pid).children(), 60)
    doomed.kill()
    _, err = process.communicate(timeout=200)
    assert process.returncode == 0, err
    assert doomed_spec in err
    found = results(out)
    assert found.keys() == {case.id for case in unvaried(*queries)}
    assert {result["verdict"] for result in found.values()} == {"pass"}


def test_a_host_that_does_not_answer_is_an_error(tmp_path):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        spec = f"socket=127.0.0.1:{unheard.getsockname()[1]}"
        said = call("run", "Size", f"--tx={spec}", "--out", tmp_path, status=3)
    assert "Connection refused" in said


@pytest.mark.slow
def test_hosts_share_the_lanes_of_an_exploration_and_send_back_what_they_find(tmp_path, hosts):
    scope = tmp_path / "few.toml"
    scope.write_text('operators = ["Add", "Relu", "Neg"]\ntypes = ["float32"]\nopsets = "17"\n')
    faulty = ["--backend=adapter:support.quirky_backend:Quirky", "--option=quirks=fusion"]
    arguments = ["explore", *faulty, f"--scope={scope}", "--graphs=16", "--nodes=3-6"]
    out = tmp_path / "out"
    said = call(*arguments, *(f"--tx={it}" for it in hosts), "--out", out)
    assert "Add -> Relu: gives wrong values with the optimizer on" in said
    found = results(out)
    assert Counter(name.split("-")[1] for name in found) == dict.fromkeys("01234567", 2)
    saved = {it.parent.name for it in out.glob("cases/*/model.onnx")}
    assert saved == {name for name, it in found.items() if it["verdict"] == "wrong"}
