"""Decides which of the failures among a node's cases are that node's."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from onnx_conformance.check.matching import Candidate, Match
from onnx_conformance.graphs.traits import SET, UNFOLDED, Trait, Traits
from onnx_conformance.reports.text import listing, plural
from onnx_conformance.results.result import Result
from onnx_conformance.results.verdicts import FAILURES, FATAL, UNSCORED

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
    set_aside: int = 0  # failures that may need something that the node does not have
    approximated: Sequence[str] = ()  # the attributes whose value no case without a conflict has

    @property
    def level(self) -> str:
        levels = [it.level for it in self.problems] + ["untested"] * len(self.gaps)
        return min(levels, key=LEVELS.index, default="passes")


@dataclass(frozen=True, eq=False)
class _Outcome:
    candidate: Candidate
    result: Result
    conflicts: frozenset[Trait]
    differences: frozenset[Trait]

    @property
    def traits(self) -> Traits:
        return self.candidate.traits

    @property
    def works(self) -> bool:
        return self.result.verdict in ("pass", "imprecise")


def assess(match: Match, results: Mapping[str, Result]) -> Assessment:
    if match.gaps:
        return Assessment(gaps=match.gaps)
    node = match.traits
    ran = [
        _Outcome(it, results[it.case.id], node.conflicts(it.traits), node.differences(it.traits))
        for it in match.candidates
    ]
    refusals = _refusals_of(results[case.id] for case in match.controls)
    outcomes = [it for it in ran if _counts(it.result) and it.result.detail not in refusals]
    matching = [it for it in ran if it.result.kind == "valid" and not it.conflicts] or ran
    if not any(it in outcomes for it in matching):
        detail = matching[0].result.detail
        cause = "the backend refuses a model with no inputs" if detail in refusals else detail
        return Assessment(gaps=[f"its cases could not be run: {cause}"])
    for scope, group in _failing_throughout(node, outcomes):
        verdicts = [it for it in FAILURES if any(it == one.result.verdict for one in group)]
        count = f"all {len(group)} cases" if len(group) > 1 else "the only case"
        claim = f"{' or '.join(verdicts)} in {count} {scope}"
        return Assessment([Problem("fails", claim, _example(group))])

    failures = [it for it in outcomes if it.result.verdict != "pass"]
    relevant = [it for it in failures if _is_relevant(it, outcomes)]
    problems = list(_occasional(node, relevant, outcomes))
    gaps = list(_gaps(node, outcomes, relevant))
    return Assessment(problems, gaps, len(failures) - len(relevant), _approximated(node, outcomes))


def with_own_case(
    assessment: Assessment, result: Result, controls: Sequence[Result], *, is_exact: bool
) -> Assessment:
    """The result of the node's own attributes, constants and ranks outweighs the other cases."""
    if result.verdict in UNSCORED or result.detail in _refusals_of(controls):
        return assessment
    if result.verdict == "pass":
        if not is_exact:
            return assessment
        doubts = (replace(it, level=_doubted(it.level)) for it in assessment.problems)
        return Assessment(list(doubts), set_aside=assessment.set_aside)
    if assessment.level == "fails":
        return assessment
    level = "imprecise" if result.verdict == "imprecise" else "fails" if is_exact else "may-fail"
    if any(it.level == level for it in assessment.problems):
        return assessment
    claim = f"{result.verdict} with its own attributes, constants and ranks"
    problems = [Problem(level, claim, replace(result, id="")), *assessment.problems]
    return Assessment(problems, () if is_exact else assessment.gaps, assessment.set_aside)


def _doubted(level: str) -> str:
    return "may-fail" if level == "fails" else level


def _refusals_of(controls: Iterable[Result]) -> set[str]:
    return {it.detail for it in controls if it.verdict in ("error", "unsupported", *FATAL)}


def _counts(result: Result) -> bool:
    return result.verdict not in UNSCORED if result.kind == "valid" else result.verdict in FATAL


def _occasional(
    node: Traits, failures: Sequence[_Outcome], outcomes: Sequence[_Outcome]
) -> Iterator[Problem]:
    causes: dict[tuple[str, str], list[_Outcome]] = {}
    for failure in sorted(failures, key=lambda it: FAILURES.index(it.result.verdict)):
        condition = _condition(node, failure, outcomes)
        causes.setdefault((failure.result.verdict, condition), []).append(failure)
    for (verdict, condition), group in causes.items():
        claim = f"{verdict} in {len(group)} of {plural(len(outcomes), 'case')}, {condition}"
        yield Problem("imprecise" if verdict == "imprecise" else "may-fail", claim, _example(group))


def _gaps(
    node: Traits, outcomes: Sequence[_Outcome], reported: Sequence[_Outcome]
) -> Iterator[str]:
    """Each thing that the node has must be in a case that works, or in a reported failure."""
    unclear = []
    for demand in node.demands:
        having = [it for it in outcomes if demand in it.traits.demands]
        if not having:
            yield f"no case that ran in its types has {demand[1]}"
        elif not any(it.works or it in reported for it in having):
            unclear += having
    for name, value in node.details.items():
        having = [it for it in outcomes if it.traits.details.get(name) == value]
        if not any(it.works or it in reported for it in having):
            unclear += [it for it in having if it.traits.has_ordinary_data]
    if unclear:
        example = _example(unclear)
        yield f"the nearest cases differ from it, and fail: {example.verdict}: {example.detail}"


def _approximated(node: Traits, outcomes: Sequence[_Outcome]) -> list[str]:
    attributes = outcomes[0].candidate.case.op.attributes
    working = [it for it in outcomes if it.works]
    names = {
        name
        for name, value in node.details.items()
        if name in attributes and all(it.traits.details.get(name) != value for it in working)
    }
    conflicts = min((it.conflicts for it in working), key=len, default=frozenset())
    return sorted(names.union(name for name, _ in conflicts))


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
    matching = [it for it in outcomes if not it.conflicts]
    closest = [it for it in outcomes if not it.differences]
    # With no case that works, only a conflict that all share could be another cause.
    if not working and not frozenset.intersection(*(it.conflicts for it in outcomes)):
        yield "like it", closest or matching or list(outcomes)
    groups = [("like it", "", matching), ("that are most like it", "", closest)]
    for demand in node.demands:
        having = [it for it in outcomes if demand in it.traits.demands]
        groups.append((f"with {demand[1]}", demand[0], having))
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
        # One case, or cases with data that the node may never see, could fail for their data.
        plain = [it for it in group if it.traits.has_ordinary_data or not _open(node, it)]
        for verdict in FAILURES:
            alike = [it for it in plain if it.result.verdict == verdict]
            if len(alike) > 1:
                shared = frozenset.intersection(*(it.differences for it in alike))
                if all(name == subject for name, _ in shared - cleared):
                    yield scope, group


def _has_wrong_values(outcome: _Outcome) -> bool:
    return (outcome.result.verdict, outcome.result.aspect) == ("wrong", "value")


def _is_relevant(failure: _Outcome, outcomes: Sequence[_Outcome]) -> bool:
    """Whether the ways in which the case differs from the node fail to explain the failure."""
    if failure.conflicts:
        return False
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
    ranks = {
        name: value
        for name, value in failure.traits.details.items()
        if name.startswith("rank of") and name not in node.details
    }
    if not any(it.works and ranks.items() <= it.traits.details.items() for it in outcomes):
        supposed = " and ".join(f"the {name} is {value}" for name, value in ranks.items())
        if supposed:
            return f"if {supposed}, which the model leaves open"
    if features := _open(node, failure):
        return f"depending on the data: seen with {listing(features, 3)}"
    return "depending on the data"
