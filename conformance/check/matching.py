"""Chooses the cases that speak for a node: each recipe, in the node's own types, opset and form."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import product
from typing import Any

import numpy as np

from onnx_conformance.cases.preparing import prepare
from onnx_conformance.cases.selection import Selection, is_claimed
from onnx_conformance.generators.planning.case import Case
from onnx_conformance.generators.planning.profiles import choices_of
from onnx_conformance.generators.planning.spaces import allowed_opsets
from onnx_conformance.generators.planning.template import Template
from onnx_conformance.generators.recipes.covering import Space
from onnx_conformance.generators.recipes.registry import generators_for
from onnx_conformance.graphs.reading import Declared, Node, Source
from onnx_conformance.graphs.traits import Traits, attributes_of, traits_of
from onnx_conformance.ir import schemas
from onnx_conformance.ir.values import type_of
from onnx_conformance.reports.text import listing

# Where fewer cases than this have one of a node's traits and no conflict, the nearest fill up.
ENOUGH = 8


@dataclass(frozen=True)
class Candidate:
    case: Case
    traits: Traits


@dataclass(frozen=True)
class Match:
    traits: Traits = field(default_factory=Traits)
    candidates: list[Candidate] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)  # what the suite cannot speak for
    # Where all operands are constant, the cases are models with no inputs, unlike the user's. These
    # show whether a backend refuses such a model whatever it holds.
    controls: list[Case] = field(default_factory=list)

    @property
    def ids(self) -> list[str]:
        return [it.id for it in (*(each.case for each in self.candidates), *self.controls)]


def types_of(node: Node) -> dict[str, list[str]]:
    """Each type parameter's known types. Only those of If, Loop and the like have several."""
    assert node.op is not None
    found: dict[str, list[str]] = {}
    for formal, type_name in node.typed_formals():
        if formal.type in node.op.type_params:
            names = found.setdefault(formal.type, [])
            if type_name and type_name not in names:
                names.append(type_name)
    return found


class Matcher:
    def __init__(self) -> None:
        self._candidates: dict[str, Candidate] = {}
        self._matches: dict[str, Match] = {}

    def match(self, node: Node) -> Match:
        """Nodes that no case could tell apart get the same object."""
        if gap := _beyond_the_suite(node):
            return Match(gaps=[gap])
        traits, types, form = traits_of(node), types_of(node), _form_of(node)
        sources = [it and it.source for it in node.inputs]
        features = sorted(traits.features), sorted(traits.possible)
        key = repr(
            (node.op, node.opset, types, form, sources, traits.modes, traits.details, features)
        )
        if key not in self._matches:
            cases = _cases_like(node, types, form)
            match = _closest(traits, [self._candidate(case) for case in cases])
            if match.candidates and all(it.is_constant for it in node.inputs if it):
                match = replace(match, controls=_controls())
            self._matches[key] = match
        return self._matches[key]

    def _candidate(self, case: Case) -> Candidate:
        if case.id not in self._candidates:
            self._candidates[case.id] = Candidate(case, traits_of(_as_node(case)))
        return self._candidates[case.id]


@cache
def _controls() -> list[Case]:
    queries = ("Constant/13:T=float32", "Abs/13:T=float32,operands=constant")
    return [next(Selection((query,)).cases()) for query in queries]


def _beyond_the_suite(node: Node) -> str | None:
    op, proto = node.op, node.proto
    if op is None:
        return _why_undefined(node)
    if op.deprecated:
        return f"{op.name} is deprecated since opset {op.version}, so the node is not valid"
    if not is_claimed(op):
        return "this version of the operator is newer than the suite"
    if unknown := [str(it.name) for it in proto.attribute if it.name not in op.attributes]:
        return f"this version has no attribute {listing(unknown)}, so the node is not valid"
    several = {it.type for it in (*op.inputs, *op.outputs) if not it.homogeneous}
    for param, names in types_of(node).items():
        if not names:
            return f"its type {param} is not declared and cannot be inferred"
        if foreign := [it for it in names if it not in op.type_params[param]]:
            return f"this version does not allow {param}={foreign[0]}, so the node is not valid"
        if len(names) > 1 and param not in several:
            return f"{param} is both {names[0]} and {names[1]}, so the node is not valid"
    return None


def _why_undefined(node: Node) -> str:
    domain = "" if node.proto.domain == "ai.onnx" else node.proto.domain
    opsets = [op.opsets[-1] for op in schemas.all_versions() if op.domain == domain]
    if node.is_call:
        return "the local function needs other operator versions than the model's opsets select"
    if not opsets:
        return f"the domain {domain} is not part of ONNX"
    if node.opset is None:
        return "the model imports no opset for its domain"
    if node.opset > max(opsets):
        return f"opset {node.opset} is newer than the suite, which knows up to {max(opsets)}"
    return f"ONNX has no such operator in opset {node.opset}"


