"""A node's attributes."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import cache, partial
from itertools import chain, islice
from typing import Any

import numpy as np
from onnx import AttributeProto

from onnx_conformance.experiments.specimen import Specimen
from onnx_conformance.experiments.traits.resizing import with_an_axis_more
from onnx_conformance.experiments.traits.trait import (
    TYPE_ATTRIBUTES,
    Naming,
    Trait,
    one,
    rank_of,
    with_the_same_answer,
)
from onnx_conformance.graphs.edits import set_attribute
from onnx_conformance.graphs.traits import NEUTRAL, spelled
from onnx_conformance.ir.protos import make_attribute, read_attribute
from onnx_conformance.ir.schemas import OpVersion
from onnx_conformance.reference.engine.signatures import FLAGS
from onnx_conformance.reference.engine.tracing import Call
from onnx_conformance.results.causes import GIVEN, Term

_PLAIN_KINDS = (
    *(AttributeProto.INT, AttributeProto.FLOAT, AttributeProto.STRING),
    *(AttributeProto.INTS, AttributeProto.FLOATS, AttributeProto.STRINGS),
)
# The descriptions list a string's choices in quotes, or in capitals.
_CHOICE = re.compile(r"""["'`]([A-Za-z_0-9]+),?["'`]|\b([A-Z][A-Z_]{2,})\b""")
_CHOICES_TRIED = 4


def traits(specimen: Specimen) -> Iterator[Trait]:
    for call in specimen.calls:
        written = {it.name: it for it in call.node.attribute}
        for name, kind in call.op.attributes.items():
            if kind == AttributeProto.GRAPH:
                continue
            attribute = _Attribute(specimen, call, name)
            if name in written:
                yield from attribute.when_written(written[name])
            elif name in call.op.defaults:
                yield from attribute.when_omitted()
            elif kind == AttributeProto.INT and name not in TYPE_ATTRIBUTES:
                yield attribute.when_implied()


class _Attribute:
    def __init__(self, specimen: Specimen, call: Call, name: str) -> None:
        self._specimen, self._call, self._name = specimen, call, name
        self._default = call.op.defaults.get(name)

    def when_written(self, attribute: AttributeProto) -> Iterator[Trait]:
        omit = one(self._set_to, None)
        if attribute.type not in _PLAIN_KINDS or self._name in TYPE_ATTRIBUTES:
            yield self._trait(GIVEN, "{subject} given", omit)
            return
        value, neutral = read_attribute(attribute), NEUTRAL.get(self._name)
        if value == self._default or (isinstance(value, list) and set(value) == {neutral}):
            yield from self._written_default(value)
            yield from self._choice(value)
            return

        if self._is_choice(value):
            yield self._trait(_spelled(value), "{subject} = {value}", omit)
            yield from self._choice(value)
            return
        if attribute.type == AttributeProto.STRINGS:
            yield from self._items(value)
        yield self._trait(GIVEN, "", omit, naming=Naming.NEVER)
        if any(isinstance(it, int) and it < 0 for it in _as_list(value)):
            yield self._trait(
                "negative", "negative {subject}", partial(self._from_the_front, value)
            )
        if len(_as_list(value)) <= 8:
            yield self._probe(value, partial(self._nearby, value))
        usual = self._default if neutral is None else neutral
        wording = "{subject} given" if usual is None else f"{{subject}} other than {spelled(usual)}"
        yield self._trait(GIVEN, wording, omit)
        if isinstance(value, int):  # such as an even size, which others share
            options = {"is_reduction": False, "naming": Naming.IF_NOTHING_ELSE, "site": "next"}
            following = partial(self._each, [min(value + 1, 2**63 - 1)])
            yield self._trait(str(value), "{subject} = {value}", following, **options)
        if isinstance(value, list) and self._name.startswith("class"):
            longer = partial(self._each, [[*value, max(value, default=0) * 2 or 1]])
            yield self._trait(str(len(value)), "{value} {subject}", longer, is_reduction=False)

    def _written_default(self, value: Any) -> Iterator[Trait]:
        wording = "{subject} written with its default value"
        if not (isinstance(value, int) and value < 0):
            yield self._trait("default", wording, one(self._set_to, None))
            return

        # The sign may be all that matters. Another negative axis then fails too.
        def others() -> Iterator[Specimen]:
            return chain([self._set_to(None)], self._further_back(value))

        yield self._trait("default", "", one(self._set_to, None), naming=Naming.NEVER)
        yield self._trait("default", wording, others, is_reduction=False)
        counted = partial(self._from_the_front, value)
        yield self._trait("negative", "negative {subject}", counted, is_reduction=False)

    def _items(self, items: list[str]) -> Iterator[Trait]:
        """Of a list of choices, such as a mode for each node of a tree."""
        others = [*_choices(self._call.op, self._name), *items]
        for item in dict.fromkeys(items) if others[len(items) :] else ():
            lists = ([other if it == item else it for it in items] for other in others)
            changes = partial(self._each, [it for it in lists if it != items])
            yield self._trait(item, "{value} in {subject}", changes, is_reduction=False)

    def when_omitted(self) -> Iterator[Trait]:
        write = one(self._set_to, self._default)
        yield self._trait("omitted", "{subject} omitted", write, is_reduction=False)
        yield from self._choice(self._default)

    def when_implied(self) -> Trait:
        """It has no default. Where it repeats a length of an input, it can be written out."""
        lengths = {it for value in self._call.read.values() for it in getattr(value, "shape", ())}

        def written() -> list[Specimen]:
            changes = map(self._set_to, sorted(lengths))
            return list(islice(with_the_same_answer(self._specimen, changes), 1))

        return self._trait("implied", "{subject} omitted", written, is_reduction=False)

    def _is_choice(self, value: Any) -> bool:
        is_flag = isinstance(value, int) and (self._name in FLAGS or self._name.startswith("trans"))
        return is_flag or isinstance(value, str)

    def _choice(self, value: Any) -> Iterator[Trait]:
        if self._is_choice(value):
            others = _choices(self._call.op, self._name) if isinstance(value, str) else (0, 1)
            yield self._probe(value, lambda: self._each(it for it in others if it != value))

    def _probe(self, value: Any, changes: Any) -> Trait:
        """It takes this very value, if no other keeps the failure."""
        wording = "{subject} = {value}"
        if self._name == "kernel_shape":
            lengths = np.shape(self._call.read[self._call.node.input[0]])[2:]  # type: ignore[arg-type]
            if any(own > length for own, length in zip(value, lengths, strict=False)):
                wording = "a {subject} longer than the input"
        return self._trait(_spelled(value), wording, changes, is_reduction=False)

    def _trait(self, value: str, wording: str, changes: Any, **options: Any) -> Trait:
        term = Term(self._call.op.name, "attribute", self._name, value, wording)
        return Trait(term, changes, topic=(term.op, self._name), **options)

    def _set_to(self, value: Any) -> Specimen:
        kind = self._call.op.attributes[self._name]
        new = None if value is None else make_attribute(self._name, kind, value)
        return self._specimen.edited(lambda node: set_attribute(node, self._name, new), self._call)

    def _each(self, values: Iterable[Any]) -> Iterator[Specimen]:
        valid = (it for it in map(self._set_to, values) if it.trial is not None)
        return islice(valid, _CHOICES_TRIED)

    def _from_the_front(self, value: Any) -> Iterator[Specimen]:
        ranks = {rank_of(it) for it in (*self._call.read.values(), *self._call.made.values())}
        counted = [
            _each_item(value, lambda it, r=rank: it + r * (it < 0)) for rank in sorted(ranks)
        ]
        alike = list(with_the_same_answer(self._specimen, map(self._set_to, counted)))
        positive = _each_item(value, lambda it: min(abs(it), 2**63 - 1))
        return iter(alike[:1]) if alike else self._each([positive])

    def _further_back(self, axis: int) -> Iterator[Specimen]:
        """Also with one more axis to count past, so that it is not the first."""
        rank = max(map(rank_of, self._call.read.values()), default=0)
        for specimen in (self._specimen, *with_an_axis_more(self._specimen, rank)):
            yield _Attribute(specimen, self._call, self._name)._set_to(axis - 1)

    def _nearby(self, value: Any) -> Iterator[Specimen]:
        items = _as_list(value)
        if not items or isinstance(items[0], str) or max(map(abs, items)) > 2**62:
            return self._each([])
        if isinstance(items[0], float):
            return self._each(
                _each_item(value, lambda it, f=factor: it * f or f) for factor in (1.5, 0.5)
            )
        stepped = [_each_item(value, lambda it, s=step: it + s) for step in (1, -1, 2)]
        moved = [value[1:] + value[:1], value[::-1]] if isinstance(value, list) else []
        return self._each(it for it in (*stepped, *moved) if it != value)


@cache
def _choices(op: OpVersion, name: str) -> list[str]:
    if name == "activations":  # which the operator's own text defines, one on each line
        return re.findall(r"^\W*([A-Z]\w+)\(x\)", op.schema.doc or "", re.MULTILINE)
    found = _CHOICE.findall(op.schema.attributes[name].description)
    return list(dict.fromkeys(quoted or capitals for quoted, capitals in found))


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _each_item(value: Any, change: Any) -> Any:
    return [change(it) for it in value] if isinstance(value, list) else change(value)


def _spelled(value: Any) -> str:
    """Short enough for a title."""
    text = spelled(value)
    return text if 0 < len(text) <= 30 else f'"{text[:24]}{"..." * bool(text)}"'
