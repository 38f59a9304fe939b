"""The part of the specification that a scope and the filters leave, and the cases inside it."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from onnx_conformance.generators.planning.case import Case
from onnx_conformance.graphs.graph import all_nodes
from onnx_conformance.graphs.reading import nodes_of
from onnx_conformance.graphs.writing import build_model
from onnx_conformance.ids import Query
from onnx_conformance.ir.schemas import PATTERN_DOMAIN, OpVersion
from onnx_conformance.scopes.scope import Scope, Types
from onnx_conformance.variations.varied import Varied


@dataclass(frozen=True)
class Region:
    scope: Scope | None = None
    opsets: Sequence[tuple[int, int]] = ()  # each range's first and last
    dtypes: Collection[str] = ()  # of which a case has at least one

    @property
    def names_opsets(self) -> bool:
        return bool(self.opsets) or (self.scope is not None and self.scope.opsets is not None)

    @property
    def names_types(self) -> bool:
        return bool(self.dtypes) or (self.scope is not None and self.scope.types is not None)

    def opsets_of(self, op: OpVersion) -> list[int]:
        if self.scope and op.domain != PATTERN_DOMAIN and not self.scope.has_operator(op.name):
            return []
        return [it for it in op.opsets if self._has_opset(op, it)]

    def _has_opset(self, op: OpVersion, opset: int) -> bool:
        is_chosen = not self.opsets or any(first <= opset <= last for first, last in self.opsets)
        return is_chosen and (self.scope is None or self.scope.admits_use(op.name, opset, {}))

    def admits_types(self, op: OpVersion, opset: int, types: Types) -> bool:
        is_chosen = not self.dtypes or any(map(self.is_chosen, types.values()))
        return is_chosen and (self.scope is None or self.scope.admits_use(op.name, opset, types))

    def is_chosen(self, type_name: str) -> bool:
        return not self.dtypes or type_name.rpartition(".")[2] in self.dtypes

    def admits(self, case: Case) -> bool:
        op, opset = case.op, case.form.opset
        if not (self._has_opset(op, opset) and self.admits_types(op, opset, case.types)):
            return False
        if self.scope is None:
            return True
        named = Query(op.name, op.version, case.generator, case.params)
        return (
            (case.form.dims == "static" or not self.scope.static_shapes)
            and self.scope.admits_use(op.name, opset, case.types, named)
            and _has_admitted_nodes(case, self.scope)
        )


def _has_admitted_nodes(case: Case, scope: Scope) -> bool:
    """The nodes in an operator's own subgraphs count as a part of it."""
    is_graph = case.op.domain == PATTERN_DOMAIN or (isinstance(case, Varied) and case.adds_nodes)
    has_constants = case.form.operands == "nodes"
    is_limited = scope.limits_of(case.op.name).need_the_node
    if scope.admits_every_node or not (is_graph or has_constants or is_limited):
        return True
    if case.op.domain == PATTERN_DOMAIN and not all(map(scope.has_operator, _operators_in(case))):
        return False
    if case.kind != "valid":  # a model that breaks a rule need not have shapes or types to read
        return False

    if isinstance(case, Varied):
        draft = case.draft()
        graph, form = draft.graphs()[0], draft.form
    else:
        graph, form = case.graph(), case.form
    calls = {it.name for it in graph.functions}
    used = {it.op_type for it in all_nodes(graph.nodes)} - calls
    if is_graph and not all(map(scope.has_operator, used)):
        return False
    model, _ = build_model(graph, form, None)
    del model.graph.output[:]  # whose types only the reference knows. Inference finds them too
    own = {case.op.name, *["Constant"] * has_constants}
    return all(
        scope.admits_node(it) for it in nodes_of(model) if is_graph or it.proto.op_type in own
    )


def _operators_in(pattern: Case) -> list[str]:
    """Known without drawing its values."""
    wiring = pattern.template.recipe.wiring
    return [it.op_type for it in wiring.nodes(pattern.types)] if wiring else []
