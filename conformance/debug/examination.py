"""The steps of `debug`, in order."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from onnx_conformance.backends.questions import Reply
from onnx_conformance.debug.bodies import all_sites, passes_through
from onnx_conformance.debug.drift import Drift, drift_of
from onnx_conformance.debug.groups import GroupSearch
from onnx_conformance.debug.input_files import declared_dims, spelled_dims
from onnx_conformance.debug.judgement import Judgement, agree
from onnx_conformance.debug.network import Network
from onnx_conformance.debug.parts import Manner, Part
from onnx_conformance.debug.prober import Prober
from onnx_conformance.debug.recording import Recording
from onnx_conformance.debug.rehearsal import Rehearsal, rehearse
from onnx_conformance.debug.untouched import run_untouched
from onnx_conformance.debug.weights import Weights
from onnx_conformance.debug.wide_search import PAST_DRIFT, WideSearch
from onnx_conformance.debug.workshop import Workshop, fail_alike, has_failed
from onnx_conformance.errors import UsageError
from onnx_conformance.ir.values import Value
from onnx_conformance.reference.engine.signatures import check_declaration
from onnx_conformance.reference.engine.validity import Invalid, noting_gaps
from onnx_conformance.reports.text import one_line

_NOT_REACHED = Judgement("undecided", "These inputs do not reach it.")
_NOTHING_RUNS = Judgement("undecided", "The backend runs no model of this IR version and opsets.")


@dataclass(frozen=True)
class Outcome:
    """Beside what the ledger holds."""

    untouched: Reply
    drift: Drift | None


def prepared(
    workshop: Workshop, network: Network, inputs: Mapping[str, Value], failure: Reply | None = None
) -> tuple[Prober, Rehearsal]:
    """An input takes the place of an initializer with its name."""
    tensors = {name: it for name, it in network.weights.tensors.items() if name not in inputs}
    network = replace(network, weights=Weights(tensors, network.weights.folder))
    prober = Prober(workshop, network, inputs, failure)
    rehearsal = rehearse(workshop, network, inputs, prober.stand_in)
    prober.rehearsed = rehearsal.values
    return prober, rehearsal


def examine_model(prober: Prober, rehearsal: Rehearsal, hint: str) -> Outcome:
    """Raises UsageError, which ends in `hint`, if the model is not valid and does not run."""
    workshop, network, ledger = prober.workshop, prober.network, prober.workshop.ledger
    sites = list(all_sites(network))
    untouched = run_untouched(workshop, network, prober.inputs, prober.rehearsed)
    if untouched.status != "ok" and rehearsal.invalid:
        at, rule = next(iter(rehearsal.invalid.items()))
        site = network.site(at)
        raise UsageError(
            f"The model is not valid on these inputs, at the {site.op} node {site.label}:"
            f" {rule.rstrip('.')}. {hint}".strip()
        )
    if untouched.status == "not-run":
        ledger.note(f"The model was run in sections, and not whole: {untouched.message}.")
    if untouched.status != "ok":
        prober.failure = untouched
    if untouched.status in ("error", "unsupported"):
        _check_declarations(prober)
    if has_failed(untouched) and _refuses_any_such_model(prober):
        ledger.judgements = dict.fromkeys(sites, _NOTHING_RUNS)
        return Outcome(untouched, None)

    _examine(prober)
    ledger.judgements = {it: ledger.judgements.get(it, _NOT_REACHED) for it in sites}
    if has_failed(untouched) and all(it.verdict == "wrong" for it in ledger.faults):
        cause = f"{untouched.status}: {one_line(untouched.message, 300)}"
        ledger.note(f"The model fails as a whole, though no part of it does: {cause}")
    return Outcome(untouched, _drift(prober, untouched))


def _check_declarations(prober: Prober) -> None:
    """A backend may refuse a model that says something untrue of its own values."""
    for name, declared in prober.network.value_info.items():
        if name in prober.network.maker and name in prober.rehearsed:
            value = prober.rehearsed.outline_of(name)
            with noting_gaps() as gaps:
                try:
                    check_declaration(declared, value)
                except Invalid as error:
                    raise UsageError(f"The model is not valid: {error}.") from None
            if gaps:
                raise UsageError(
                    f"The model is not valid on these inputs: {name} has the shape"
                    f" {list(np.shape(value))}, and is declared as"  # type: ignore[arg-type]
                    f" {spelled_dims(declared_dims(declared) or ())}."
                )


def _examine(prober: Prober) -> None:
    recording = Recording(prober, partial(_look_inside, prober))
    recording.record()
    search = GroupSearch(prober)
    search.search_near_each_node()
    WideSearch(prober, search).search(recording.doubted)


def _look_inside(outer: Prober, at: int, failure: Reply | None) -> None:
    passes = passes_through(outer.network, at, outer.values, is_failing=failure is not None)
    for body, inputs in passes:
        _examine(prepared(outer.workshop, body, inputs, failure)[0])


def _refuses_any_such_model(prober: Prober) -> bool:
    """Then every node would fail alone, and none is to blame."""
    assert prober.failure is not None
    for op_type in ("Neg", "Relu", "Abs"):
        control = prober.of_control(op_type)
        attempt = control.attempt(Part([0], ["y"]), Manner.FOLDED)
        if not fail_alike(attempt.reply, prober.failure):
            return False
    prober.workshop.ledger.blame(replace(control.fault(attempt), sites=[]))
    return True


def _drift(prober: Prober, untouched: Reply) -> Drift:
    """The outputs are those of the untouched model, unless it makes random draws of its own."""
    network, recorded, rehearsed = prober.network, prober.values, prober.rehearsed
    outputs = {name: recorded[name] for name in network.outputs if name in recorded}
    if network.random_nodes:
        again = rehearse(prober.workshop, network, prober.inputs, prober.stand_in, draws=recorded)
        return drift_of(network, again.values, recorded, outputs)
    if untouched.status != "ok":
        return drift_of(network, rehearsed, recorded, outputs)
    whole = dict(zip(network.outputs, untouched.outputs, strict=True))
    differing = [name for name, it in outputs.items() if not agree(it, whole[name], PAST_DRIFT)]
    if differing and not prober.workshop.ledger.faults:
        prober.workshop.ledger.note(
            f"The output {one_line(differing[0])} changes when inner values are exposed,"
            " though no group of nodes was found beyond its bound."
        )
    return drift_of(network, rehearsed, recorded, whole)
