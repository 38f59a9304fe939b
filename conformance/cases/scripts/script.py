"""Puts a script together: the model, the values, the calls and the check."""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from textwrap import indent
from typing import Any

from onnx import ModelProto

from onnx_conformance.backends.catalog import Backend, adapter_class
from onnx_conformance.cases.folders import MODEL_FILE
from onnx_conformance.cases.scripts import adapted, checks
from onnx_conformance.cases.scripts.calls import Calls, Setting, lines
from onnx_conformance.cases.scripts.literals import DATA_FILE, Literals, text_of_model
from onnx_conformance.cases.scripts.runtimes import RUNTIMES, kind_of
from onnx_conformance.cases.scripts.tools import INFERENCES, REWRITERS
from onnx_conformance.ir.values import Value, to_plain
from onnx_conformance.judging.inference import question_of_types
from onnx_conformance.judging.rewriting import complaint_about
from onnx_conformance.judging.trials import Trial
from onnx_conformance.reports.text import one_line

RIGHT = "The answer is right."
# The model as shape inference is given it.
_BARE_MODEL_FILE = "model_without_shapes.onnx"
_OWN_MODULES = ("ctypes", "importlib", "os", "subprocess", "sys", "tempfile")
_IMPORTS = {
    "Path": "from pathlib import Path",
    "ml_dtypes": "import ml_dtypes",
    "np": "import numpy as np",
    "onnx": "import onnx",
}
# What runs a rewritten model, each with its options.
EVALUATORS = {"onnxruntime": {"optimization": "none"}, "onnx-reference": {}}
_WIDTH = 100
_MOST_LISTED = 6  # items, on a line each


@dataclass(frozen=True)
class Script:
    text: str
    files: Mapping[str, bytes]  # that it needs beside those of the case
    has_model: bool  # whether it shows the model
    needs_folder: bool
    uses_adapter: bool

    @property
    def length(self) -> int:
        return self.text.count("\n")


