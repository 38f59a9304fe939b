"""Decides which of the failures among a node's cases are that node's."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from onnx_conformance.check.matching import Candidate, Match
from onnx_conformance.check.traits import SET, UNFOLDED, Traits
from onnx_conformance.reports.results import Result
from onnx_conformance.reports.text import listing, plural
from onnx_conformance.reports.verdicts import FAILURES, FATAL, UNSCORED

# Worst first.
LEVELS = ("fails", "may-fail", "untested", "imprecise", "passes")


@dataclass(frozen=True)
class Problem:
    level: str
    claim: str  # such as "unsupported in all 12 cases"
    example: Result


@dataclass(frozen=True)
class Assessment:
    problems: Sequence[Problem] = ()
    gaps: Sequence[str] = ()
    passed: int = 0
    set_aside: int = 0  # failures that may need something that the node does not have
    approximated: Sequence[str] = ()  # the attributes whose exact value no case has

    @property
    def level(self) -> str:
        levels = [it.level for it in self.problems] + ["untested"] * len(self.gaps)
        return min(levels, key=LEVELS.index, default="passes")


@dataclass(frozen=True, eq=False)
class _Outcome:
    candidate: Candidate
    result: Result
    differences: frozenset[tuple[str, str]]

    @property
    def traits(self) -> Traits:
        return self.candidate.traits

    @property
    def works(self) -> bool:
        return self.result.verdict in ("pass", "imprecise")


def assess(match: Match, results: Mapping[str, Result]) -> Assessment:
    node, gaps = match.traits, list(match.gaps)
    ran = [
        _Outcome(it, results[it.case.id], node.differences(it.traits)) for it in match.candidates
    ]
    outcomes = [it for it in ran if _counts(it.result)]
    passed = sum(it.result.verdict == "pass" for it in outcomes)
    if ran and not any(it.result.kind == "valid" for it in outcomes):
        return Assessment(gaps=[*gaps, f"its cases could not be run: {ran[0].result.detail}"])
    if not match.is_close:
        return Assessment(gaps=gaps + [_of_nearest(outcomes)] * bool(outcomes))

    failures = [it for it in outcomes if it.result.verdict != "pass"]
    for scope, group in _failing_throughout(node, outcomes):
        worst = _example(group)
        verdicts = [it for it in FAILURES if any(it == one.result.verdict for one in group)]
        count = f"all {len(group)} cases" if len(group) > 1 else "the only case"
        claim = f"{' or '.join(verdicts)} in {count} {scope}"
        return Assessment([Problem("fails", claim, worst)], gaps, passed)

    relevant = [it for it in failures if _is_relevant(it, outcomes)]
    causes: dict[tuple[str, str], list[_Outcome]] = {}
    for failure in sorted(relevant, key=lambda it: FAILURES.index(it.result.verdict)):
        condition = _condition(node, failure, outcomes)
        causes.setdefault((failure.result.verdict, condition), []).append(failure)
    problems = [
        Problem(
            "imprecise" if verdict == "imprecise" else "may-fail",
            f"{verdict} in {len(group)} of {plural(len(outcomes), 'case')}, {condition}",
            _example(group),
        )
        for (verdict, condition), group in causes.items()
    ]
    op = match.candidates[0].case.op
    approximated = [
        name
        for name, value in node.details.items()
        if name in op.attributes and all(it.traits.details.get(name) != value for it in outcomes)
    ]
    return Assessment(problems, gaps, passed, len(failures) - len(relevant), approximated)


def _counts(result: Result) -> bool:
    return result.verdict not in UNSCORED if result.kind == "valid" else result.verdict in FATAL


def _of_nearest(outcomes: Sequence[_Outcome]) -> str:
    failures = [it for it in outcomes if not it.works]
    if not failures:
        return f"the nearest cases ({len(outcomes)}) give right answers"
    example = _example(failures)
    count = f"{len(failures)} of the {len(outcomes)} nearest cases"
    return f"{count} fail, which may not concern it: {example.verdict}: {example.detail}"


def _example(failures: Sequence[_Outcome]) -> Result:
    """The one that is most like the node."""
    return min(
        failures, key=lambda it: (not it.traits.has_ordinary_data, len(it.differences))
    ).result


def _failing_throughout(
    node: Traits, outcomes: Sequence[_Outcome]
) -> Iterator[tuple[str, list[_Outcome]]]:
    """Groups of cases that share something with the node, and of which none works."""
    working = [it for it in outcomes if it.works]
    if not working:
        yield "like it", [it for it in outcomes if not it.differences] or list(outcomes)
    groups = [("that are most like it", "", [it for it in outcomes if not it.differences])]
    for feature in sorted(node.features):
        having = [it for it in outcomes if feature in it.traits.features]
        groups.append((f"with {feature}", feature.subject, having))
    for name, value in node.details.items():
        having = [it for it in outcomes if it.traits.details.get(name) == value]
        groups.append((f"with the same {name}", name, having))
    cleared = frozenset().union(*(it.differences for it in working))
    for scope, subject, group in groups:
        if any(it.works for it in group):
            continue
        # Wrong values that turn up outside the group too are due to something else.
        outside = [it for it in outcomes if it not in group and it.traits.has_ordinary_data]
        if any(map(_has_wrong_values, group)) and any(map(_has_wrong_values, outside)):
            continue
        witnesses = [
            it for it in group if all(name == subject for name, _ in it.differences - cleared)
        ]
        # One case, or cases with data that the node may never see, could fail for their data.
        if sum(it.traits.has_ordinary_data or not _open(node, it) for it in witnesses) > 1:
            yield scope, witnesses


def _has_wrong_values(outcome: _Outcome) -> bool:
    return (outcome.result.verdict, outcome.result.aspect) == ("wrong", "value")


def _is_relevant(failure: _Outcome, outcomes: Sequence[_Outcome]) -> bool:
    """Whether the ways in which the case differs from the node fail to explain the failure."""
    if not failure.differences:
        return True
    passing = [it for it in outcomes if it.result.verdict == "pass"]
    if any(it.differences < failure.differences and _is_twin(it, failure) for it in passing):
        return False
    if failure.result.verdict == "imprecise" and not passing:
        return True
    return any(it.differences >= failure.differences for it in passing)


def _is_twin(first: _Outcome, second: _Outcome) -> bool:
    """Whether both have the same class of data."""
    one, other = first.candidate.case, second.candidate.case
    return (
        one.generator == other.generator and one.template.recipe.tags == other.template.recipe.tags
    )


def _open(node: Traits, outcome: _Outcome) -> list[str]:
    """What the case has that the node may or may not meet at run time."""
    features = sorted(outcome.traits.features - node.features)
    return [str(it) for it in features if it.kind != SET]


def _condition(node: Traits, failure: _Outcome, outcomes: Sequence[_Outcome]) -> str:
    for feature in sorted(it for it in node.possible if it.kind == UNFOLDED):
        detail = f"origin of {feature.subject}"
        unfolded = [it for it in outcomes if it.traits.details.get(detail) == "computed"]
        if failure in unfolded and not any(it.works for it in unfolded):
            return f"with {feature}"
    if features := _open(node, failure):
        return f"depending on the data: seen with {listing(features, 3)}"
    return "depending on the data"
