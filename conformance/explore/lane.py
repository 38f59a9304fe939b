"""Puts a lane's graphs to the backend, diagnoses each failure, and learns from it."""

from __future__ import annotations

import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from onnx_conformance.cases.preparing import prepare
from onnx_conformance.cases.region import Region
from onnx_conformance.errors import RunError
from onnx_conformance.experiments.bench import symptom_of
from onnx_conformance.experiments.diagnosis import Diagnosis, diagnose
from onnx_conformance.experiments.shrinking import ANY_NODE
from onnx_conformance.experiments.specimen import place_of
from onnx_conformance.explore.coverage import Chain
from onnx_conformance.explore.drawing import Drawing, Drawn
from onnx_conformance.explore.pieces import LACKS, Catalog, Piece
from onnx_conformance.explore.plan import Exploration
from onnx_conformance.judging.examiner import Examiner
from onnx_conformance.judging.judge import suite_fault
from onnx_conformance.judging.trials import Label, Trial
from onnx_conformance.results.causes import Cause
from onnx_conformance.results.result import SUITE_FAULT, UNSTABLE, Result

# A lane that draws nothing this often in a row has nothing to draw.
_MOST_BARREN = 300
# A shrunk model is worth more than the graphs that its time would have gone to.
_LEAST_TO_SHRINK = 30.0


@dataclass
class Outcome:
    """Of one graph."""

    result: Result
    chains: set[Chain] = field(default_factory=set)  # that it judged for the first time
    operators: set[str] = field(default_factory=set)
    failure: Trial | None = None  # as small as it could be made
    cause: Cause | None = None


class Explorer:
    """A worker's: its lanes share a backend, and what is known of the recipes."""

    def __init__(
        self,
        plan: Exploration,
        region: Region,
        focus: Sequence[str],
        examiner: Examiner,
        adjust: Callable[[Trial], Trial],
    ) -> None:
        self._plan, self._region, self._focus = plan, region, focus
        self._examiner, self._adjust = examiner, adjust
        self._catalog = Catalog(region, plan.seed, self._verdict_alone)
        self._lone_symptoms: set[object] = set()
        self._lone_failures: list[Trial] = []

    def _verdict_alone(self, piece: Piece) -> str:
        trial = prepare(piece.case)
        result = self._examiner.result_of(self._adjust(trial))
        symptom = result.op, piece.case.generator, result.verdict, symptom_of(result)
        if result.verdict not in ("pass", *LACKS) and symptom not in self._lone_symptoms:
            self._lone_symptoms.add(symptom)
            self._lone_failures.append(trial)
        return result.verdict

    def outcomes(self, lane: int) -> Iterator[Outcome]:
        """Until the lane's time, or its count of graphs, is used up."""
        deadline = time.monotonic() + self._plan.seconds
        drawing = Drawing(self._plan, lane, self._region, self._focus, self._catalog)
        barren = count = 0
        for number in itertools.count():
            is_late = time.monotonic() > deadline and count
            if is_late or barren > _MOST_BARREN or count == self._plan.graphs_a_lane:
                return
            try:
                drawn = drawing.draw(number)
            except Exception as error:
                label = Label(self._plan.graph_id(lane, number), "unknown", 0, 0)
                yield Outcome(suite_fault(label, error))
                drawn = None
            barren, count = (0, count + 1) if drawn else (barren + 1, count)
            if drawn:
                yield self._outcome(drawn, drawing, deadline)
            while self._lone_failures:
                name = f"{self._plan.graph_id(lane, number)}-node{len(self._lone_failures)}"
                trial = self._lone_failures.pop()
                yield self._shrunk(replace(trial, label=replace(trial.label, id=name)), deadline)[0]

    def _outcome(self, drawn: Drawn, drawing: Drawing, deadline: float) -> Outcome:
        result = self._examiner.result_of(self._adjust(drawn.trial))
        if result.verdict == "pass":
            new = drawn.chains - drawing.coverage.judged
            drawing.coverage.judged |= new
            drawing.knowledge.learn_of_pass(drawn.growth)
            return Outcome(result, new, {it.node.op_type for it in drawn.growth.steps})
        if result.verdict in ("not-run", SUITE_FAULT):
            return Outcome(result)
        return self._failure(drawn, result, drawing, deadline)

    def _failure(self, drawn: Drawn, first: Result, drawing: Drawing, deadline: float) -> Outcome:
        # The answers so far were worked out node by node. Only a whole ruling may accuse.
        label = drawn.trial.label
        ruled = Trial.of_model(label.id, drawn.trial.model, drawn.trial.inputs)
        trial = replace(
            ruled, label=replace(label, kind=ruled.label.kind, reason=ruled.label.reason)
        )
        if trial.label.kind != "valid":
            return Outcome(replace(first, verdict="not-run", detail=trial.label.reason))
        outcome, found = self._shrunk(trial, deadline, first)
        if found:
            _learn(drawing, drawn, found)
        return outcome

    def _shrunk(
        self, trial: Trial, deadline: float, first: Result | None = None
    ) -> tuple[Outcome, Diagnosis | None]:
        name, result = trial.label.id, self._examiner.examine(self._adjust(trial)).result
        if result.verdict == "pass" and first and not first.aspect:
            flapping = replace(first, notes=(UNSTABLE,), unstable=(first.verdict, "pass"))
            return Outcome(flapping, failure=trial), None
        if result.verdict in ("pass", "not-run", SUITE_FAULT):
            return Outcome(result), None

        seconds = max(deadline - time.monotonic(), _LEAST_TO_SHRINK)
        is_lack = result.verdict == "unsupported"
        try:
            found = diagnose(
                self._examiner, trial, result, seconds, self._adjust, only_nodes=is_lack
            )
        except RunError:
            raise
        except Exception as error:  # the graph is kept as it is, and the lane goes on
            return Outcome(suite_fault(trial.label, error), failure=trial), None
        if is_lack and not (found and found.cause.needs_optimizer):
            # What a backend lacks is for `run` to say. Here it only keeps a graph from a verdict.
            return Outcome(replace(result, verdict="not-run", evidence=None)), found
        if found is None:
            return Outcome(result, failure=trial), None
        if is_lack:  # the backend has all that the model needs, and lacks what its rewrite asks for
            result.verdict = found.cause.verdict = "error"
        found.cause.cases.append(name)
        shrunk = replace(found.result, id=name, verdict=result.verdict)
        return Outcome(shrunk, failure=found.trial, cause=found.cause), found


def _learn(drawing: Drawing, drawn: Drawn, found: Diagnosis) -> None:
    nodes = [it for it in found.specimen.all_nodes if it.op_type in found.cause.operators]
    nodes = [it for it in nodes if it.doc_string != ANY_NODE]
    left = {place_of(it) for it in nodes}
    steps = [it for it in drawn.growth.steps if place_of(it.node) in left]
    if len(nodes) > 1 and len(found.specimen.nodes) > 1:
        drawing.knowledge.learn_of_chain([it.op_type for it in nodes], found.cause, drawn.growth)
        # One node's attribute that needs a neighbour to show would show beside many others too.
        blamed = {it.op for it in found.cause.terms if it.kind == "attribute"}
        steps = [
            it for it in steps if {it.node.op_type} == blamed and not found.cause.needs_optimizer
        ]
    elif not steps:
        steps = [it for it in drawn.growth.steps if it.node.op_type in found.cause.operators]
    drawing.knowledge.learn_of_node(steps, found.cause, drawn.growth)
