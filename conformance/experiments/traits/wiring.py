"""Who else reads a node's values."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from onnx import NodeProto

from onnx_conformance.experiments.specimen import Specimen
from onnx_conformance.experiments.traits.trait import Input, Trait, all_inputs, one
from onnx_conformance.graphs.edits import names_read
from onnx_conformance.results.causes import Term


def traits(specimen: Specimen) -> Iterator[Trait]:
    read, outputs = names_read(specimen.nodes), list(specimen.outputs)
    for name in outputs:
        fewer = one(_with_outputs, specimen, [it for it in outputs if it != name])
        if name in specimen.operands:
            role = "a constant" if specimen.operands[name].is_parameter else "an input"
            yield Trait(_term(role, "output", "{subject} that is also a graph output"), fewer)
        elif name in read:
            yield Trait(
                _term("an inner value", "output", "{subject} that is a graph output"), fewer
            )

    made = [name for node in specimen.nodes for name in node.output if name]
    if unused := [name for name in made if name not in read and name not in outputs]:
        term = _term("an output", "unused", "an unused output")
        yield Trait(term, one(_with_outputs, specimen, [*outputs, *unused]))

    readers: Counter[str] = Counter()
    for it in all_inputs(specimen):
        readers[it.name] += 1
        if readers[it.name] > 1 and it.name in specimen.operands:
            term = _term("a value", "shared", "one value in two inputs")
            yield Trait(term, one(_with_its_own_copy, specimen, it))


def _term(subject: str, value: str, wording: str) -> Term:
    return Term("", "wiring", subject, value, wording)


def _with_outputs(specimen: Specimen, outputs: list[str]) -> Specimen:
    return specimen.but(outputs=outputs).tidied()


def _with_its_own_copy(specimen: Specimen, reader: Input) -> Specimen:
    name = specimen.fresh(reader.name)
    copy = replace(specimen.operands[reader.name], name=name)
    runs = [
        {**run, name: run[reader.name]} if reader.name in run else run
        for run in specimen.further_runs
    ]
    edited = specimen.edited(partial(_read, reader.position, name), reader.call)
    return edited.but(operands={**specimen.operands, name: copy}, further_runs=runs)


def _read(position: int, name: str, node: NodeProto) -> None:
    node.input[position] = name
