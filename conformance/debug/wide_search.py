"""Runs as much of a network at once as is not known to be faulty, and follows up what is amiss.

That finds the groups that are too large to lie near one node, and nodes that stand side by side.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Collection, Iterator

from onnx_conformance.backends.questions import Reply
from onnx_conformance.debug.groups import GroupSearch
from onnx_conformance.debug.judgement import AGREEMENT
from onnx_conformance.debug.prober import Prober
from onnx_conformance.debug.reduction import Nodes
from onnx_conformance.debug.workshop import fail_alike, has_failed

# Over many nodes, right runs drift apart. One that differs by less than this is not followed up.
PAST_DRIFT = 0.005
_LANDMARK_SPACING = 48
_NEIGHBOURHOODS = (24, 96, 384)  # in nodes
# One difference may hide another. The search goes on until so many have come to nothing.
_FRUITLESS_ROUNDS = 2
_MOST_ROUNDS = 12  # each runs much of the model a dozen times


class WideSearch:
    def __init__(self, prober: Prober, groups: GroupSearch) -> None:
        self._prober, self._network, self._groups = prober, prober.network, groups

    def search(self, doubted: Collection[int]) -> None:
        with self._prober.workshop.progress(self._network, "Looking further") as self._progress:
            for section in self._sections():
                self._search(section, ())
                # A later node may hide the error, so some values on the way are looked at too.
                if landmarks := {*section[::_LANDMARK_SPACING][1:], *doubted}.intersection(section):
                    self._search(section, landmarks)
                self._progress.update(len(section))

    def _sections(self) -> Iterator[range]:
        """The whole, if it fits in memory."""
        start = size = 0
        for at in range(len(self._network.nodes)):
            size += self._prober.bytes_read(at)
            if size > self._prober.workshop.limits.part and at > start:
                yield range(start, at)
                start, size = at, self._prober.bytes_read(at)
        yield range(start, len(self._network.nodes))

    def _search(self, section: range, landmarks: Collection[int]) -> None:
        fruitless = 0
        for _ in range(_MOST_ROUNDS):
            nodes: set[int] = set()
            for at in section:
                if self._groups.is_free(at, nodes):
                    nodes.add(at)
            is_blamed = self._round(frozenset(nodes), landmarks) if len(nodes) > 1 else None
            fruitless += not is_blamed
            if is_blamed is None or fruitless == _FRUITLESS_ROUNDS:
                return
        self._prober.workshop.ledger.note(
            "The search for large groups was cut short. Mend these faults, and run it again."
        )

    def _round(self, nodes: Nodes, landmarks: Collection[int]) -> bool | None:
        """As `GroupSearch.investigate`."""
        groups = self._groups
        first = self._prober.run(groups.in_place(nodes, landmarks))
        share = PAST_DRIFT if len(nodes) > _LANDMARK_SPACING else AGREEMENT
        if first.has_run and not groups.differing(first, nodes, share):
            return None
        if not first.has_run and (landmarks or not self._is_to_follow(first.reply, len(nodes))):
            return None

        def up_to(last: int) -> Nodes:
            return frozenset(it for it in nodes if it <= last)

        def shows_up_to(last: int) -> bool:
            self._progress.refresh()
            attempt = self._prober.attempt(groups.in_place(up_to(last), landmarks), first.manner)
            if first.has_run:
                return bool(groups.differing(attempt, up_to(last), share))
            return fail_alike(attempt.reply, first.reply)

        ordered = sorted(nodes)
        earliest = ordered[bisect_left(ordered, True, hi=len(ordered) - 1, key=shows_up_to)]
        nearest = self._nearest_first(earliest, nodes)
        choices = [frozenset(nearest[:size]) for size in _NEIGHBOURHOODS]
        # Drift needs many nodes too, but is not worth reducing.
        choices += [] if first.has_run else [up_to(earliest)]
        outcomes = (groups.investigate(it, [], landmarks) for it in dict.fromkeys(choices))
        return next((it for it in outcomes if it is not None), None)

    def _is_to_follow(self, reply: Reply, count: int) -> bool:
        """Any failure but the model's own may be due to the nodes that were left out."""
        groups = self._groups
        # Fewer nodes would merely be quicker, and those that are left would not be to blame.
        if groups.failure is None or (reply.status == "timeout" and count > _LANDMARK_SPACING):
            return False
        if groups.failure.status == "not-run" and has_failed(reply):  # it was too large to try
            groups.failure = reply
        return fail_alike(reply, groups.failure)

    def _nearest_first(self, last: int, nodes: Nodes) -> list[int]:
        """The earlier nodes that lead to it, or that read what it or they read."""
        network, found = self._network, {last: None}
        waiting = [last]
        for at in waiting:  # which grows
            siblings = (it for name in network.reads[at] for it in network.readers[name])
            for other in (*network.sources_of(at), *siblings):
                if other < last and other in nodes and other not in found:
                    found[other] = None
                    waiting.append(other)
        return waiting