@dataclass(frozen=True)
class Plan:
    """One way to write a case's script."""

    trial: Trial
    backend: Backend
    version: str
    rewrites: bool = False
    uses_adapter: bool = False
    attaches_model: bool = False
    attaches_data: bool = False
    evaluator: str = ""  # of a rewritten model. With none, only the checker sees it
    faulty_outputs: Sequence[Any] = ()  # if given, the check is sharpened to show their fault

    def script(self) -> Script | None:
        """None if there are no calls of the backend's own API for this case."""
        literals = Literals(0) if self.attaches_data else Literals()
        model, model_file = self._model()
        is_inline = not (self.attaches_model or self.trial.has_external_data)
        text = text_of_model(model) if is_inline else None
        calls = self._calls("model.SerializeToString()" if text else "path")
        if calls is None:
            return None

        values, body = self._values(literals), self._body(calls, literals)
        opening = _opening(_names_in(lines(values, body)), text, model_file)
        rest = "\n\n".join(filter(None, [lines(opening, values), body]))
        used = _names_in(lines(calls.imports, rest))
        files = literals.files()
        if self.backend.infers and not text:
            files[model_file] = model.SerializeToString()
        if self.uses_adapter:
            files |= adapted.copies_for(self.backend)
        return Script(
            text=f"{lines(_imports(used), calls.imports)}\n\n{rest}\n",
            files=files,
            has_model=bool(text),
            needs_folder="HERE" in used or self.uses_adapter,
            uses_adapter=self.uses_adapter,
        )

    def _model(self) -> tuple[ModelProto, str]:
        if self.backend.infers:
            return ModelProto.FromString(question_of_types(self.trial).chunks[0]), _BARE_MODEL_FILE
        return self.trial.model, MODEL_FILE

    def _calls(self, source: str) -> Calls | None:
        backend, kind = self.backend, kind_of(self.backend)
        setting = Setting(self.trial, backend.options, self.version, source)
        if self.uses_adapter:
            calls = adapted.through_adapter(backend, setting, rewrites=self.rewrites)
        else:
            known = INFERENCES if backend.infers else REWRITERS if self.rewrites else RUNTIMES
            if kind not in known:
                return None
            if self.trial.has_threads:
                options = backend.options | adapter_class(backend.adapter).with_threads
                setting = replace(setting, options=options)
            if (own := known[kind](setting)) is None:
                return None
            calls = own
        return self._evaluated(calls) if self.rewrites else calls

    def _evaluated(self, rewriting: Calls) -> Calls:
        """The rewritten model is held to whatever of onnx's checker the original passes."""
        passed = [it for it in (False, True) if not complaint_about(self.trial.model, it)]
        load = lines(
            rewriting.load, passed and f"onnx.checker.check_model(model, full_check={passed[-1]})"
        )
        if not self.evaluator:
            return replace(rewriting, load=load)
        setting = Setting(self.trial, EVALUATORS[self.evaluator], "", "model.SerializeToString()")
        running = RUNTIMES[self.evaluator](setting)
        imports = dict.fromkeys(lines(rewriting.imports, running.imports).splitlines())
        kept = (
            "inputs = {it.name: inputs[it.name] for it in model.graph.input if it.name in inputs}"
        )
        return Calls(
            lines(*imports),
            lines(load, running.load),
            running.outputs,
            lines(kept, running.before_run),
        )

    @property
    def _is_checked(self) -> bool:
        return self.trial.expected is not None and (bool(self.evaluator) or not self.rewrites)

    def _values(self, literals: Literals) -> str:
        def entries(inputs: Mapping[str, Value]) -> list[str]:
            is_raw = self.uses_adapter and not self.rewrites
            return [
                f"{name!r}: {literals.of(to_plain(it), raw=is_raw)}" for name, it in inputs.items()
            ]

        trial = self.trial
        if self.backend.infers:
            expected = self._is_checked and _listed("expected", [*checks.expected_types(trial)])
            return lines(expected)
        if trial.further_runs:
            runs = _listed("runs", [f"{{{', '.join(entries(it.inputs))}}}" for it in trial.runs])
            inputs = lines(runs, self.uses_adapter and "inputs = runs[0]")
        else:
            inputs = _listed("inputs", entries(trial.inputs), "{}")
        expected = self._is_checked and _listed("expected", checks.expected_values(trial, literals))
        return lines(inputs, expected)

    def _body(self, calls: Calls, literals: Literals) -> str:
        trial, label = self.trial, self.trial.label
        run = lines(calls.before_run, calls.outputs and f"outputs = {calls.outputs}")
        if trial.further_runs and calls.outputs and not calls.is_all:
            each = lines(calls.before_run, f"outputs += {calls.outputs}")
            run = lines("outputs = []", "for inputs in runs:", _indented(each))
        if label.kind == "invalid":
            return lines(
                f"try:  # {one_line(label.reason, 300)}",
                _indented(lines(calls.load, run)),
                "except Exception as error:",
                '    print("Refused, as it should be:", error)',
                "else:",
                '    raise AssertionError("accepted an invalid model")',
            )
        if label.kind == "unspecified":
            shown = f"print(outputs)  # Any answer will do. {one_line(label.reason, 300)}"
            return lines(calls.load, run, run and shown)
        if not self._is_checked:
            return lines(calls.load, 'print("The checker accepts the model, which was not run.")')

        check = (checks.check_of_types if self.backend.infers else checks.check_of_values)(trial)
        if self.faulty_outputs:
            check = lines(check, checks.sharper_check(trial, self.faulty_outputs, literals))
        run = lines(run, check)
        if trial.repeats and not trial.further_runs:
            loop = f"for _ in range({trial.repeats + 1}):  # a race seldom shows in one run"
            run = lines(loop, _indented(run))
        return lines(calls.load, run, f'print("{RIGHT}")')


def _indented(code: str) -> str:
    return indent(code, "    ")


def _listed(name: str, items: Sequence[str], brackets: str = "[]") -> str:
    line = f"{name} = {brackets[0]}{', '.join(items)}{brackets[1]}"
    if len(line) <= _WIDTH or not 1 < len(items) <= _MOST_LISTED:
        return line
    return lines(f"{name} = {brackets[0]}", *(f"    {it}," for it in items), brackets[1])


def _names_in(code: str) -> set[str]:
    return {it.id for it in ast.walk(ast.parse(code)) if isinstance(it, ast.Name)}


def _opening(used: set[str], model_text: str | None, model_file: str) -> str:
    """Defines those of `HERE`, `model`, `path`, `folder` and `data` that are used."""
    is_saved = model_text is not None and "path" in used
    return lines(
        (model_text is None or used & {"HERE", "data"})
        and "HERE = Path(__file__).resolve().parent",
        model_text and f"model = onnx.parser.parse_model(r'''\n{model_text}\n''')",
        (is_saved or "folder" in used) and "folder = tempfile.TemporaryDirectory()",
        is_saved and 'path = folder.name + "/model.onnx"\nonnx.save(model, path)',
        model_text is None and f'path = str(HERE / "{model_file}")',
        model_text is None and "model" in used and "model = onnx.load(path)",
        "data" in used and f'data = np.load(HERE / "{DATA_FILE}")',
    )


def _imports(used: set[str]) -> str:
    own = [it for it in _OWN_MODULES if it in used]
    return lines(
        own and f"import {', '.join(own)}", *(it for name, it in _IMPORTS.items() if name in used)
    )
