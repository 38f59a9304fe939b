"""Run folders with made-up results, for testing what reads them."""

import functools
import itertools
from dataclasses import replace

from onnx_conformance.ids import Query, format_id
from onnx_conformance.reports.analysis.tables import IndexedRun
from onnx_conformance.results.result import Result
from onnx_conformance.results.runs import Run, RunInfo

HOSTILE = (
    '</script><img src=x onerror="document.title=1"> **bold** [link](https://example.com) `tick`'
    " ```\n# Heading | 'single' ]]> {{ 7*7 }} \x1b[31m\x00\x07\r\u202e\ud800 end"
)
AXES = {
    "T": ("float32", "float16", "int8", "int64", "bool"),
    "axis": ("0", "1", "-1"),
    "operands": ("initializers", "inputs", "nodes", "constant"),
}
OPSETS = {1: (1,), 11: (11, 12), 13: (13, 14)}
_parse = functools.cache(Query.parse)


def evidence(actual="7"):
    shown = {"name": "y", "type": "float32", "shape": [2], "start": 0, "differing": [1]}
    return {
        "model": "case (float[2] x) => (float[2] y)",
        "inputs": [{**shown, "name": "x", "values": ["1", "2"], "differing": []}],
        "expected": [{**shown, "values": ["1", "2"]}],
        "actual": [{**shown, "values": ["1", actual]}],
    }


def grid(*ops, generator="plain", **fields):
    """Every combination of AXES and OPSETS, all passing."""
    return [
        Result(
            format_id(op, version, generator, dict(zip(AXES, values, strict=True), opset=opset)),
            *(op, version, opset),
            **{"kind": "valid", "verdict": "pass", "dtype": values[0], **fields},
        )
        for op in ops
        for version, opsets in OPSETS.items()
        for opset in opsets
        for values in itertools.product(*AXES.values())
    ]


def failing(results, verdict, *queries, **fields):
    """The results, with this verdict for those that match a query."""
    wanted = [Query.parse(query) for query in queries]
    usual = {"detail": "it went badly", "evidence": evidence()}
    if verdict in ("wrong", "imprecise"):
        usual["aspect"] = "value"
    return [
        replace(it, verdict=verdict, **usual | fields)
        if any(_matches(query, it) for query in wanted)
        else it
        for it in results
    ]


def _matches(query, result):
    case = _parse(result.id)
    return query.reaches(case.op, case.version, case.generator) and query.admits(case.params)


def make_run(folder, results, **fields):
    folder.mkdir(parents=True, exist_ok=True)
    usual = {
        "backend": "made",
        "backend_version": "1.0",
        "suite_version": "0.1.0",
        "onnx_version": "1.24.0",
        "started": "2026-01-01T00:00:00+00:00",
        "selection": {"profile": "standard"},
        "complete": True,
        "results": len(results),
    }
    RunInfo(**usual | fields).write(folder)
    (folder / "results.jsonl").write_text("".join(it.to_line() + "\n" for it in results))
    return Run.open(folder)


def address(folder, state=""):
    """Of the page in a folder."""
    return (folder / "index.html").as_uri() + state


def make_index(folder, results, **fields):
    return IndexedRun.read(make_run(folder, results, **fields))


def hostile_run(folder, **fields):
    """Every text that a backend or a user supplies is HOSTILE."""
    texts = {"detail": HOSTILE, "stderr": HOSTILE, "notes": (HOSTILE,), "stage": HOSTILE}
    results = failing(grid("Abs"), "error", "Abs:T=int8", evidence=evidence(HOSTILE), **texts)
    named = {"backend": HOSTILE, "backend_version": HOSTILE, "options": {HOSTILE: HOSTILE}}
    return make_run(folder, results, **named, cpu=HOSTILE, widened=[HOSTILE], **fields)
