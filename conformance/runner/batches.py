"""Divides a job into batches. Each is one pytest item, which costs more than a case does."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from onnx_conformance.cases import folders
from onnx_conformance.generators.planning.case import Case
from onnx_conformance.ir.schemas import OpVersion
from onnx_conformance.judging.trials import Drawn, Label, Preparer, Trial, label_of, write
from onnx_conformance.runner.job import Job, digest

FOLDERS_IN_BATCH = 100
# Under a time budget, every operator version gets its first case before any gets its second, and
# so on in rounds that start at these counts.
_ROUNDS = (0, 1, 2, 4, 8, 16, 40, 100, 300)
# All the cases together would fill the memory, so later rounds plan their version again.
_KEPT_PLANNED = 16

Step = Callable[[Any], Any]


@dataclass(slots=True)
class Generated:
    case: Case
    preparer: Preparer = field(default_factory=Preparer)

    @property
    def id(self) -> str:
        return self.case.id

    def label(self) -> Label:
        return label_of(self.case)

    def begin(self) -> Drawn:
        return self.preparer.draw(self.case)

    @property
    def steps(self) -> Sequence[Step]:
        return self.preparer.solve, write


@dataclass(frozen=True)
class Stored:
    root: Path
    id: str

    def label(self) -> Label:
        return Label(self.id, "unknown", 0, 0)

    def begin(self) -> Trial:
        return folders.load_trial(self.root, self.id)

    @property
    def steps(self) -> Sequence[Step]:
        return ()


# What an entry begins with is taken through its steps, and is then a trial.
Entry = Generated | Stored


@dataclass(frozen=True)
class Batch:
    name: str
    entries: Callable[[], Sequence[Entry]]  # planned only by the worker that runs the batch


def batches_of(job: Job) -> list[Batch]:
    if job.cases is not None:
        return _stored_batches(job, Path(job.cases))
    ops = job.selection.op_versions()
    if job.budget is None:
        return [Batch(str(op), partial(_generated, job, op)) for op in ops]

    openings: dict[OpVersion, tuple[list[Generated], int]] = {}

    def part(op: OpVersion, start: int, end: int | None) -> list[Generated]:
        if op in openings:
            opening, count = openings[op]
            if start >= count or min(end or count, count) <= len(opening):
                return opening[start:end]
        entries = _spread(_generated(job, op))
        openings[op] = entries[:_KEPT_PLANNED], len(entries)
        return entries[start:end]

    return [
        Batch(f"{op}/from{start}", partial(part, op, start, end))
        for start, end in zip(_ROUNDS, (*_ROUNDS[1:], None), strict=True)
        for op in _newest_of_each_first(ops)
    ]


def count_cases(job: Job) -> int:
    return sum(len(batch.entries()) for batch in batches_of(replace(job, budget=None)))


def _generated(job: Job, op: OpVersion) -> list[Generated]:
    """The forms of one computation stand together, so that it is worked out once."""
    preparer = Preparer()
    by_data: dict[Hashable, list[Generated]] = defaultdict(list)
    for case in job.selection.cases_of(op):
        if job.in_shard(case.id):
            by_data[case.data_key].append(Generated(case, preparer))
    return [entry for forms in by_data.values() for entry in forms]


def _stored_batches(job: Job, root: Path) -> list[Batch]:
    entries = [Stored(root, name) for name in folders.find_cases(root) if job.in_shard(name)]
    if job.budget is not None:
        entries.sort(key=lambda entry: digest(entry.id))
    return [
        Batch(f"folders/{start}", entries[start : start + FOLDERS_IN_BATCH].copy)
        for start in range(0, len(entries), FOLDERS_IN_BATCH)
    ]


def _newest_of_each_first(ops: Sequence[OpVersion]) -> list[OpVersion]:
    newer: Counter[str] = Counter()
    places = {}
    for op in reversed(ops):
        places[op] = newer[op.name], digest(op.name)
        newer[op.name] += 1
    return sorted(ops, key=places.__getitem__)


def _spread(entries: list[Generated]) -> list[Generated]:
    """Valid cases first; among them, those that bring a generator, type or form not yet seen."""
    seen: Counter[tuple[str, str]] = Counter()
    places: dict[str, tuple[bool, int, int]] = {}
    for entry in sorted(entries, key=lambda it: (it.case.kind != "valid", digest(it.id))):
        case = entry.case
        forms = [(axis, value) for axis, value in vars(case.form).items() if axis != "opset"]
        features = [("generator", case.generator), *case.types.items(), *forms]
        places[entry.id] = case.kind != "valid", min(seen[it] for it in features), len(places)
        seen.update(features)
    return sorted(entries, key=lambda it: places[it.id])
