"""Values that have a second use, which a rewrite or a buffer's reuse must not overlook."""

from __future__ import annotations

from typing import Any

from onnx import GraphProto, parser

from onnx_conformance.generators.data import values
from onnx_conformance.generators.patterns.builder import Builder, Tensor
from onnx_conformance.generators.patterns.family import pattern

_WITH_MORE_OUTPUTS: dict[str, dict[str, Any]] = {
    "MaxPool": {"kernel_shape": [2]},
    "Split": {"axis": 2},
    "Dropout": {},
    "Unique": {},
}


@pattern(
    "TwinsWithOtherOutputs",
    ("float32",),
    versions=(13, 18),
    node=tuple(_WITH_MORE_OUTPUTS),
)
def twins_with_other_outputs(g: Builder, node: str) -> list[Tensor]:
    """Nodes that differ only in how many outputs they have are not the same node."""
    x = g.Neg(g.input(values.distinct((2, 3, 6))))
    outputs = []
    for count in (2, 3) if node == "Split" else (2, 1):
        written = {"num_outputs": count} if node == "Split" and g.opset >= 18 else {}
        made = g.node_with_outputs(count, node, x, **_WITH_MORE_OUTPUTS[node], **written)
        outputs += [g.Flatten(it, axis=0) for it in made]
    return outputs


@pattern("TwinChains", ("float32",), versions=(13,), node=("Min", "Max", "Clip", "Add"))
def twin_chains(g: Builder, node: str) -> list[Tensor]:
    """One rewrite applies twice to one value, and each time must name its own results."""
    x = g.input((3, 4))
    return [g.node(node, g.node(node, x, first), then) for first, then in [(1, 0.5), (-1, -2)]]


def _carried(g: Builder, holder: str, state: Tensor) -> Tensor:
    """The state after two iterations that leave it as it is."""
    declared = "float[3, 4] state" if state.type == "T" else "seq(float[3, 4]) state"
    if holder == "Scan":
        body = parser.parse_graph(
            f"b ({declared}, float item) => (float[3, 4] next) {{ next = Identity(state) }}"
        )
        return g.Scan(state, g.input((2,)), body=body, num_scan_inputs=1)
    body = parser.parse_graph(
        f"b (int64 i, bool go, {declared}) => (bool on, {declared}) {{ on = Identity(go) }}"
    )
    return g.Loop(2, None, state, body=body)


def _branch(name: str, op_type: str, outer: Tensor) -> GraphProto:
    return parser.parse_graph(f"""{name} () => (float[3, 4] {name}_1, float[3, 4] {name}_2) {{
        {name}_1 = {op_type}({outer.name}) {name}_2 = Neg({name}_1) }}""")


@pattern(
    "SharedWithSubgraph",
    ("float32",),
    versions=(16,),
    shared=("Loop_state", "Loop_sequence", "Scan_state", "branch_output"),
)
def shared_with_subgraph(g: Builder, shared: str) -> list[Tensor]:
    """Two loops start from one value, or a branch reads one of its own outputs."""
    if shared == "branch_output":
        x = g.input((3, 4))
        branches = {"then_branch": _branch("t", "Abs", x), "else_branch": _branch("e", "Relu", x)}
        results = g.node_with_outputs(2, "If", g.parameter([True], "bool"), **branches)
        for it in results:
            it.type = x.type  # which the builder cannot read from a branch
        return [g.Neg(results[0]), results[1]]
    if shared == "Loop_sequence":
        items = values.sequence(values.moderate((3, 4)), values.moderate((3, 4)))
        state = g.input(items, "seq.float32")
    else:
        state = g.Neg(g.input((3, 4)))
    return [_carried(g, shared.partition("_")[0], state) for _ in range(2)]
