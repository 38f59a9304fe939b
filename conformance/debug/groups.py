"""Finds the faults that need several nodes, as a wrong fusion does.

Each node is run with the nodes that lead to it, and with their values hidden as the model hides
them. What differs from the run with every value exposed is reduced, and then put to the reference.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

from onnx_conformance.debug.judgement import AGREEMENT, Judgement, agree, is_like
from onnx_conformance.debug.parts import Manner, Part
from onnx_conformance.debug.prober import Attempt, Prober
from onnx_conformance.debug.reduction import Nodes, reduced
from onnx_conformance.debug.workshop import fail_alike
from onnx_conformance.reference.bounds.answers import value_of
from onnx_conformance.reference.engine.ruling import Ruling

# Beyond a node's own sources, others join it until it has this many nodes or bytes.
_CONE_NODES, _CONE_BYTES = 12, 16 * 2**20


class GroupSearch:
    def __init__(self, prober: Prober) -> None:
        self._prober, self._network = prober, prober.network
        self.failure = prober.failure  # the one whose nodes are looked for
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

        if first.reply.status in ("error", "unsupported"):
            # With its shapes folded, no smaller part can fail for being fed one.
            folded = self._prober.attempt(first.part, Manner.FOLDED)
            first = folded if fail_alike(folded.reply, first.reply) else first

        def shows(cut: Callable[[Nodes], Part], some: Nodes) -> bool:
            attempt = self._prober.attempt(cut(some), first.manner)
            if not first.has_run:
                return fail_alike(attempt.reply, first.reply)
            told = attempt if cut is searched else self._as_in_the_model(attempt)
            return attempt.has_run and self.is_amiss(told, some)

        searched: Callable[[Nodes], Part] = partial(self.in_place, landmarks=landmarks)
        smallest = group = reduced(nodes, partial(shows, searched), guesses)
        # The smallest model that shows it may need a second reader, or an inner value as an output.
        network, is_blamed = self._network, False
        cuts = partial(Part.bare, network), partial(Part.hidden, network)
        company = frozenset(self.in_place(group).nodes)
        for some, cut in product(dict.fromkeys([group, company]), cuts):
            if shows(cut, some):
                smallest = group if some == group else reduced(some, partial(shows, cut))
                is_blamed = self._conclude(cut(smallest), first.manner)
                break
        settled = smallest if smallest <= nodes else group
        for known in {smallest, settled} if is_blamed and len(settled) > 1 else {settled}:
            for at in known:
                self._settled.setdefault(at, []).append(known)
        return is_blamed

    def _as_in_the_model(self, attempt: Attempt) -> Attempt:
        """Some backends spoil an inner value that is made an output. That harms no user's model."""
        network, part = self._network, attempt.part
        telling = {*Part.bare(network, part.nodes).outputs, *network.outputs}
        outputs = {name: it for name, it in attempt.outputs.items() if name in telling}
        reply = replace(attempt.reply, outputs=list(outputs.values()))
        return replace(attempt, part=Part(part.nodes, list(outputs)), reply=reply)

    def is_amiss(self, attempt: Attempt, nodes: Nodes) -> bool:
        """A part that fails in a way of its own shows only that it was cut out."""
        if not attempt.has_run:
            return self.failure is not None and fail_alike(attempt.reply, self.failure)
        return bool(self.differing(attempt, nodes))

    def differing(self, attempt: Attempt, nodes: Nodes, share: float = AGREEMENT) -> list[int]:
        """Those of the nodes that gave something else when every value was exposed."""
        values, maker = self._prober.values, self._network.maker
        own = (it for it in attempt.outputs.items() if maker[it[0]] in nodes and it[0] in values)
        return sorted({maker[name] for name, it in own if not agree(values[name], it, share)})

    def _conclude(self, part: Part, manner: Manner) -> bool:
        prober, ledger = self._prober, self._prober.workshop.ledger
        attempt = prober.attempt(part, manner)
        if not attempt.has_run:
            if is_cause := self.is_amiss(attempt, frozenset(part.nodes)):
                prober.blame(attempt)
            return is_cause
        if len(part.nodes) == 1:  # it was right among the others
            return False
        told = self._as_in_the_model(attempt)
        ruling = prober.ruling_on(told.part)
        judgement = prober.judge(told, ruling)
        if judgement.status == "wrong" and not _is_one_level_off(told, ruling):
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
        if not (isinstance(right, np.ndarray) and is_like(right, actual)):
            return False
        if right.dtype not in (np.int8, np.uint8):
            return False
        if np.abs(actual.astype(np.int16) - right.astype(np.int16)).max(initial=0) > 1:
            return False
    return True
