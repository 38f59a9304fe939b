"""The optimizers and Gradient, of the domain ai.onnx.preview.training."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from onnx import parser

from onnx_conformance.generators import Fill, Op, Recipe, generator
from onnx_conformance.generators.data import shapes, values
from onnx_conformance.ir.values import Shape

OPTIMIZERS = ("Adagrad", "Adam", "Momentum")
LOSS = "loss = ReduceSum <keepdims = 0> (terms)"
MATRIX = shapes.BY_RANK[2]
# A value for each coefficient that differs from its default and from every other.
COEFFICIENTS: dict[str, dict[str, float]] = {
    "Adagrad": {"decay_factor": 0.3, "epsilon": 0.6, "norm_coefficient": 0.2},
    "Adam": {
        "alpha": 0.7,
        "beta": 0.4,
        "epsilon": 0.6,
        "norm_coefficient": 0.2,
        "norm_coefficient_post": 0.1,
    },
    "Momentum": {"alpha": 0.7, "beta": 0.4, "norm_coefficient": 0.2},
}


def _kinds(op: Op, shape: Shape, size: float = 1.0) -> list[Fill]:
    """One tensor, its gradient and its state. `size` scales the last two."""
    signed, squared = values.uniform(shape, -size, size), values.uniform(shape, 0, size * size)
    state = {"Adagrad": [squared], "Adam": [signed, squared], "Momentum": [signed]}[op.name]
    return [values.moderate(shape), signed, *state]


def _step(
    op: Op, tensors: Sequence[Sequence[Fill]], count: Any, tags: dict[str, Any], **attributes: Any
) -> Recipe:
    by_kind = [tensor for kind in zip(*tensors, strict=True) for tensor in kind]
    if op.name == "Momentum":
        attributes = {**COEFFICIENTS[op.name], "mode": "standard", **attributes}
    return Recipe(
        [values.uniform((), 0.1, 0.5), count, *by_kind],
        attributes,
        tags,
        outputs=len(by_kind) - len(tensors),
        data=range(2, 2 + len(by_kind)),
    )


@generator(*OPTIMIZERS)
def coefficients(op: Op) -> Iterator[Recipe]:
    chosen = COEFFICIENTS[op.name]
    unset = 0.0 if op.name == "Momentum" else None  # its attributes have no defaults
    crossed = {"count": (3, 0, 1, 2**32), "mode": op.choices("mode", "standard", "nesterov")}
    paired = {name: (value, unset) for name, value in chosen.items()}
    for row in op.combine(crossed, never=(), **paired):
        count = row.pop("count")
        given = values.given(count).wide() if count >= 2**32 else count
        yield _step(op, [_kinds(op, MATRIX)], given, {"count": count}, **row)


@generator(*OPTIMIZERS)
def tensors(op: Op) -> Iterator[Recipe]:
    def step(name: str, *given: Sequence[Fill]) -> Recipe:
        return _step(op, given, 2, {"tensors": name}, **COEFFICIENTS[op.name])

    for name, shape in shapes.CLASSES.items():
        yield step(name, _kinds(op, shape))
    yield step("two_alike", _kinds(op, MATRIX), _kinds(op, MATRIX))
    yield step("three_unlike", _kinds(op, MATRIX), _kinds(op, (5,)), _kinds(op, ()))
    x, _, *state = _kinds(op, MATRIX)
    yield step("broadcast_gradient", [x, values.moderate(MATRIX[1:]), *state])
    single, double = ([it.of(name) for it in _kinds(op, MATRIX)] for name in ("float32", "float64"))
    yield replace(step("two_types", single, double), types={"T3": ["float32"]})
    for name in ("long", "empty") if op.spec.defaults else ():
        yield _step(op, [_kinds(op, shapes.CLASSES[name])], 2, {"tensors": f"{name}_by_default"})
    if op.has("epsilon"):
        # The root is of the default epsilon's size, which shows on which side of it that is added.
        yield _step(op, [_kinds(op, MATRIX, 2.0**-20)], 2, {"tensors": "tiny_gradient"})
    short = step("state_missing", _kinds(op, MATRIX))
    yield replace(short, inputs=short.inputs[:-1]).forbidden()
    if op.has("mode"):
        unknown = _step(op, [_kinds(op, MATRIX)], 2, {"tensors": "rank2"}, mode="adaptive")
        yield unknown.forbidden()


def _gradient(
    name: str, lines: Sequence[str], xs: dict[str, Fill], zs: dict[str, Fill] | None = None
) -> Recipe:
    """The gradient of the sum of the tensor `terms`. The node's inputs are Inputs_0 and so on."""
    zs = zs or {}
    inputs = [it if it.type else it.of("T2") for it in (*xs.values(), *zs.values())]
    return Recipe(
        inputs,
        {"xs": list(xs), "zs": list(zs) or None, "y": values.verbatim("loss")},
        {"graph": name},
        types={"T1": ["float32"]},
        outputs=len(xs),
        data=range(len(xs)),
        earlier_nodes=[parser.parse_node(line) for line in (*lines, LOSS)],
    )


