"""What a trait is, and what all the kinds of trait need."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial
from typing import Any

import numpy as np

from onnx_conformance.experiments.specimen import Specimen
from onnx_conformance.ir.schemas import Formal
from onnx_conformance.ir.values import Array, Value, map_tensors, to_plain, type_of
from onnx_conformance.judging.compare import compare
from onnx_conformance.reference.bounds.answers import value_of
from onnx_conformance.reference.engine.tracing import Call
from onnx_conformance.results.causes import Term

# These choose an output's type, which is a trait of its own.
TYPE_ATTRIBUTES = ("to", "dtype", "output_dtype", "output_datatype")


class Naming(Enum):
    """Smaller or other data hides many a fault. That makes ordinary data no cause of it."""

    ALWAYS = auto()
    IF_NOTHING_ELSE = auto()
    NEVER = auto()

    @classmethod
    def only_if(cls, condition: object) -> Naming:
        return cls.ALWAYS if condition else cls.NEVER


@dataclass(frozen=True)
class Trait:
    """It is part of a failure's cause if a change cures the failure, and no change keeps it."""

    term: Term
    changes: Callable[[], Iterable[Specimen]]
    # Whether a changed model is plainer, and so is kept if it still fails.
    is_reduction: bool = True
    naming: Naming = Naming.ALWAYS
    # Of the traits with one topic, only the first that is part of the cause is named.
    topic: object = None
    site: object = None  # what tells it from the same trait of another node, or another input

    @property
    def place(self) -> object:
        """The same for this trait of another model."""
        return self.term[:4], self.is_reduction, self.site


def one(
    change: Callable[..., Specimen], *arguments: Any, **named: Any
) -> Callable[[], list[Specimen]]:
    """A single change, which is not made until it is asked for."""
    make = partial(change, *arguments, **named)
    return lambda: [make()]


@dataclass(frozen=True)
class Input:
    call: Call
    position: int
    formal: Formal
    name: str
    value: Value

    @property
    def steers(self) -> bool:
        """Shapes, axes and indices steer an operator as attributes do."""
        op = self.call.op
        is_data = self.formal.type in op.type_params and self.formal.type == op.inputs[0].type
        is_index = type_of(self.value) in ("int32", "int64")
        return is_index and not (is_data and len(op.type_params[self.formal.type]) > 1)

    @property
    def tensors(self) -> list[Array]:
        found: list[Array] = []
        map_tensors(lambda tensor: found.append(tensor) or tensor, self.value)  # type: ignore[func-returns-value]
        return found

    def term(self, kind: str, value: str, wording: str) -> Term:
        return Term(self.call.op.name, kind, self.formal.name, value, wording)


def inputs_of(call: Call) -> Iterator[Input]:
    for position, name in enumerate(call.node.input):
        if name:
            yield Input(call, position, call.op.input_at(position), name, call.read[name])


def all_inputs(specimen: Specimen) -> Iterator[Input]:
    return (it for call in specimen.calls for it in inputs_of(call))


def with_the_same_answer(specimen: Specimen, changes: Iterable[Specimen]) -> Iterator[Specimen]:
    """Such a change cannot hide a fault by asking an easier question."""
    assert specimen.trial is not None
    right = specimen.trial.expected or ()
    for changed in changes:
        if changed.trial is not None:
            results = [to_plain(value_of(it)) for it in changed.trial.expected or ()]
            if compare(specimen.outputs, right, results) is None:
                yield changed


def first_valid(changes: Iterable[Specimen]) -> list[Specimen]:
    return next(([it] for it in changes if it.trial is not None), [])


def rank_of(value: Value) -> int:
    return value.ndim if isinstance(value, np.ndarray) else 0
