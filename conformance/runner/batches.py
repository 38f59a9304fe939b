"""Divides a job into batches. Each is one pytest item, which costs more than a case does."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from onnx_conformance.cases import folders
from onnx_conformance.cases.preparing import steps_for
from onnx_conformance.cases.quick import quick_cases
from onnx_conformance.generators.planning.case import Case
from onnx_conformance.generators.recipes.registry import distance_from_common_opset
from onnx_conformance.ir.schemas import PATTERN_DOMAIN, OpVersion
from onnx_conformance.judging.trials import Label
from onnx_conformance.runner.job import Job, digest
from onnx_conformance.variations.varied import Varied, label_of

FOLDERS_IN_BATCH = 100
# Under a time budget, the cases of `quick` come first. Every operator version gets its first before
# any gets its second, and so on in rounds that start at these counts. Then the same for the rest.
_ROUNDS = {"quick": (0, 1, 2, 4, 8, 16), "rest": (0, 40, 300)}
# All the cases together would fill the memory, so later rounds plan their version again.
_KEPT_PLANNED = 16


@dataclass(slots=True)
class Entry:
    label: Label
    source: Any
    steps: Sequence[Callable[[Any], Any]]  # which turn the source into a trial

    @classmethod
    def of(cls, case: Case) -> Entry:
        return cls(label_of(case), case, steps_for(case))


@dataclass(frozen=True)
class Batch:
    name: str
    entries: Callable[[], Sequence[Entry]]  # planned only by the worker that runs the batch
    lane: int | None = None  # of an exploration, which has no entries


def batches_of(job: Job) -> list[Batch]:
    if job.exploration is not None:
        return [Batch(f"lane/{it}", list, it) for it in range(job.exploration.lanes)]
    if job.cases is not None:
        return _stored_batches(job, Path(job.cases))
    ops = job.selection.op_versions()
    if job.budget is None:
        return [Batch(str(op), partial(_entries, partial(_cases, job, op))) for op in ops]

    openings: dict[OpVersion, tuple[list[Case], dict[str, int]]] = {}

    def part(op: OpVersion, tier: str, start: int, end: int | None) -> list[Case]:
        if op in openings:
            opening, counts = openings[op]
            if start >= counts[tier]:
                return []
            if tier == "quick" and min(end or counts[tier], counts[tier]) <= len(opening):
                return opening[start:end]
        tiers = _tiers(job, op)
        openings[op] = tiers["quick"][:_KEPT_PLANNED], {it: len(tiers[it]) for it in tiers}
        return tiers[tier][start:end]

    return [
        Batch(f"{op}/{tier}{start}", partial(_entries, partial(part, op, tier, start, end)))
        for tier, starts in _ROUNDS.items()
        for start, end in zip(starts, (*starts[1:], None), strict=True)
        for op in _one_of_each_first(ops)
    ]


def count_cases(job: Job) -> int:
    return sum(len(batch.entries()) for batch in batches_of(replace(job, budget=None)))


def _entries(planned: Callable[[], Sequence[Case]]) -> list[Entry]:
    return list(map(Entry.of, planned()))


def _cases(job: Job, op: OpVersion) -> list[Case]:
    """The forms of one computation stand together, so that it is worked out once."""
    by_data: dict[Hashable, list[Case]] = defaultdict(list)
    for case in job.selection.cases_of(op):
        if job.in_shard(case.id):
            by_data[case.data_key].append(case)
    return [case for forms in by_data.values() for case in forms]


def _stored_batches(job: Job, root: Path) -> list[Batch]:
    names = [name for name in folders.find_cases(root) if job.in_shard(name)]
    if job.budget is not None:
        names.sort(key=digest)
    steps = [partial(folders.load_trial, root)]
    entries = [Entry(Label(name, "unknown", 0, 0), name, steps) for name in names]
    return [
        Batch(f"folders/{start}", entries[start : start + FOLDERS_IN_BATCH].copy)
        for start in range(0, len(entries), FOLDERS_IN_BATCH)
    ]


def _one_of_each_first(ops: Sequence[OpVersion]) -> list[OpVersion]:
    """Of each operator, the version that most backends have. Patterns come after those."""
    earlier: Counter[str] = Counter()
    places = {}
    for op in sorted(ops, key=lambda it: (it.deprecated, distance_from_common_opset(it))):
        places[op] = earlier[op.name] + (op.domain == PATTERN_DOMAIN), digest(op.name)
        earlier[op.name] += 1
    return sorted(ops, key=places.__getitem__)


def _tiers(job: Job, op: OpVersion) -> dict[str, list[Case]]:
    """The very first is the plain case in float32."""
    cases = job.selection.cases_of(op)
    plain = (it for it in cases if it.kind == "valid" and "float32" in it.types.values())
    quick = dict.fromkeys([*islice(plain, 1), *quick_cases(op, cases)])
    tiers = {"quick": list(quick), "rest": _spread([it for it in cases if it not in quick])}
    return {name: [it for it in own if job.in_shard(it.id)] for name, own in tiers.items()}


def _spread(cases: list[Case]) -> list[Case]:
    """Valid cases first; among them, those that bring a generator, type or form not yet seen.

    A variation comes after the first case of each generator, without which it would say little.
    """
    seen: Counter[tuple[str, str]] = Counter()
    places: dict[str, tuple[bool, int, int]] = {}
    for case in sorted(
        cases, key=lambda it: (it.kind != "valid", isinstance(it, Varied), digest(it.id))
    ):
        forms = [(axis, value) for axis, value in vars(case.form).items() if axis != "opset"]
        features = [("generator", case.generator), *case.types.items(), *forms]
        novelty = min(seen[it] for it in features) + isinstance(case, Varied)
        places[case.id] = case.kind != "valid", novelty, len(places)
        seen.update(features)
    return sorted(cases, key=lambda it: places[it.id])
