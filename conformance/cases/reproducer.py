"""Writes a case as a folder that needs nothing of this package: a script, a model and a report."""

from __future__ import annotations

import importlib.util
import io
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from onnx_conformance import __version__
from onnx_conformance.backends import wire
from onnx_conformance.backends.catalog import BUILT_IN, Backend, adapter_class
from onnx_conformance.cases.export import tolerance_of, write_case
from onnx_conformance.errors import UsageError
from onnx_conformance.ir.files import write
from onnx_conformance.ir.values import to_plain, type_of
from onnx_conformance.judging.evidence import evidence_of, value_lines
from onnx_conformance.judging.trials import Trial
from onnx_conformance.reference.bounds.answers import value_of
from onnx_conformance.reports.pages.specification import specification_url
from onnx_conformance.reports.rendering import render
from onnx_conformance.results.result import Result

SCRIPT = "repro.py"
BUG_REPORT = "report.md"
# A copy of the adapter, so that the script makes the very calls that the run made.
CALLS_PACKAGE = "calls"
LARGEST_LITERAL = 48  # elements; a larger tensor goes in a file
_OWN_IMPORT = re.compile(r"\bfrom (onnx_conformance[\w.]*)\.(\w+) import")
_CALLING_MODULES = ("onnx_conformance.backends.adapter", "onnx_conformance.backends.reruns")


@dataclass(frozen=True)
class Reproducer:
    trial: Trial
    backend: Backend
    backend_version: str
    result: Result
    outputs: list[Any]  # what the backend answered, if it did, in one run after another

    @property
    def can_script(self) -> bool:
        """Only a built-in adapter that computes values stands without this package."""
        is_built_in = self.backend.adapter.startswith("onnx_conformance.backends.adapters.")
        is_ours = self.backend.adapter == BUILT_IN["reference"]
        if not is_built_in or is_ours or self.backend.infers:
            return False
        return not adapter_class(self.backend.adapter).rewrites

    def write(self, folder: Path, timeout: float) -> bool | None:
        """Whether the script fails as the case does, or None if it was not tried."""
        if folder.exists() and any(folder.iterdir()):
            raise UsageError(f"{folder} is not empty. Remove it, or choose another --out.")
        write_case(self.trial, folder)
        write(folder / BUG_REPORT, self._bug_report())
        if not self.can_script:
            return None
        for module in (*_CALLING_MODULES, self.backend.adapter.partition(":")[0]):
            _copy_module(module, folder / CALLS_PACKAGE)
        self._write_script(folder, known_wrong=False)
        if self.result.verdict not in ("wrong", "imprecise"):
            return None
        if self._fails(folder, timeout):
            return True
        # One tolerance cannot say all that the suite checks, such as the sign of a zero.
        self._write_script(folder, known_wrong=True)
        return self._fails(folder, timeout)

    def _write_script(self, folder: Path, known_wrong: bool) -> None:
        trial, literals = self.trial, _Literals(folder)
        output_types = dict(trial.outputs)
        expected = [to_plain(value_of(answer)) for answer in trial.all_expected]
        inputs, *further_inputs = (
            {name: literals.of(to_plain(value)) for name, value in run.inputs.items()}
            for run in trial.runs
        )
        threaded = adapter_class(self.backend.adapter).with_threads if trial.has_threads else {}
        module, _, adapter = self.backend.adapter.partition(":")
        script = render(
            "repro.py",
            result=self.result,
            backend=self.backend,
            version=self.backend_version,
            module=module.rpartition(".")[2],
            adapter=adapter,
            options=self.backend.options | threaded,
            inputs=inputs,
            further_inputs=further_inputs,
            repeats=trial.repeats,
            files=list(trial.serialized()[1]),
            input_types={name: type_of(value) for name, value in trial.inputs.items()},
            output_types=output_types,
            expected=[literals.of(value) for value in expected],
            has_containers=any("." in name for name in output_types.values()),
            tolerance=tolerance_of(trial.all_expected),
            known_wrong=[literals.of(value) for value in self.outputs] if known_wrong else [],
        )
        write(folder / SCRIPT, script)

    def _fails(self, folder: Path, timeout: float) -> bool:
        command = [self.backend.python or sys.executable, "-B", os.fspath(folder / SCRIPT)]
        try:
            ended = subprocess.run(command, capture_output=True, timeout=timeout, check=False)
        except subprocess.TimeoutExpired:
            return False
        return b"AssertionError" in ended.stderr

    def _bug_report(self) -> str:
        result = self.result
        evidence = result.evidence or evidence_of(self.trial, self.outputs or None)
        values = {
            role: "\n".join(value_lines(evidence.get(role, ())))
            for role in ("inputs", "expected", "actual")
        }
        return render(
            "bug.md",
            result=result,
            backend=self.backend,
            version=self.backend_version,
            model=evidence["model"],
            values=values,
            specification=specification_url(result.op, result.version, result.domain),
            has_script=self.can_script,
            versions=f"onnx {onnx.__version__}, onnx-conformance {__version__}",
        )


