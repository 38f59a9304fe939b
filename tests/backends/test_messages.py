"""A long message keeps the line with the diagnostic, wherever it stands."""

import pytest

from onnx_conformance.backends.catalog import Backend
from onnx_conformance.backends.process import BackendProcess
from onnx_conformance.backends.questions import to_run
from onnx_conformance.ir.messages import gist, shortened
from onnx_conformance.reports.analysis.findings import find
from support.commands import environment
from support.made_runs import failing, grid, make_index
from support.scripted_backend import CAUSE, buried


@pytest.mark.parametrize(("before", "after"), [(0, 900), (1, 900), (450, 450), (900, 0)])
def test_wherever_it_stands(before, after):
    short = shortened(buried(before, after), 2000)
    assert len(short) <= 2000
    assert gist(short) == CAUSE or (not before and short.startswith(CAUSE))
    assert shortened(short, 2000) == short


@pytest.mark.parametrize(("request_id", "status"), [("ramble", "error"), ("abort", "crash")])
def test_it_reaches_the_reply(monkeypatch, request_id, status):
    monkeypatch.setenv("PYTHONPATH", environment()["PYTHONPATH"])
    backend = Backend("scripted", "support.scripted_backend:ScriptedAdapter", {"forks": "no"})
    with BackendProcess(backend) as process:
        reply = process.ask(to_run(request_id, b"", [[]], []))
    assert reply.status == status
    assert CAUSE in reply.message and CAUSE in reply.stderr
    assert len(reply.stderr) <= 4000


def test_it_is_what_a_finding_shows(tmp_path):
    results = failing(grid("Abs"), "error", "Abs:T=int8", detail=buried(20, 20))
    (finding,) = find(make_index(tmp_path, results))
    assert finding.message == CAUSE
