"""Finds the faults that need several nodes, as a wrong fusion does.

Each node is run with the nodes that lead to it, and with their values hidden as the model hides
them. What differs from the run with every value exposed is reduced, and then put to the reference.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from onnx_conformance.debug.judgement import AGREEMENT, Judgement, agree
from onnx_conformance.debug.parts import Manner, Part
from onnx_conformance.debug.prober import Attempt, Prober
from onnx_conformance.debug.reduction import Nodes, reduced
from onnx_conformance.debug.workshop import fail_alike, has_failed
from onnx_conformance.reference.bounds.answers import value_of
from onnx_conformance.reference.bounds.numerics import is_float
from onnx_conformance.reference.engine.ruling import Ruling

# Beyond a node's own sources, others join it until it has this many nodes or bytes.
_CONE_NODES, _CONE_BYTES = 12, 16 * 2**20


class GroupSearch:
    def __init__(self, prober: Prober) -> None:
        self._prober, self._network = prober, prober.network
        # Groups that have been reduced, faulty or not, under each of their nodes. No later part
        # holds all of one.
        self._settled: dict[int, list[Nodes]] = {}

    def search_near_each_node(self) -> None:
        with self._prober.workshop.progress(self._network, "Looking for fusions") as progress:
            for at in range(len(self._network.nodes)):
                progress.update()
                while self.is_free(at, set()) and len(cone := self._cone(at)) > 1:
                    pairs = [frozenset([at, it]) for it in self._network.sources_of(at)]
                    if self.investigate(cone, [it for it in pairs if it <= cone]) is None:
                        break

    def is_free(self, at: int, others: Iterable[int]) -> bool:
        """Whether it may join these in a part. Constant nodes go with their readers."""
        barred = self._prober.set_apart, self._network.constant_nodes, self._network.random_nodes
        if any(at in nodes for nodes in barred):
            return False
        return not any(it.difference(others) == {at} for it in self._settled.get(at, ()))

    def _cone(self, last: int) -> Nodes:
        prober, cone = self._prober, [last]
        size = prober.bytes_read(last)
        for reader in cone:  # which grows
            for at in self._network.sources_of(reader):
                larger = size + prober.bytes_read(at)
                room = prober.workshop.limits.part if reader == last else _CONE_BYTES
                has_room = larger <= room and (reader == last or len(cone) < _CONE_NODES)
                if has_room and at not in cone and self.is_free(at, cone):
                    cone.append(at)
                    size = larger
        return frozenset(cone)

    def in_place(self, nodes: Nodes, landmarks: Iterable[int] = ()) -> Part:
        """With a second reader for each value that has one in the model."""
        network, company = self._network, set(nodes)
        for name in (name for at in sorted(nodes) for name in network.makes[at]):
            readers = network.readers[name]
            if sum(it in company for it in readers) == 1 and not nodes.isdisjoint(readers):
                others = [it for it in readers if it not in company and self.is_free(it, company)]
                company.update(sorted(others, key=self._prober.bytes_read)[:1])
        part = Part.hidden(network, company)
        shown = [name for at in landmarks if at in nodes for name in network.makes[at]]
        return Part(part.nodes, list(dict.fromkeys([*part.outputs, *shown])))

    def investigate(
        self, nodes: Nodes, guesses: list[Nodes], landmarks: Iterable[int] = ()
    ) -> bool | None:
        """Whether a group of the nodes is to blame. None if they do as they did apart."""
        first = self._prober.run(self.in_place(nodes, landmarks))
        if not self.is_amiss(first, nodes):
            return None

        def shows(cut: Callable[[Nodes], Part], some: Nodes) -> bool:
            attempt = self._prober.attempt(cut(some), first.manner)
            if first.has_run:
                return attempt.has_run and self.is_amiss(attempt, some)
            return fail_alike(attempt.reply, first.reply)

        in_place: Callable[[Nodes], Part] = partial(self.in_place, landmarks=landmarks)
        group = reduced(nodes, partial(shows, in_place), guesses)
        # The smallest model that shows it may need a second reader, or an inner value as an output.
        network = self._network
        cuts = partial(Part.bare, network), partial(Part.hidden, network)
        company = frozenset(in_place(group).nodes)
        choices = [(cut, it) for it in dict.fromkeys([group, company]) for cut in cuts]
        cut, smallest = next((it for it in choices if shows(*it)), (in_place, group))
        if smallest != group:
            smallest = reduced(smallest, partial(shows, cut))
        is_blamed = self._conclude(cut(smallest), first.manner)
        settled = smallest if smallest <= nodes else group
        for known in {smallest, settled} if is_blamed and len(settled) > 1 else {settled}:
            for at in known:
                self._settled.setdefault(at, []).append(known)
        return is_blamed

    def is_amiss(self, attempt: Attempt, nodes: Nodes) -> bool:
        """Where the model runs, a part that does not shows only that it was cut out."""
        if not attempt.has_run:
            return self._prober.failure is not None and has_failed(attempt.reply)
        return bool(self.differing(attempt, nodes))

    def differing(self, attempt: Attempt, nodes: Nodes, share: float = AGREEMENT) -> list[int]:
        """Those of the nodes that gave something else when every value was exposed."""
        values, maker = self._prober.values, self._network.maker
        own = (it for it in attempt.outputs.items() if maker[it[0]] in nodes and it[0] in values)
        return sorted({maker[name] for name, it in own if not agree(values[name], it, share)})

    def _conclude(self, part: Part, manner: Manner) -> bool:
        """Each node is known to be right on its own, so one alone is never blamed here."""
        prober, ledger = self._prober, self._prober.workshop.ledger
        attempt = prober.attempt(part, manner)
        if len(part.nodes) == 1 or not self.is_amiss(attempt, frozenset(part.nodes)):
            return False
        if not attempt.has_run:
            assert prober.failure is not None
            is_cause = fail_alike(attempt.reply, prober.failure) or bool(ledger.faults)
            if is_cause:
                prober.blame(attempt)
            return is_cause
        ruling = prober.ruling_on(part)
        judgement = prober.judge(attempt, ruling)
        if judgement.status == "wrong" and not _is_one_level_off(attempt, ruling):
            prober.blame(attempt, judgement.detail)
            return True
        if judgement.status in ("wrong", "imprecise"):
            last = self._network.site(part.nodes[-1])
            others = ", ".join(self._network.site(at).name for at in part.nodes[:-1])
            ledger.enter(last, Judgement("imprecise", f"after {others}: {judgement.detail}"))
        return False


def _is_one_level_off(attempt: Attempt, ruling: Ruling) -> bool:
    """A kernel that is fused into integer arithmetic rounds in places of its own."""
    for answer, actual in zip(ruling.answers or (), attempt.reply.outputs, strict=True):
        right = value_of(answer)
        if not (isinstance(right, np.ndarray) and isinstance(actual, np.ndarray)):
            return False
        is_quantized = right.itemsize == 1 and right.dtype != bool and not is_float(right)
        if not is_quantized or (actual.dtype, actual.shape) != (right.dtype, right.shape):
            return False
        if np.abs(actual.astype(np.int16) - right.astype(np.int16)).max(initial=0) > 1:
            return False
    return True
