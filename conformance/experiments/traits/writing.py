"""How the model is written: what is constant, what is declared, and how it is stored."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from onnx import NodeProto

from onnx_conformance.experiments.specimen import Specimen, symbols_for
from onnx_conformance.experiments.traits.trait import Naming, Trait, all_inputs, one
from onnx_conformance.graphs.edits import names_in, renamed
from onnx_conformance.ir.protos import make_tensor, read_tensor
from onnx_conformance.results.causes import Term

_PLAIN_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,60}")


def traits(specimen: Specimen) -> Iterator[Trait]:
    yield from _names(specimen)
    yield from _origins(specimen)
    yield from _storage(specimen)
    yield from _dimensions(specimen)


def _term(subject: str, value: str, wording: str) -> Term:
    return Term("", "writing", subject, value, wording)


def _names(specimen: Specimen) -> Iterator[Trait]:
    names = [*specimen.operands, *names_in(specimen.nodes)]
    names += [node.name for node in specimen.all_nodes if node.name]
    if not all(map(_PLAIN_NAME.fullmatch, names)):
        term = _term("names", "unusual", "a name that is no plain identifier")
        yield Trait(term, one(_plainly_named, specimen))


def _plainly_named(specimen: Specimen) -> Specimen:
    old_names = dict.fromkeys([*specimen.operands, *names_in(specimen.nodes)])
    new = {name: f"v{number}" for number, name in enumerate(old_names)}
    operands = [
        replace(it, name=new[name], symbols=it.symbols and symbols_for(new[name], it.value))
        for name, it in specimen.operands.items()
    ]
    named = specimen.but(
        nodes=renamed(specimen.nodes, new),
        operands={it.name: it for it in operands},
        outputs=[new[it] for it in specimen.outputs],
        further_runs=[{new[name]: it for name, it in run.items()} for run in specimen.further_runs],
    )
    return named.edited(lambda node: node.ClearField("name"))


def _origins(specimen: Specimen) -> Iterator[Trait]:
    tensors = [it for it in specimen.operands.values() if isinstance(it.value, np.ndarray)]
    if defaults := [it.name for it in tensors if it.default is not None]:
        term = _term("initializers", "overridable", "an initializer that is also an input")
        yield Trait(term, lambda: [_made(specimen, defaults, constant=it) for it in (True, False)])

    constants = [it.name for it in tensors if it.is_parameter]
    if constants and len(constants) == len(specimen.operands):
        term = _term("inputs", "constant", "every input constant")
        yield Trait(term, partial(_each_fed, specimen, constants), topic="constants")
    if len(constants) > 1:
        term = _term("inputs", "some constant", "")
        yield Trait(term, one(_made, specimen, constants, constant=False), naming=Naming.NEVER)

    fed = [it.name for it in tensors if not it.is_parameter and not specimen.further_runs]
    for it in all_inputs(specimen):
        if it.name in specimen.constants:
            changes = partial(_each_fed, specimen, {it.name} & set(constants))
            is_all = len(constants) == len(specimen.operands) > 1
            term = it.term("origin", "constant", "constant {subject}")
            yield Trait(
                term,
                changes,
                naming=Naming.only_if(not is_all),
                topic=None if constants[1:] else "constants",
            )
        elif it.name in fed and len(fed) > 1:
            term = it.term("origin", "fed", "{subject} not constant")
            fixed = one(_made, specimen, [it.name], constant=True)
            yield Trait(term, fixed, is_reduction=False, topic="fed")
    if fed:
        term = _term("inputs", "fed", "an input that is not constant")
        yield Trait(term, one(_made, specimen, fed, constant=True), is_reduction=False, topic="fed")


def _each_fed(specimen: Specimen, names: Iterable[str]) -> Iterator[Specimen]:
    return (_made(specimen, [name], constant=False) for name in names)


def _made(specimen: Specimen, names: Iterable[str], *, constant: bool) -> Specimen:
    for name in names:
        operand = specimen.operands[name]
        specimen = specimen.with_operand(replace(operand, is_parameter=constant, default=None))
    return specimen


def _storage(specimen: Specimen) -> Iterator[Trait]:
    form = specimen.form
    if specimen.has_external_data:
        term = _term("data", "external", "external data")
        yield Trait(term, one(specimen.but, has_external_data=False))
        return
    has_constants = any(it.is_parameter for it in specimen.operands.values())
    if has_constants and form.operands == "nodes":
        term = _term("constants", "nodes", "constants from Constant nodes")
        yield Trait(term, one(specimen.in_form, operands="initializers"))
    elif has_constants:
        term = _term("constants", "initializers", "constants as initializers")
        yield Trait(term, one(specimen.in_form, operands="nodes"), is_reduction=False)

    held = [it.t for node in specimen.all_nodes for it in node.attribute if it.HasField("t")]
    is_typed = any(not it.HasField("raw_data") and not it.string_data for it in held)
    if is_typed or (has_constants and form.encoding == "typed"):
        term = _term("tensors", "typed", "a tensor without raw_data")
        yield Trait(term, one(_encoded, specimen, "raw"))
    elif has_constants or held:
        term = _term("tensors", "raw", "a tensor in raw_data")
        yield Trait(term, one(_encoded, specimen, "typed"), is_reduction=False)


def _encoded(specimen: Specimen, encoding: str) -> Specimen:
    def encode(node: NodeProto) -> None:
        for attribute in (it for it in node.attribute if it.HasField("t")):
            attribute.t.CopyFrom(make_tensor(read_tensor(attribute.t), raw=encoding == "raw"))

    return specimen.edited(encode).in_form(encoding=encoding)


def _dimensions(specimen: Specimen) -> Iterator[Trait]:
    dims = specimen.form.dims
    if dims == "static":
        term = _term("dimensions", "static", "static dimensions")
        yield Trait(term, one(_opened, specimen), is_reduction=False)
        return
    term = _term("dimensions", "dynamic", "dynamic dimensions")
    other = "unknown" if dims == "symbolic" else "symbolic"
    own = _term(
        "dimensions",
        dims,
        "named dimensions" if dims == "symbolic" else "unnamed dynamic dimensions",
    )
    yield Trait(term, one(specimen.in_form, dims="static"), naming=Naming.NEVER)
    yield Trait(own, one(specimen.in_form, dims=other), is_reduction=False, topic="dimensions")
    yield Trait(term, one(specimen.in_form, dims="static"), topic="dimensions")


def _opened(specimen: Specimen) -> Specimen:
    operands = {
        name: replace(it, symbols=symbols_for(name, it.value))
        for name, it in specimen.operands.items()
    }
    return specimen.but(operands=operands).in_form(dims="symbolic")
