"""Finds the best script that ends as its case did, by trying them."""

from __future__ import annotations

import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

from onnx_conformance.backends.catalog import find_backend
from onnx_conformance.cases.scripts.script import EVALUATORS, Plan, Script
from onnx_conformance.cases.scripts.trying import SCRIPT, Ending, run_script
from onnx_conformance.ir.files import write
from onnx_conformance.results.result import Result

# What a report has room for.
LONGEST_SCRIPT = 42  # lines
LARGEST_SCRIPT = 8000  # characters


def fits_report(script: Script) -> bool:
    return script.length <= LONGEST_SCRIPT and len(script.text) <= LARGEST_SCRIPT


@dataclass(frozen=True)
class Workshop:
    folder: Path  # which has the case's files
    python: str | None
    timeout: float

    def leave_best(self, plan: Plan, result: Result, outputs: Sequence[Any]) -> tuple[Script, bool]:
        """The script that is now in the folder, and whether it ended as the case did."""
        endings: dict[str, tuple[Script, Ending]] = {}
        for variant in self._variants(plan):
            sharpened = replace(variant, faulty_outputs=outputs if result.aspect == "value" else ())
            for script in map(_fitted, (variant, sharpened)):
                if script is None or script.text in endings:
                    break
                ending = self._try(script)
                endings[script.text] = script, ending
                if ending.is_like(result):
                    return self._leave(script), True
                if ending.status != 0:
                    break
            if any(ending.status is None for _, ending in endings.values()):
                break  # each of the others would hang as long
        # One that runs to its end is at least sound.
        sound = (script for script, ending in endings.values() if ending.status == 0)
        return self._leave(next(sound, list(endings.values())[-1][0])), False

    def _variants(self, plan: Plan) -> Iterator[Plan]:
        """The best first. Text cannot say all that a file can, and needs onnx to be read."""
        is_evaluated = plan.rewrites and plan.trial.expected is not None
        evaluators = list(self._evaluators_for(plan)) if is_evaluated else []
        both = False, True
        for uses_adapter, evaluator, attaches_model in product(both, evaluators or [""], both):
            yield replace(
                plan, uses_adapter=uses_adapter, evaluator=evaluator, attaches_model=attaches_model
            )

    def _evaluators_for(self, plan: Plan) -> Iterator[str]:
        """Those that get the original model right, so that a failure is the rewriter's."""
        # Only onnx itself is sure to have the opset that its converter writes.
        is_converter = plan.backend.name == "onnx-version-converter"
        for name in reversed(EVALUATORS) if is_converter else EVALUATORS:
            backend = replace(find_backend(name), options=EVALUATORS[name])
            control = Plan(plan.trial, backend, "", attaches_model=True).script()
            if control and self._try(control).status == 0:
                yield name

    def _try(self, script: Script) -> Ending:
        self._leave(script)
        ending = run_script(self.folder, self.python, self.timeout)
        for name in {Path(it).parts[0] for it in script.files}:
            (shutil.rmtree if (self.folder / name).is_dir() else Path.unlink)(self.folder / name)
        return ending

    def _leave(self, script: Script) -> Script:
        for name, data in {**script.files, SCRIPT: script.text.encode()}.items():
            (self.folder / name).parent.mkdir(exist_ok=True)
            write(self.folder / name, data)
        return script


def _fitted(plan: Plan) -> Script | None:
    """With as little in files as lets a report hold it."""
    attached = replace(plan, attaches_model=True)
    plans = plan, attached, replace(attached, attaches_data=True)
    scripts = [script for it in plans if (script := it.script())]
    return next(filter(fits_report, scripts), scripts[0] if scripts else None)
