"""Finds the opsets at which a failure shows."""

from __future__ import annotations

from itertools import groupby, pairwise

import numpy as np
from onnx import AttributeProto, NodeProto

from onnx_conformance.experiments.bench import Bench, Outcome
from onnx_conformance.experiments.specimen import Specimen
from onnx_conformance.experiments.traits.trait import inputs_of, with_the_same_answer
from onnx_conformance.graphs.edits import set_attribute
from onnx_conformance.graphs.graph import Operand
from onnx_conformance.ir import schemas
from onnx_conformance.ir.protos import make_attribute, read_attribute
from onnx_conformance.ir.schemas import NEWEST_OPSETS
from onnx_conformance.reference.engine.tracing import Call


def failing_opsets(bench: Bench, specimen: Specimen) -> str:
    """In words, or "" if the same computation passes at no opset."""
    domain = max((it.op.domain for it in specimen.calls), default="")
    own = specimen.opsets[domain]
    ops = {it.op for it in specimen.calls if it.op.domain == domain}
    starts = {version.version for op in ops for version in schemas.operators()[op.name]}
    ends = {min(op.opsets[-1] for op in ops)} if ops else set()
    fails: dict[int, bool] = {own: True}

    def try_at(opset: int) -> None:
        moved = [] if opset in fails or specimen.functions else [_moved(specimen, domain, opset)]
        for changed in with_the_same_answer(specimen, moved):
            if (outcome := bench.outcome(changed)) is not Outcome.UNCLEAR:
                fails[opset] = outcome is Outcome.ALIKE

    for opset in sorted(starts | ends):
        try_at(opset)
    if all(fails.values()):
        return ""
    # Where the outcome changes between two opsets, those in between say where.
    tried = sorted(fails)
    for first, second in pairwise(tried):
        if fails[first] != fails[second]:
            for opset in range(first + 1, second):
                try_at(opset)
    spans = [list(span) for is_failing, span in groupby(sorted(fails), fails.get) if is_failing]
    is_open = max(fails) >= max(starts) and fails[max(fails)]
    words = [
        _span(it, is_open and it is spans[-1] and it[0] < NEWEST_OPSETS[domain]) for it in spans
    ]
    return f"{domain} opset {', '.join(words)}".strip()


def _span(opsets: list[int], is_open: bool) -> str:
    if is_open:
        return f"{opsets[0]} and later"
    return str(opsets[0]) if len(opsets) == 1 else f"{opsets[0]} to {opsets[-1]}"


def _moved(specimen: Specimen, domain: str, opset: int) -> Specimen:
    moved = specimen.but(opsets={**specimen.opsets, domain: opset})
    for call in (it for it in specimen.calls if it.op.domain == domain):
        history = [it for it in schemas.operators()[call.op.name] if opset in it.opsets]
        if history and history[0] is not call.op:
            moved = _migrated(moved, call, history[0])
    return moved.tidied()


def _migrated(specimen: Specimen, call: Call, new: schemas.OpVersion) -> Specimen:
    """What is an attribute in one version may be an input in the other."""
    formals = [it.name for it in new.inputs]
    node = NodeProto.FromString(call.node.SerializeToString())
    for attribute in call.node.attribute:
        if attribute.name not in new.attributes and attribute.name in formals:
            position, name = formals.index(attribute.name), specimen.fresh(attribute.name)
            is_whole = attribute.type in (AttributeProto.INT, AttributeProto.INTS)
            value = np.array(read_attribute(attribute), np.int64 if is_whole else np.float32)
            specimen = specimen.with_operand(Operand(name, value, is_parameter=True))
            node.input.extend([""] * (position + 1 - len(node.input)))
            node.input[position] = name
            set_attribute(node, attribute.name, None)
    for it in list(inputs_of(call))[::-1]:
        name, kind = it.formal.name, new.attributes.get(it.formal.name)
        is_list = kind in (AttributeProto.INTS, AttributeProto.FLOATS)
        is_number = kind in (AttributeProto.INT, AttributeProto.FLOAT)
        fits = np.ndim(it.value) == 1 if is_list else is_number and np.size(it.value) == 1  # type: ignore[arg-type]
        if kind and name not in formals and fits:
            numbers = np.asarray(it.value).ravel().tolist()
            set_attribute(
                node, name, make_attribute(name, kind, numbers if is_list else numbers[0])
            )
            del node.input[it.position :]
    return specimen.edited(lambda old: old.CopyFrom(node), call)