def _form_of(node: Node) -> dict[str, str]:
    assert node.op is not None
    inputs = [it for it in node.inputs if it is not None]
    open_dims = [
        dim
        for it in inputs
        for dim in ([None] if it.dims is None else it.dims)
        if not (it.is_constant or isinstance(dim, int))
    ]
    attributes, defaults = attributes_of(node), node.op.defaults
    written = [it.name for it in node.proto.attribute if it.name in defaults]
    is_raw = all(it.is_raw for it in (*inputs, *node.outputs) if it is not None)
    has_empty_tail = any(it and it[-1] is None for it in (node.inputs, node.outputs))
    return {
        "dims": "symbolic" if any(open_dims) else "unknown" if open_dims else "static",
        "encoding": "raw" if is_raw else "typed",
        "defaults": "written"
        if any(attributes[it] == defaults[it] for it in written)
        else "omitted",
        "absent": "empty" if has_empty_tail else "short",
    }


def _operand_forms(node: Node, template: Template) -> list[str]:
    """Where only some of the node's parameters are constant, the forms on both sides of it."""
    present = {position: it for position, it in enumerate(node.inputs) if it is not None}
    if present and all(it.is_constant for it in present.values()):
        return ["constant"]
    sources = {it.source for at, it in present.items() if at not in template.recipe.data}
    forms = ["inputs"] if not sources or sources & {"computed", "foldable"} else []
    if sources - {"computed"}:
        forms.append("nodes" if "node" in sources else "initializers")
    return forms


def _cases_like(node: Node, types: Mapping[str, list[str]], form: dict[str, str]) -> Iterator[Case]:
    assert node.op is not None
    for generator in (it for it in generators_for(node.op) if it.planning != "retired"):
        for template, space in choices_of(node.op, generator, full=False):
            if template.kind == "invalid":
                continue
            # A parameter that the node does not use belongs to an operand that it lacks.
            choices = [
                [it for it in types.get(param, names[:1]) if it in names]
                for param, names in template.types.items()
            ]
            for chosen, operands in product(product(*choices), _operand_forms(node, template)):
                typed = dict(zip(template.types, chosen, strict=True))
                row = _nearest_row(space, typed, {"operands": operands, **form})
                if row and node.opset in allowed_opsets(template, row):
                    yield Case(template, generator.name, row | {"opset": str(node.opset)})


def _nearest_row(space: Space, types: dict[str, str], form: dict[str, str]) -> dict[str, str]:
    """With as much of the form as the recipe allows. Empty if it does not allow the types."""
    row: dict[str, Any] = {axis: values[0] for axis, values in space.axes.items()} | types
    for axis, value in form.items():
        if value in space.axes.get(axis, ()) and space.allows(row | {axis: value}):
            row[axis] = value
    return row if space.allows(row) else {}


def _as_node(case: Case) -> Node:
    graph, form = case.graph(), case.form.operands
    operands: dict[str, Declared] = {}
    for it in graph.operands:
        is_constant = form == "constant" or (form != "inputs" and it.is_parameter)
        source: Source = "initializer" if is_constant else "computed"
        if isinstance(it.value, np.ndarray):
            operands[it.name] = Declared(type_of(it.value), it.value.shape, source, it.value)
    proto = graph.nodes[-1]
    inputs = [operands.get(name, Declared()) if name else None for name in proto.input]
    outputs = [Declared() if name else None for name in proto.output]
    return Node(case.id, proto, case.form.opset, case.op, inputs, outputs)


def _closest(traits: Traits, candidates: list[Candidate]) -> Match:
    candidates = list({it.case.id: it for it in candidates}.values())
    matching = [it for it in candidates if not traits.conflicts(it.traits)]
    if matching and not any(it.case.kind == "valid" for it in matching):
        reason = prepare(matching[0].case).label.reason
        gap = f"the specification fixes no answer to the cases like it: {reason}"
        return Match(traits, gaps=[gap])
    valid = [it for it in candidates if it.case.kind == "valid"]
    if not valid:
        return Match(traits, gaps=["no case has its combination of types"])

    # Attributes are covered in pairs, so an operator with many has few cases without a conflict.
    plain = [it for it in valid if it.traits.has_ordinary_data or not traits.conflicts(it.traits)]
    plain = plain or valid
    plain.sort(
        key=lambda it: (len(traits.conflicts(it.traits)), len(traits.differences(it.traits)))
    )
    chosen = matching + plain[:ENOUGH]
    for demand in traits.demands:
        chosen += [it for it in plain if demand in it.traits.demands][:ENOUGH]
    for name, value in traits.details.items():
        chosen += [it for it in plain if it.traits.details.get(name) == value][:ENOUGH]
    return Match(traits, list({it.case.id: it for it in chosen}.values()))
