"""Puts what the cases show of a model's nodes into words."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from onnx import AttributeProto

from onnx_conformance.check.matching import Match, types_of
from onnx_conformance.check.own_cases import OwnCase
from onnx_conformance.check.relevance import LEVELS, Assessment, assess, with_own_case
from onnx_conformance.graphs.reading import Node
from onnx_conformance.graphs.traits import attributes_of, spelled
from onnx_conformance.reports.text import listing, one_line, plural
from onnx_conformance.results.result import Result

NAMES_SHOWN = 4
_HEADINGS = {
    "fails": "Fails",
    "may-fail": "May fail",
    "untested": "The suite cannot speak for",
    "imprecise": "Right but for accuracy",
    "passes": "No problem found",
}


@dataclass
class Group:
    """Nodes that read the same and fare the same."""

    signature: str
    level: str
    findings: tuple[str, ...]
    labels: list[str] = field(default_factory=list)
    approximated: set[str] = field(default_factory=set)


def groups_of(
    matches: Sequence[tuple[Node, Match, OwnCase | None]],
    results: Mapping[str, Result],
    own_results: Mapping[OwnCase, Result],
) -> list[Group]:
    assessed: dict[int, Assessment] = {}
    groups: dict[tuple[str, str, tuple[str, ...]], Group] = {}
    for node, match, own in matches:
        if id(match) not in assessed:
            assessed[id(match)] = assess(match, results)
        assessment = assessed[id(match)]
        if own is not None:
            controls = [results[case.id] for case in match.controls]
            result = own_results[own]
            assessment = with_own_case(assessment, result, controls, is_exact=own.is_exact)
        signature, level = _signature(node), assessment.level
        # The first node's examples serve for all that have the same problems.
        claims = (*(it.claim for it in assessment.problems), *assessment.gaps)
        fresh = Group(signature, level, tuple(_findings(assessment)))
        group = groups.setdefault((signature, level, claims), fresh)
        group.labels.append(node.label)
        group.approximated.update(assessment.approximated)
    return sorted(groups.values(), key=lambda it: (LEVELS.index(it.level), it.signature))


def lines_of(groups: Sequence[Group], debug: str, *, all_names: bool) -> Iterator[str]:
    """`debug` is the command that runs the model on the same backend."""
    counts: Counter[str] = Counter()
    for group in groups:
        counts[group.level] += len(group.labels)
    for level in filter(counts.__contains__, LEVELS):
        yield from ("", f"{_HEADINGS[level]}: {plural(counts[level], 'node')}")
        for group in groups:
            if group.level == level:
                yield from _group_lines(group, all_names)
    totals = [f"{level} {counts[level]:,}" for level in LEVELS]
    yield from ("", f"Nodes: {', '.join(totals)}.")
    yield "Each node was tried alone, on small tensors. Fusions and real sizes were not tried."
    doubts = ", and to settle each node that may fail" if counts["may-fail"] else ""
    yield f"To try those{doubts}, run the model: {debug}"


def _group_lines(group: Group, all_names: bool) -> Iterator[str]:
    others = listing(sorted(group.approximated))
    remark = f"; tested with other values of {others}" if others else ""
    yield f"  {group.signature}  ({plural(len(group.labels), 'node')}{remark})"
    if all_names or group.level != "passes":
        labels = [one_line(it) for it in group.labels]
        yield f"    at {listing(labels, len(labels) if all_names else NAMES_SHOWN)}"
    yield from (f"    {line}" for line in group.findings)
    if group.level == "may-fail":
        yield "    `debug` shows whether it fails on your inputs"


def _findings(assessment: Assessment) -> Iterator[str]:
    for problem in assessment.problems:
        example = problem.example
        yield one_line(problem.claim)
        yield f"  {one_line('; '.join([example.detail, *example.notes]), 300)}"
        if example.id:
            yield f"  {example.id}"
    yield from (one_line(gap, 300) for gap in assessment.gaps)
    if assessment.set_aside:
        count = plural(assessment.set_aside, "failure")
        yield f"set aside: {count} of cases that differ from the node in what may be the cause"


def _signature(node: Node) -> str:
    op, proto = node.op, node.proto
    if op is None:
        return one_line(f"{proto.domain}.{proto.op_type}" if proto.domain else f"{proto.op_type}")
    words = [f"{param}={'|'.join(names) or '?'}" for param, names in types_of(node).items()]
    hidden = (AttributeProto.GRAPH, AttributeProto.TENSOR)
    words += [
        f"{name}={spelled(value)}"
        for name, value in attributes_of(node).items()
        if value != op.defaults.get(name) and op.attributes.get(name) not in hidden
    ]
    return one_line(" ".join([str(op), *words]))
