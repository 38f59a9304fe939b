"""What `repro` takes from earlier runs: a finding's case, and a version on which it passed."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import click
from click.core import ParameterSource

from onnx_conformance.backends.catalog import Backend
from onnx_conformance.cases.folders import load_trial
from onnx_conformance.cases.preparing import prepare
from onnx_conformance.cases.reselecting import finding_named
from onnx_conformance.cases.selection import find_case
from onnx_conformance.cli.run import default_folder
from onnx_conformance.errors import UsageError
from onnx_conformance.judging.trials import Trial
from onnx_conformance.reports.analysis.tables import IndexedRun
from onnx_conformance.results.last_good import GoodVersion, last_good
from onnx_conformance.results.runs import RUN_FILE, Run
from onnx_conformance.runner.discoveries import CASES_FOLDER
from onnx_conformance.runner.nightly import Archive
from onnx_conformance.runner.recorder import PREVIOUS_FOLDER
from onnx_conformance.systems.shells import join_command


def runs_in(named: Sequence[Path], backend: Backend) -> list[Run]:
    """Each run with the one before it: the named ones first, then those in the default places."""
    # `Run.open` says what is wrong with a folder that holds no run.
    runs = [run for folder in named for run in _runs_at(folder, backend) or [Run.open(folder)]]
    for folder in (default_folder(backend.name), default_folder("nightly")):
        try:
            runs += _runs_at(folder, backend)
        except UsageError as error:
            click.echo(f"warning: {error}", err=True)
    return list({run.folder.resolve(): run for run in runs}.values())


def _runs_at(folder: Path, backend: Backend) -> list[Run]:
    """The latest first. The folder is a run's, or nightly's, or one of its archive."""
    found = [Run.open(it) for it in (folder, folder / PREVIOUS_FOLDER) if (it / RUN_FILE).exists()]
    archives = [Archive.of(folder, backend.name), Archive(folder)]
    if folder.name == "latest":
        archives.append(Archive(folder.parent))
    return found + [run for archive in archives for run in reversed(archive.runs())]


def trial_of_finding(typed: str, runs: Sequence[Run], backend: Backend) -> Trial:
    """The case that stands for a finding of the first run."""
    if not runs:
        raise UsageError(f"{typed!r} names a finding. Say of which run, with --run.")
    run = runs[0]
    finding = finding_named(typed, IndexedRun.read(run))
    _require_its_backend(run, backend)
    named = [it for it in finding.causes if it.id == typed.strip().lstrip("#").lower()]
    case_id = named[0].cases[0] if named and named[0].cases else finding.example.id

    selection = run.info.selection
    if not (selection.get("explore") or selection.get("cases")):
        return prepare(find_case(case_id))
    root = run.folder / CASES_FOLDER if selection.get("explore") else Path(str(selection["cases"]))
    if not (root / case_id).exists():
        raise UsageError(f"The finding's case, {case_id}, is not stored in {root}.")
    stored = load_trial(root, case_id)
    if selection.get("explore"):  # its stored tolerance is looser than the reference's bounds
        return Trial.of_model(case_id, stored.model, stored.inputs)
    return stored


def _require_its_backend(run: Run, backend: Backend) -> None:
    """A program that a stored file names is never started unasked, and nor is another tested."""
    info, source = run.info, click.get_current_context().get_parameter_source("backend")
    is_chosen = source is not ParameterSource.DEFAULT or backend.options or backend.python
    if is_chosen or (info.backend, info.options, info.python) == (backend.name, {}, None):
        return
    flags = [f"--backend={info.backend}"]
    flags += [f"--option={key}={it}" for key, it in info.options.items() if key != "module"]
    flags += [f"--python={info.python}"] if info.python else []
    raise UsageError(f"The run in {run.folder} is of another backend. Add {join_command(flags)}")


def good_version(
    runs: Sequence[Run], case_id: str, backend: Backend, version: str
) -> GoodVersion | None:
    """A damaged run costs the report only this line."""
    try:
        return last_good(runs, case_id, backend.name, backend.options, version)
    except UsageError as error:
        click.echo(f"warning: {error}", err=True)
        return None
