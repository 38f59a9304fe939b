"""Runs a network with every value exposed, and judges each node on the backend's own inputs."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from onnx_conformance.backends.questions import Reply
from onnx_conformance.debug.judgement import Judgement, agree, judged
from onnx_conformance.debug.parts import Manner, Part
from onnx_conformance.debug.prober import Attempt, Prober
from onnx_conformance.debug.workshop import fail_alike, has_failed
from onnx_conformance.ir.values import Value
from onnx_conformance.reference.bounds.numerics import is_float
from onnx_conformance.reference.engine.ruling import Ruling
from onnx_conformance.reports.text import one_line
from onnx_conformance.results.verdicts import FATAL

_SHORTEST_STAGE = 8
_HOLDS_A_FAULT = Judgement("undecided", "A node inside it is wrong.")
_NO_INPUT = Judgement("undecided", "An earlier node could not be run, so it has no input.")


class Recording:
    """It goes through the nodes in stages, each as long as memory and the backend allow."""

    def __init__(self, prober: Prober, look_inside: Callable[[int, Reply | None], None]) -> None:
        """`look_inside` examines a node's subgraphs or function, given how the node fails."""
        self._prober, self._network, self._look_inside = prober, prober.network, look_inside
        self._ledger = prober.workshop.ledger
        # Nodes that were wrong beside others and right alone.
        self.doubted: list[int] = []
        # Like nodes tend to fail alike, and a crash is dear, so these are run alone at once.
        self._failing_operators: set[str] = set()

    def record(self) -> None:
        count = len(self._network.nodes)
        at, length, failing_end = 0, count, 0
        with self._prober.workshop.progress(self._network, "Judging nodes") as self._progress:
            while at < count:
                if at < failing_end:
                    length = max((failing_end - at) // 2, 1)
                stage = self._stage(at, length)
                done = self._run(stage) if stage else self._pass_over(at)
                if not done:
                    failing_end = at + len(stage)
                elif done < len(stage):
                    length = max(2 * done, _SHORTEST_STAGE)
                else:
                    length = min(max(2 * length, _SHORTEST_STAGE), count)
                    failing_end *= at not in self._prober.set_apart
                at += done

    def _stage(self, start: int, length: int) -> range:
        prober, network, limits = self._prober, self._network, self._prober.workshop.limits
        sent = returned = 0
        end = start
        for at in range(start, min(start + length, len(network.nodes))):
            sent, returned = sent + prober.bytes_read(at), returned + prober.bytes_made(at)
            has_inputs = all(
                name in prober.values or network.maker.get(name, -1) >= start
                for name in network.reads[at]
            )
            is_solitary = network.nodes[at].op_type in self._failing_operators or not all(
                name in prober.rehearsed for name in network.makes[at]
            )
            is_full = sent > limits.part or returned > limits.reply
            if not (has_inputs and network.makes[at]) or (at > start and (is_solitary or is_full)):
                break
            end = at + 1
            if is_solitary:
                break
        return range(start, end)

    def _pass_over(self, at: int) -> int:
        has_outputs = bool(self._network.makes[at])
        self._enter(at, _NO_INPUT if has_outputs else Judgement("undecided", "It has no output."))
        self._prober.set_apart.add(at)
        return 1

    def _run(self, stage: range) -> int:
        """How many of the nodes it has dealt with. None, if the stage must be split."""
        attempt = self._prober.run(Part.exposed(self._network, stage))
        if not attempt.has_run:
            if len(stage) > 1:
                return 0
            self._take_failure(attempt)
            return 1
        outputs, values = attempt.outputs, _values_of(attempt)
        for done, at in enumerate(stage, 1):
            if not self._take(at, attempt, outputs, values):
                return done
        return len(stage)

    def _take(
        self, at: int, stage: Attempt, outputs: Mapping[str, Any], values: Mapping[str, Value]
    ) -> bool:
        """Whether the node's outputs were kept. If not, what the stage made of them is void."""
        prober, alone = self._prober, Part.exposed(self._network, [at])
        ruling = prober.ruling_on(alone)
        judgement = judged(alone.outputs, ruling, [outputs[name] for name in alone.outputs])
        given = kept = {name: values[name] for name in alone.outputs if name in values}
        if self._holds_a_fault(at, None):
            judgement = _HOLDS_A_FAULT
        elif judgement.status in ("wrong", "imprecise"):
            judgement, kept = self._confirmed(alone, stage, ruling, given)
        if at in prober.set_apart and ruling.results is not None:
            right = dict(zip(alone.outputs, ruling.results, strict=True))
            if any(_spoils(given.get(name), it) for name, it in right.items()):
                kept = right
        self._keep(kept)
        self._enter(at, judgement)
        return kept is given and len(given) == len(alone.outputs)

    def _confirmed(
        self, alone: Part, stage: Attempt, ruling: Ruling, given: dict[str, Value]
    ) -> tuple[Judgement, dict[str, Value]]:
        """A suspect's judgement, and the values to go on with."""
        prober, (at,) = self._prober, alone.nodes
        attempt = prober.attempt(alone, stage.manner)
        if not attempt.has_run:
            attempt = prober.attempt(alone, Manner.FOLDED)
        if not attempt.has_run:
            prober.set_apart.add(at)
            return Judgement("undecided", f"It seems off, but {_refusal(attempt)}"), given
        judgement = prober.judge(attempt, ruling)
        if judgement.status == "wrong":
            prober.blame(attempt, judgement.detail)
            prober.set_apart.add(at)
            return judgement, given
        again = _values_of(attempt)
        if all(name in given and agree(it, given[name]) for name, it in again.items()):
            return judgement, given
        self.doubted.append(at)
        return judgement, again

    def _take_failure(self, attempt: Attempt) -> None:
        """The nodes after it go on from the reference's values."""
        prober, (at,) = self._prober, attempt.part.nodes
        ruling = prober.ruling_on(attempt.part)
        failure = attempt.reply if prober.failure and has_failed(attempt.reply) else None
        if self._holds_a_fault(at, failure):
            judgement = _HOLDS_A_FAULT
        elif ruling.kind == "invalid":
            judgement = judged([], ruling, [])
        elif failure and self._is_to_blame(attempt):
            prober.blame(attempt)
            judgement = Judgement("wrong", failure.message)
        else:
            refusal = _refusal(attempt)
            judgement = Judgement("undecided", refusal[0].upper() + refusal[1:])
        self._failing_operators.add(self._network.nodes[at].op_type)
        prober.set_apart.add(at)
        self._keep(dict(zip(attempt.part.outputs, ruling.results or (), strict=False)))
        self._enter(at, judgement)

    def _is_to_blame(self, attempt: Attempt) -> bool:
        prober, reply = self._prober, attempt.reply
        assert prober.failure is not None
        # Some backends refuse every model that has no inputs, which the user's is not.
        if all(name in prober.network.foldable for name in attempt.part.reads(prober.network)):
            return fail_alike(reply, prober.failure)
        # What an earlier part did to the process may have caused it.
        is_new = self._network.nodes[attempt.part.nodes[0]].op_type not in self._failing_operators
        if reply.status in FATAL and reply.had_company and is_new:
            return has_failed(prober.attempt(attempt.part, attempt.manner).reply)
        return True

    def _holds_a_fault(self, at: int, failure: Reply | None) -> bool:
        if not self._network.has_body(at):
            return False
        self._look_inside(at, failure)
        if not self._ledger.has_fault_inside(self._network.site(at)):
            return False
        self._prober.set_apart.add(at)
        return True

    def _keep(self, values: Mapping[str, Value]) -> None:
        for name, value in values.items():
            self._prober.values[name] = value

    def _enter(self, at: int, judgement: Judgement) -> None:
        self._ledger.enter(self._network.site(at), judgement)
        self._progress.update()


def _values_of(attempt: Attempt) -> dict[str, Value]:
    """A reply that holds a tensor where a sequence is due, or the like, has none."""
    try:
        return attempt.values()
    except (TypeError, ValueError, AttributeError):
        return {}


def _refusal(attempt: Attempt) -> str:
    reply = attempt.reply
    return f"the backend does not run it alone: {reply.status}: {one_line(reply.message, 300)}"


def _spoils(given: Value | None, right: Value) -> bool:
    """Whether later nodes, if given this wrong value, might fail or have nothing to show."""
    if not (isinstance(given, np.ndarray) and isinstance(right, np.ndarray) and is_float(right)):
        return True
    if (given.dtype, given.shape) != (right.dtype, right.shape):
        return True
    with np.errstate(all="ignore"):
        found, exact = given.astype(np.float64), right.astype(np.float64)
        is_near = np.abs(found - exact) <= np.abs(exact) / 2 + np.abs(exact).mean() / 10
    return not np.all(is_near | (found == exact) | (np.isnan(found) & np.isnan(exact)))