@generator("Gradient")
def graphs(op: Op) -> Iterator[Recipe]:
    first, second, third = "Inputs_0", "Inputs_1", "Inputs_2"
    matrix, positive = values.moderate(MATRIX), values.uniform(MATRIX, 1, 4)
    for name in ("Mul", "Add", "Sub", "Div"):
        lines = [f"terms = {name} ({first}, {second})"]
        yield _gradient(name.lower(), lines, {first: matrix, second: positive})

    product = [f"terms = Mul ({first}, {second})"]
    yield _gradient("broadcast", product, {first: matrix, second: values.moderate((3, 1))})
    yield _gradient("scalars", product, {first: values.moderate(()), second: values.moderate(())})
    yield _gradient("held_fixed", product, {first: matrix}, {second: matrix})
    yield _gradient("used_twice", [f"terms = Mul ({first}, {first})"], {first: matrix})
    both = _gradient("first_skipped", product, {first: matrix, second: matrix})
    yield replace(both, outputs=[False, True])

    for name in ("Relu", "Tanh"):
        lines = [f"sums = MatMul ({third}, {first})", f"biased = Add (sums, {second})"]
        weights = {first: values.uniform((4, 2), -0.5, 0.5), second: values.uniform((2,), -1, 1)}
        if name == "Relu":  # halves keep every sum exact, and away from the kink
            weights = {first: values.whole((4, 2)), second: values.given([0.5, -1.5])}
        lines.append(f"terms = {name} (biased)")
        yield _gradient(f"{name.lower()}_layer", lines, weights, {third: values.whole(MATRIX)})

    # The graph's own tensors have other values than those at which the gradient is taken.
    square = ["terms = Mul (x, x)"]
    outer = {"x": matrix.of("T2")}
    yield replace(_gradient("other_point", square, {"x": matrix}), captured=outer)
    inner = ["hidden = Tanh (x)", "terms = Mul (hidden, hidden)"]
    yield replace(_gradient("intermediate", inner, {"hidden": matrix}), captured=outer)

    plain = _gradient("tensor_target", product, {first: matrix, second: matrix})
    of_tensor = replace(plain, attributes={**plain.attributes, "y": values.verbatim("terms")})
    yield of_tensor.left_open()
    short = replace(
        plain, attributes={**plain.attributes, "zs": ["terms"]}, tags={"graph": "short"}
    )
    yield short.forbidden()


@generator("Gradient")
def fixed_operand(op: Op) -> Iterator[Recipe]:
    """A tensor of any type can be in `zs`. Here it lends its shape."""
    lines = [
        "shape = Shape (Inputs_1)",
        "folded = Reshape (Inputs_0, shape)",
        "terms = Mul (folded, folded)",
    ]
    xs, zs = {"Inputs_0": values.moderate((6,))}, {"Inputs_1": values.distinct((2, 3)).of("T1")}
    yield replace(_gradient("reshaped", lines, xs, zs), types={})
