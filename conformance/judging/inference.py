"""Judges the types and shapes that a backend infers. See docs/backends.md.

Soundness: what contradicts the reference is wrong. Precision: what was knowable and is left open
is imprecise.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from onnx import ModelProto, TypeProto

from onnx_conformance.backends.questions import Question, to_infer
from onnx_conformance.backends.wire import Inferred
from onnx_conformance.ir.protos import Dims, read_type
from onnx_conformance.ir.types import BY_DTYPE
from onnx_conformance.ir.values import Opt, Seq, Shape, Value, type_of
from onnx_conformance.judging.compare import Grade, Mismatch
from onnx_conformance.judging.evidence import model_text
from onnx_conformance.judging.knowable import Known, knowable_shapes
from onnx_conformance.judging.trials import Trial
from onnx_conformance.reference.bounds.answers import value_of


def question_of_types(trial: Trial) -> Question:
    model = _without_output_shapes(trial.model)
    fed = [it for it in model.graph.input if it.name in trial.inputs]
    inputs = [(it.name, read_type(it.type), _declared_dims(it.type)) for it in fed]
    return to_infer(trial.label.id, model.SerializeToString(), inputs, trial.outputs)


def judge_types(trial: Trial, inferred: Sequence[Inferred]) -> dict[str, Any]:
    """The verdict, and the other fields of the result that go with it."""
    if trial.label.kind == "invalid":
        if not _is_settled(trial):
            return {"verdict": "not-run", "detail": "what is invalid may only show at run time"}
        evidence = _evidence(trial, inferred)
        return {"verdict": "wrong", "detail": "accepted an invalid model", "evidence": evidence}
    if trial.expected is None:
        return {"verdict": "pass", "evidence": _evidence(trial, inferred)}
    results = [value_of(answer) for answer in trial.expected]
    mismatch = _contradiction(trial, results, inferred) or _loss(trial, results, inferred)
    if mismatch is None:
        return {"verdict": "pass"}
    return {
        "verdict": mismatch.verdict,
        "detail": mismatch.detail,
        "aspect": mismatch.aspect,
        "evidence": _evidence(trial, inferred),
    }


def _contradiction(
    trial: Trial, results: Sequence[Value], inferred: Sequence[Inferred]
) -> Mismatch | None:
    if len(inferred) != len(results):
        return Mismatch(Grade.WRONG, "count", f"{len(inferred)} outputs, expected {len(results)}")
    sizes = symbol_sizes(trial)
    for output, result, found in zip(trial.model.graph.output, results, inferred, strict=True):
        if found.type not in (None, type_of(result)):
            detail = f"{output.name} is inferred as {found.type}, but is {type_of(result)}"
            return Mismatch(Grade.WRONG, "type", detail)
        for shape in _shapes_in(result):
            # One symbol may stand for another size in each item of a sequence.
            bound = sizes if isinstance(result, np.ndarray) else dict(sizes)
            if found.shape is not None and not _agrees(found.shape, shape, bound):
                where = [f"{it} = {bound[it]}" for it in found.shape if it in bound]
                detail = f"{output.name} is inferred as {_text(found.shape)}, but is {_text(shape)}"
                detail += f" where {', '.join(dict.fromkeys(where))}" if where else ""
                return Mismatch(Grade.WRONG, "shape", detail)
    return None


def _agrees(dims: Dims, shape: Shape, sizes: dict[Any, int]) -> bool:
    """A new symbol takes the first size that it meets, and must keep it."""
    return len(dims) == len(shape) and all(
        (sizes.setdefault(it, size) if isinstance(it, str) else it) in (None, size)
        for it, size in zip(dims, shape, strict=True)
    )


def _loss(trial: Trial, results: Sequence[Value], inferred: Sequence[Inferred]) -> Mismatch | None:
    names = [name for name, _ in trial.outputs]
    symbols = symbol_sizes(trial)
    # The experiments are costly, and needless where nothing is left open.
    if not all(_is_complete(it.shape, symbols) for it in inferred):
        knowable = knowable_shapes(trial.graph)
        for name, known, found in zip(names, knowable, inferred, strict=True):
            if known is not None and _loses(found.shape, known, symbols):
                given = "no shape" if found.shape is None else _text(found.shape)
                best = _text([min(it) if isinstance(it, frozenset) else it for it in known])
                detail = f"{name} is inferred with {given}, though {best} can be known"
                return Mismatch(Grade.IMPRECISE, "shape", detail)
    for name, result, found in zip(names, results, inferred, strict=True):
        if found.type is None:
            detail = f"{name} is inferred with no type, though it is always {type_of(result)}"
            return Mismatch(Grade.IMPRECISE, "type", detail)
    return None


def _is_complete(dims: Dims | None, symbols: Mapping[str, int]) -> bool:
    return dims is not None and all(isinstance(it, int) or it in symbols for it in dims)


def _loses(dims: Dims | None, known: Known, symbols: Mapping[str, int]) -> bool:
    if dims is None:
        return True
    pairs = zip(dims, known, strict=True)
    return not _is_complete([found for found, best in pairs if best is not None], symbols)


def _is_settled(trial: Trial) -> bool:
    """Whether the model shows all that could make it invalid: its sizes and its parameters."""
    for declared in trial.model.graph.input:
        value = trial.inputs.get(declared.name)
        if value is None:
            continue
        if not isinstance(value, np.ndarray) or BY_DTYPE[value.dtype].family != "float":
            return False
        if value.ndim <= 1 or not _is_complete(_declared_dims(declared.type), {}):
            return False
    return True


def symbol_sizes(trial: Trial) -> dict[Any, int]:
    sizes: dict[Any, int] = {}
    for declared in trial.model.graph.input:
        value = trial.inputs.get(declared.name)
        if isinstance(value, np.ndarray):
            pairs = zip(_declared_dims(declared.type) or (), value.shape, strict=False)
            sizes |= {symbol: size for symbol, size in pairs if isinstance(symbol, str)}
    return sizes


def _shapes_in(value: Value | None) -> Iterator[Shape]:
    if isinstance(value, np.ndarray):
        yield value.shape
    elif isinstance(value, Opt):
        yield from _shapes_in(value.item)
    elif isinstance(value, Seq):
        for item in value.items:
            yield from _shapes_in(item)


def _innermost(proto: TypeProto) -> TypeProto:
    kind = proto.WhichOneof("value")
    if kind in ("sequence_type", "optional_type"):
        return _innermost(getattr(proto, kind).elem_type)
    return proto


def _declared_dims(proto: TypeProto) -> Dims | None:
    tensor = _innermost(proto).tensor_type
    if not tensor.HasField("shape"):
        return None
    return [
        it.dim_value if it.HasField("dim_value") else it.dim_param or None
        for it in tensor.shape.dim
    ]


def _without_output_shapes(model: ModelProto) -> ModelProto:
    bare = ModelProto()
    bare.CopyFrom(model)
    del bare.graph.value_info[:]
    for output in bare.graph.output:
        inner = _innermost(output.type)
        if inner.HasField("tensor_type"):
            inner.tensor_type.ClearField("shape")
    return bare


def _text(dims: Dims) -> str:
    return f"[{', '.join('?' if it is None else str(it) for it in dims)}]"


def _evidence(trial: Trial, inferred: Sequence[Inferred]) -> dict[str, Any]:
    def line(name: str, type_name: str | None, dims: Dims | None) -> dict[str, str]:
        shape = "of unknown rank" if dims is None else _text(dims)
        return {"name": name, "type": f"{type_name or 'unknown type'} {shape}"}

    names = [name for name, _ in trial.outputs]
    evidence = {
        "model": model_text(_without_output_shapes(trial.model)),
        "inputs": [],
        "actual": [
            line(name, it.type, it.shape) for name, it in zip(names, inferred, strict=False)
        ],
    }
    if trial.expected is not None:
        evidence["expected"] = [
            line(name, type_of(result), next(_shapes_in(result), None))
            for name, result in zip(names, map(value_of, trial.expected), strict=True)
        ]
    return evidence
