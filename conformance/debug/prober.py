"""Runs parts of one network on the backend, on the values that they have in the model."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import product
from typing import Any

import numpy as np
from onnx import NodeProto, TypeProto, helper

from onnx_conformance.backends.questions import Reply
from onnx_conformance.debug.judgement import Judgement, judged, ruling_for
from onnx_conformance.debug.ledger import Fault
from onnx_conformance.debug.network import Network
from onnx_conformance.debug.parts import Manner, Part, trial_of, type_like
from onnx_conformance.debug.values import Values
from onnx_conformance.debug.weights import Weights, byte_size, is_external
from onnx_conformance.debug.workshop import Workshop, fail_alike, has_failed
from onnx_conformance.ir.messages import words_of
from onnx_conformance.ir.protos import make_type
from onnx_conformance.ir.values import Value, from_plain, type_of
from onnx_conformance.judging.trials import Trial
from onnx_conformance.reference.engine.ruling import Ruling
from onnx_conformance.results.verdicts import FATAL

# For the outputs of a vendor's operator, where the model does not declare them.
_LIKELY_TYPES = ("float32", "int64", "int32", "bool", "uint8", "int8", "float16")
_LARGEST_EXTERNAL = 2**24  # bytes; to write more as a file takes long, and shows nothing new


@dataclass(frozen=True)
class Attempt:
    part: Part
    manner: Manner
    reply: Reply
    types: list[str]  # of the outputs, as they were declared

    @property
    def has_run(self) -> bool:
        return self.reply.status == "ok"

    @property
    def outputs(self) -> dict[str, Any]:
        return dict(zip(self.part.outputs, self.reply.outputs, strict=False))

    def values(self) -> dict[str, Value]:
        named = zip(self.part.outputs, self.reply.outputs, self.types, strict=False)
        return {name: from_plain(plain, type_name) for name, plain, type_name in named}


class Prober:
    def __init__(
        self,
        workshop: Workshop,
        network: Network,
        inputs: Mapping[str, Value],
        failure: Reply | None,
    ) -> None:
        """`failure` is how the network fails where it stands in the model, if it does."""
        self.workshop, self.network, self.inputs, self.failure = workshop, network, inputs, failure
        self.values = Values(workshop.shelf, network.weights, inputs)  # as the backend gave them
        self.rehearsed = self.values  # as the reference gave them, once it has run
        # Nodes that are kept out of other nodes' parts, as they are faulty or cannot be repeated.
        self.set_apart: set[int] = set()

    @cached_property
    def manner(self) -> Manner:
        """Nodes are kept in a subgraph or function only if the backend gets that itself right."""
        if self.network.path:
            attempt = self.control("Abs", Manner.NESTED)
            if attempt.has_run and np.array_equal(attempt.reply.outputs[0], [1, 2]):
                return Manner.NESTED
        return Manner.FAITHFUL

    def control(self, op_type: str, manner: Manner) -> Attempt:
        """A node that has only its IR version and opsets from the model."""
        return self.of_control(op_type).attempt(Part([0], ["y"]), manner)

    def of_control(self, op_type: str) -> Prober:
        network = replace(
            self.network,
            nodes=[helper.make_node(op_type, ["x"], ["y"])],
            weights=Weights({}, self.network.weights.folder),
            opsets={"": 13, **self.network.opsets},
            declared={},
            value_info={},
        )
        data = np.array([1, 2], np.float32)
        prober = Prober(self.workshop, network, {"x": data}, self.failure)
        prober.values["y"] = data
        return prober

    def attempt(self, part: Part, manner: Manner, values: Values | None = None) -> Attempt:
        values = self.values if values is None else values
        attempts = []
        for types in self._output_types(part, values):
            trial = self._trial(part, values, types, manner)
            reply = self.workshop.ask(trial)
            attempts.append(Attempt(part, manner, reply, [it for _, it in trial.outputs]))
            if reply.status in ("ok", *FATAL):
                return attempts[-1]
        return attempts[0]

    def _trial(
        self, part: Part, values: Values, types: Mapping[str, TypeProto], manner: Manner
    ) -> Trial:
        """External data stays external, as a backend may be wrong in how it reads that."""
        weights = self.network.weights
        trial = trial_of(self.network, part, values, types, manner, self.set_apart)
        if manner is not Manner.FOLDED and self.workshop.examiner.reads_files:
            read = [weights.tensors[it] for it in part.reads(self.network) if it in weights]
            sizes = [byte_size(it) for it in read if is_external(it)]
            # A backend must be able to read shapes and axes as it loads the model.
            has_lists = any(it.data_type == it.INT64 for it in trial.model.graph.initializer)
            trial.has_external_data = 0 < sum(sizes) <= _LARGEST_EXTERNAL and not has_lists
        return trial

    def run(self, part: Part, values: Values | None = None) -> Attempt:
        """In a second manner too, unless the first fails just as the whole does."""
        first = self.attempt(part, self.manner, values)
        if first.has_run or self._is_the_models_failure(first):
            return first
        second = self.attempt(part, Manner.FOLDED, values)
        return second if second.has_run or not has_failed(second.reply) else first

    def _is_the_models_failure(self, attempt: Attempt) -> bool:
        """A backend may refuse to be fed a shape that it would have worked out in the model."""
        if self.failure is None or not fail_alike(attempt.reply, self.failure):
            return False
        network = self.network
        fed = (it for it in attempt.part.reads(network) if it in network.maker)
        return attempt.reply.status in FATAL or all(
            network.maker[it] in network.constant_nodes or it not in network.foldable for it in fed
        )

    def _output_types(self, part: Part, values: Values) -> Iterator[dict[str, TypeProto]]:
        """More than one guess, if nothing tells an output's type."""
        known = {name: self._type_of(name) for name in part.outputs}
        if all(known.values()):
            yield {name: it for name, it in known.items() if it}
            return
        read = [values[name] for name in part.reads(self.network)[:1]]
        # onnx's checker wants a rank, and a backend may call it.
        ranks = [None, *([None] * it.ndim for it in read if isinstance(it, np.ndarray))]
        for dims, guess in product(ranks, dict.fromkeys([*map(type_of, read), *_LIKELY_TYPES])):
            yield {name: it or make_type(guess, dims) for name, it in known.items()}

    def _type_of(self, name: str) -> TypeProto | None:
        for values in (self.rehearsed, self.values):
            if name in values:
                return type_like(values.outline_of(name))
        declared = self.network.declared.get(name)
        if declared is None or declared.type is None:
            return None
        rank = None if declared.dims is None else [None] * len(declared.dims)
        return make_type(declared.type, rank)

    def stand_in(self, at: int, values: Values) -> dict[str, Value]:
        """The backend's word for a node on which the reference has none."""
        attempt = self.run(Part.exposed(self.network, [at]), values)
        return attempt.values() if attempt.has_run else {}

    def ruling_on(self, part: Part) -> Ruling:
        return ruling_for(self.network, part, self.values, self.workshop.limits)

    def judge(self, attempt: Attempt, ruling: Ruling | None = None) -> Judgement:
        ruling = ruling or self.ruling_on(attempt.part)
        return judged(attempt.part.outputs, ruling, attempt.reply.outputs)

    def bytes_read(self, at: int) -> int:
        weights = self.network.weights
        return sum(
            weights.bytes_of(name) if name in weights else self.rehearsed.bytes_of(name)
            for name in self.network.reads[at]
        )

    def bytes_made(self, at: int) -> int:
        return sum(map(self.rehearsed.bytes_of, self.network.makes[at]))

    def blame(self, attempt: Attempt, detail: str = "") -> None:
        """For a failure to run, or else for the wrong result that `detail` describes."""
        self.workshop.ledger.blame(self.fault(attempt, detail))

    def fault(self, attempt: Attempt, detail: str = "") -> Fault:
        reply, nodes = attempt.reply, attempt.part.nodes
        verdict = "wrong" if attempt.has_run else reply.status
        symptom = words_of(reply.message, "")
        written = tuple(_without_names(self.network.nodes[at]) for at in nodes)
        return Fault(
            [self.network.site(at) for at in nodes],
            verdict,
            detail or reply.message,
            symptom,
            likeness=(verdict, symptom, written, tuple(attempt.types)),
            size=sum(map(self.bytes_read, nodes)),
            trial=partial(self._judged_trial, attempt.part, attempt.manner),
        )

    def _judged_trial(self, part: Part, manner: Manner) -> Trial:
        types = next(self._output_types(part, self.values))
        trial = self._trial(part, self.values, types, manner)
        ruling = self.ruling_on(part)
        return replace(trial, label=trial.label.ruled(ruling), expected=ruling.answers)


def _without_names(node: NodeProto) -> bytes:
    bare = NodeProto(op_type=node.op_type, domain=node.domain, input=["x"] * len(node.input))
    bare.attribute.extend(it for it in node.attribute if not it.HasField("t"))
    return bare.SerializeToString()
