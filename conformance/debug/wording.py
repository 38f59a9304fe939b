"""Puts a record of `debug` into words, for the terminal and for the page."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from onnx_conformance.debug.record import Json
from onnx_conformance.reports.text import listing, one_line, plural

_GROUPS_SHOWN, _NAMES_SHOWN, _REASONS_SHOWN = 6, 4, 8
_OPTIMIZER = {
    True: "Turning the optimizer off cures it.",
    False: "Turning the optimizer off does not cure it.",
    None: "It was not tried with the optimizer off: the adapter has no such option, or it is off.",
}


def input_line(entry: Json) -> str:
    return one_line(f"{entry['name']}: {entry['type']}{entry['shape'] or ''}, {entry['values']}")


def label_of(place: Json) -> str:
    return one_line(" in ".join([place["name"], *place["within"][::-1]]), 400)


def group_of(fault: Json) -> str:
    """The nodes of a group stand in one graph."""
    if not fault["places"]:
        return "the model as a whole"
    return label_of({**fault["places"][0], "name": " + ".join(fault["nodes"])})


def faults_of(record: Json, cause: Json) -> list[Json]:
    return [it for it in record["wrong"] if it["cause"] == cause["number"]]


def tally_of(faults: Sequence[Json]) -> str:
    is_single = all(len(it["nodes"]) == 1 for it in faults)
    return (
        plural(len(faults), "node" if is_single else "group") if faults[0]["nodes"] else "no node"
    )


def remarks_on(cause: Json) -> list[str]:
    data = (
        "holds weights or values of yours"
        if cause["has_own_data"]
        else "holds none of your weights"
    )
    state = "The shrunk model" if cause["is_shrunk"] else "Its model is not fully shrunk, and"
    remarks = [_OPTIMIZER[cause["needs_optimizer"]], f"{state} {data}.", cause["disputed"]]
    return list(filter(None, remarks))


def conclusion_of(record: Json) -> str:
    counts, drift = record["counts"], record["drift"]
    if record["wrong"]:
        if not counts["wrong"]:
            return "The backend cannot run this model, and no node is to blame."
        wrong = f"{plural(counts['wrong'], 'node')} {'is' if counts['wrong'] == 1 else 'are'} wrong"
        return f"{wrong}, with {plural(len(record['causes']), 'cause')}."
    if not (counts["right"] or counts["imprecise"]):
        return "No node could be judged."
    is_all = not (counts["undecided"] or counts["imprecise"])
    opening = "Every node is right" if is_all else "No node that could be judged is wrong"
    if drift and drift["is_noticeable"]:
        return f"{opening}, and yet the outputs drift: small differences grow along the model."
    return f"{opening}."


def by_reason(nodes: Sequence[Json]) -> dict[str, list[Json]]:
    groups: dict[str, list[Json]] = {}
    for node in nodes:
        groups.setdefault(node["reason"], []).append(node)
    return dict(sorted(groups.items(), key=lambda it: -len(it[1])))


def summary_lines(record: Json) -> Iterator[str]:
    whole = record["whole"]
    if whole["status"] not in ("ok", "not-run"):
        yield from ("", one_line(f"The whole model: {whole['status']}: {whole['message']}", 400))
    for cause in record["causes"]:
        yield from _cause_lines(cause, faults_of(record, cause))
    if record["imprecise"]:
        yield from ("", f"Right but for accuracy: {plural(len(record['imprecise']), 'node')}")
        yield from _node_lines(record["imprecise"])
    if record["undecided"]:
        yield from ("", f"Undecided: {plural(len(record['undecided']), 'node')}")
        for reason, nodes in list(by_reason(record["undecided"]).items())[:_REASONS_SHOWN]:
            yield f"  {one_line(reason, 300)}"
            yield f"    at {listing([label_of(it) for it in nodes], _NAMES_SHOWN)}"
    if record["drift"] and record["drift"]["is_noticeable"] and not record["wrong"]:
        yield from _drift_lines(record["drift"])
    yield ""
    yield from (one_line(it, 600) for it in record["notes"])
    yield f"Nodes: {', '.join(f'{status} {it:,}' for status, it in record['counts'].items())}."
    yield conclusion_of(record)


def _cause_lines(cause: Json, faults: Sequence[Json]) -> Iterator[str]:
    yield from ("", f"{cause['number']}. {one_line(cause['title'])}  ({tally_of(faults)})")
    yield from (f"     at {group_of(it)}" for it in faults[:_GROUPS_SHOWN])
    if len(faults) > _GROUPS_SHOWN:
        yield f"     and {len(faults) - _GROUPS_SHOWN} more"
    yield f"   {one_line(faults[0]['detail'], 300)}"
    yield from (f"   {one_line(it, 300)}" for it in remarks_on(cause))


def _node_lines(nodes: Sequence[Json]) -> Iterator[str]:
    for op in dict.fromkeys(it["op"] for it in nodes):
        alike = [it for it in nodes if it["op"] == op]
        yield f"  {one_line(op)} at {listing([label_of(it) for it in alike], _NAMES_SHOWN)}"
        yield f"    {one_line(alike[0]['reason'], 300)}"


def _drift_lines(drift: Json) -> Iterator[str]:
    yield from ("", "Relative error against the reference's own run:")
    worst = sorted(drift["outputs"].items(), key=lambda it: -it[1])[:_NAMES_SHOWN]
    yield from (f"  {error:.1e} in the output {one_line(name)}" for name, error in worst)
    for point in drift["steepest"]:
        growth = f"from {point['inherited']:.1e} to {point['error']:.1e}"
        yield f"  it grows {growth} at {one_line(point['name'])} ({one_line(point['op'])})"