def _copy_module(module: str, package: Path) -> None:
    """Copy one of this package's modules, and those that it imports, into one flat package."""
    target = package / f"{module.rpartition('.')[2]}.py"
    if target.exists():
        return
    spec = importlib.util.find_spec(module)
    assert spec is not None and spec.origin is not None
    source = Path(spec.origin).read_text(encoding="utf-8")
    package.mkdir(exist_ok=True)
    (package / "__init__.py").touch()
    write(target, _OWN_IMPORT.sub(r"from .\2 import", source))
    for parent, name in _OWN_IMPORT.findall(source):
        _copy_module(f"{parent}.{name}", package)


class _Literals:
    """Writes values as Python, in the form in which an adapter takes them."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._files: dict[bytes, str] = {}

    def of(self, value: Any) -> str:
        chunks: list[bytes] = []
        description = wire.encode(value, chunks)
        return self._spell(wire.decode(description, io.BytesIO(b"".join(chunks))))

    def _spell(self, value: Any) -> str:
        if value is None or isinstance(value, str):
            return repr(value)
        if isinstance(value, list):
            return f"[{', '.join(map(self._spell, value))}]"
        if isinstance(value, dict):
            return f"{{{', '.join(f'{key!r}: {self._spell(it)}' for key, it in value.items())}}}"
        if isinstance(value, wire.RawTensor):
            return f"RawTensor({value.type!r}, {value.shape}, {self._bytes(value.data)})"
        if isinstance(value, np.generic):
            return f"{self._spell(np.asarray(value))}[()]"
        return f"{self._elements(value.ravel())}.reshape({value.shape})"

    def _elements(self, flat: np.ndarray[Any, Any]) -> str:
        if flat.dtype == object:
            return f"np.array({flat.tolist()!r}, object)"
        if flat.size <= LARGEST_LITERAL and flat.dtype.kind != "c":
            numbers = [float(str(it)) for it in flat] if flat.dtype.kind == "f" else flat.tolist()
            # Digits lose the payload of a NaN, which may be the point.
            if np.array(numbers, flat.dtype).tobytes() == flat.tobytes():
                listed = re.sub(r"inf|nan", r"np.\g<0>", repr(numbers))
                return f"np.array({listed}, {flat.dtype.name!r})"
        return f"np.frombuffer({self._bytes(flat.tobytes())}, {flat.dtype.name!r}).copy()"

    def _bytes(self, data: bytes) -> str:
        if len(data) <= LARGEST_LITERAL:
            return f"bytes.fromhex({data.hex()!r})"
        name = self._files.setdefault(data, f"tensor_{len(self._files) + 1}.bin")
        write(self._folder / name, data)
        return f"(HERE / {name!r}).read_bytes()"
