"""Small models for `debug`, and a way to run it that spares a new interpreter."""

import json
import os
from dataclasses import asdict
from pathlib import Path

import onnx
from onnx import parser

from onnx_conformance.cli import _status
from onnx_conformance.graphs.graph import all_nodes

PLANTED = "--backend=module:benchmarks.debugging.planted"
_ROOT = Path(__file__).parents[2]


def model_of(text, *, named=True, ir=9):
    """Each node has the name of its first output."""
    opsets = '"": 18, "com.microsoft": 1, "own": 1'
    model = parser.parse_model(f"<ir_version: {ir}, opset_import: [{opsets}]> {text}")
    for body in (model.graph, *model.functions) if named else ():
        for node in all_nodes(body.node):
            node.name = node.output[0]
    return model


class Debugger:
    def __init__(self, folder, monkeypatch, capsys):
        self.folder, self.out = folder, folder / "out"
        self._monkeypatch, self._capsys = monkeypatch, capsys
        monkeypatch.setenv("PYTHONPATH", f"{_ROOT}{os.pathsep}{_ROOT / 'tests'}")

    def __call__(self, model, *arguments, plant=None, status=None):
        """The record. What was printed is left in `printed`."""
        if not isinstance(model, Path):
            onnx.save(model_of(model) if isinstance(model, str) else model, self.folder / "m.onnx")
            model = self.folder / "m.onnx"
        if plant:
            self._monkeypatch.setenv("PLANTED", json.dumps(asdict(plant)))
            arguments += (PLANTED,)
        found = _status(["debug", str(model), "--out", str(self.out), *map(str, arguments)])
        self.printed = "".join(self._capsys.readouterr())
        assert found == (int(bool(plant)) if status is None else status), self.printed
        return json.loads((self.out / "debug.json").read_text()) if found < 2 else None


def groups(record):
    return sorted(it["nodes"] for it in record["wrong"])


def undecided(record):
    return {it["name"]: it["reason"] for it in record["undecided"]}
