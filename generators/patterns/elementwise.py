"""Chains of casts, activations, arithmetic and logic, and nodes that do nothing."""

from __future__ import annotations

from typing import Any

import numpy as np

from onnx_conformance.generators.data import values
from onnx_conformance.generators.patterns import parts
from onnx_conformance.generators.patterns.builder import Builder, Tensor
from onnx_conformance.generators.patterns.family import (
    FLOATS_AND_BFLOAT,
    FLOATS_AND_INTEGER,
    MOVABLE,
    pattern,
)
from onnx_conformance.generators.recipes.recipe import Draw, lazy
from onnx_conformance.ir.values import Array, Shape

CAST_TYPES = ("int32", "float16", "bfloat16", "float32", "float64", "int64", "uint8", "bool")


@lazy()
def _castable(draw: Draw, via: str) -> Array:
    """Values that lose something on the way through `via`, but whose Cast is defined."""
    numbers = [0, 1, 2, 100, 127]
    if draw.element.family == "float":
        fractions = [0.25, 0.75, 1.5, 2.7, 1 / 3, 100.1]
        return draw.array([*numbers, *fractions, *([] if via == "uint8" else [-0.5, -2.7])])
    # Narrowing an integer drops its high bits.
    wide = {"uint8": [256, 300, -1], "int32": [2**32, 2**32 + 5], "bool": [256, -1]}
    fitting = [it for it in wide.get(via, [2049, -3]) if it <= draw.element.limits[1]]
    return draw.array([*numbers, *fitting])


@pattern(
    "CastChain",
    ("float32", "int64", "float16", "float64"),
    crossed=["via to"],
    every_type=True,
    via=CAST_TYPES,
    to=("T", "bool", "float32", "int32"),
)
def cast_chain(g: Builder, via: str, to: str) -> Tensor:
    """A Cast that rounds, truncates or wraps must stay, whatever follows it."""
    return g.Cast(g.Cast(g.input(_castable(via)), to=via), to=to)


@pattern(
    "CastIntoOperator",
    ("float32", "float64"),
    crossed=["via then"],
    via=("float16", "bfloat16", "int32", "float32"),
    then=("Abs", "IsNaN", "Equal", "Transpose"),
)
def cast_into_operator(g: Builder, via: str, then: str) -> Tensor:
    """Models reach the narrow types through a Cast, and leave them through another."""
    x = g.Cast(g.input(values.with_one_nan((7,)) if then == "IsNaN" else _castable(via)), to=via)
    return g.Cast(g.Equal(x, 2) if then == "Equal" else g.node(then, x), to="T")


@pattern(
    "ActivationChain",
    FLOATS_AND_BFLOAT,
    pair=(
        *("Relu_Relu", "Neg_Neg", "Abs_Relu", "Neg_Abs", "Neg_Relu", "LeakyRelu_LeakyRelu"),
        *("LeakyRelu_Relu", "Sigmoid_Sigmoid", "Exp_Log", "Reciprocal_Reciprocal", "Floor_Ceil"),
    ),
    rank=(2, 0),
)
def activation_chain(g: Builder, pair: str, rank: int) -> Tensor:
    first, second = pair.split("_")
    return parts.activation(g, second, parts.activation(g, first, g.input((3, 7)[:rank])))


def _limited(g: Builder, x: Tensor, limit: str) -> Tensor:
    ranges = {
        "wide": (-2, 3),
        "positive": (1, 2),
        "negative": (-3, -1),
        "above": (None, 2),
        "below": (-1, None),
    }
    if limit in ranges:
        return g.Clip(x, *ranges[limit])
    return g.Relu(x) if limit == "Relu" else g.node(limit, x, 1 if limit == "Max" else -1)


@pattern(
    "ClipChain",
    FLOATS_AND_INTEGER,
    crossed=["first second"],
    first=("Relu", "positive", "negative", "Max"),
    second=("wide", "negative", "above", "below", "Relu", "Min"),
)
def clip_chain(g: Builder, first: str, second: str) -> Tensor:
    """Two ranges merge into their intersection only if they overlap."""
    return _limited(g, _limited(g, g.input((3, 7)), first), second)


@pattern(
    "NeutralArithmetic",
    FLOATS_AND_INTEGER,
    crossed=["by constant", "by swapped"],
    by=("Add", "Sub", "Mul", "Div", "Pow"),
    constant=("neutral", "broadcasting", "higher_rank", "first_only", "nearly"),
    swapped=parts.NO_YES,
)
def neutral_arithmetic(g: Builder, by: str, constant: str, swapped: bool) -> Tensor:
    """x + 0 and x * 1 can go, unless they broadcast or the constant stands on the wrong side."""
    neutral = 0 if by in ("Add", "Sub") else 1
    numbers = {
        "neutral": neutral,
        "broadcasting": np.full((2, 3), neutral),
        "higher_rank": [[[neutral]]],
        "first_only": [neutral, 2, neutral],
        "nearly": neutral + 2**-10,
    }[constant]
    x = g.Abs(g.input(values.uniform((3,), 1, 6)))
    return g.Neg(g.binary(by, x, g.parameter(numbers), swapped=swapped))


@pattern(
    "ArithmeticChain",
    FLOATS_AND_INTEGER,
    crossed=["first second"],
    first=("Add", "Sub", "Mul", "Div"),
    second=("Add", "Sub", "Mul", "Div"),
    constants=("scalar", "crosswise"),
)
def arithmetic_chain(g: Builder, first: str, second: str, constants: str) -> Tensor:
    """Two constants may be merged, but integer division rounds at each step."""
    shapes = ((), ()) if constants == "scalar" else ((5,), (3, 1))
    x = g.node(first, g.input(values.uniform((3, 5), -40, 40)), values.uniform(shapes[0], 2, 7))
    return g.node(second, x, values.uniform(shapes[1], 2, 7))


@pattern(
    "ReciprocalIntoMul",
    FLOATS_AND_INTEGER,
    crossed=["source divisor"],
    source=("nothing", "Identity", "Abs"),
    divisor=("data", "constant", "one"),
    numerator=("one", "two", "higher_rank", "Reciprocal"),
    swapped=parts.NO_YES,
)
def reciprocal_into_mul(
    g: Builder, source: str, divisor: str, numerator: str, swapped: bool
) -> Tensor:
    """x * (1 / d) is x / d for floats only."""
    x = parts.activation(g, source, g.input((2, 5)))
    if divisor == "data":
        d = g.input(parts.factors(2, 5))
    else:
        d = g.parameter(1 if divisor == "one" else 3)
    if numerator == "Reciprocal":
        inverse = g.Reciprocal(d)
    else:
        inverse = g.Div({"one": 1, "two": 2, "higher_rank": [[[1]]]}[numerator], d)
    return g.binary("Mul", x, inverse, swapped=swapped)


def _idle(g: Builder, x: Tensor, idle: str) -> Tensor:
    """A node that leaves a [3, 3] tensor as it is."""
    parameters: dict[str, dict[str, Any]] = {
        "Cast": {"to": x.type},
        "Reshape": {"shape": [0, -1]},
        "Transpose": {"perm": [0, 1]},
        "Expand": {"shape": [1, 3]},
        "Tile": {"repeats": [1, 1]},
        "Pad": {"pads": [0, 0, 0, 0]},
        "Slice": {"starts": [0], "ends": [2**63 - 1]},
        "Concat": {"axis": 0},
        "Gather": {"indices": [0, 1, 2]},
    }
    return g.node(idle, x, **parameters.get(idle, {}))


@pattern(
    "IdleNode",
    ("float32", "int64", "float16"),
    crossed=["idle position"],
    idle=(
        *("Identity", "Dropout", "Cast", "Reshape", "Transpose", "Expand", "Tile", "Pad"),
        *("Slice", "Concat", "Gather", "Flatten", "Split", "Sum"),
    ),
    position=("inside", "last"),
)
def idle_node(g: Builder, idle: str, position: str) -> Tensor:
    """Removing a node must reconnect its readers, and keep the name of an output."""
    g.require(idle != "Split" or g.opset < 18)  # from then on it needs the sizes
    y = _idle(g, g.Neg(g.input((3, 3))), idle)
    return y * y if position == "inside" else y


@pattern("InputAfterAnEmptyName", ("float32",), versions=(13, 18), node=("Dropout", "Clip", "Pad"))
def input_after_an_empty_name(g: Builder, node: str) -> Tensor:
    """A rewrite that counts a node's inputs, or its edges, must count the gap among them too."""
    x = g.input((3, 4))
    if node == "Dropout":
        never = g.Greater(g.input(values.uniform((), -2, -1)), g.input(values.uniform((), 1, 2)))
        y = g.Dropout(x, training_mode=never)
    elif node == "Clip":
        y = g.Clip(x, max=g.Abs(g.input(())))
    else:
        y = g.Pad(x, pads=[1, 2], axes=g.Abs(g.input(values.given([-1]).named(None), "int64")))
    return g.Neg(y)


@pattern(
    "NearlyIdleNode",
    MOVABLE,
    node=("reverse", "stride", "short", "shift", "reorder", "transpose", "expand", "tile"),
)
def nearly_idle_node(g: Builder, node: str) -> Tensor:
    """Each keeps the shape, or has parameters much like those of a node that does nothing."""
    x = g.Identity(g.input(values.distinct((3, 3))))
    slices = {"reverse": (-1, -(2**63), -1), "stride": (0, 2**63 - 1, 2), "short": (0, -1, 1)}
    if node in slices:
        return parts.sliced(g, x, 1, *slices[node])
    choices: dict[str, tuple[str, dict[str, Any]]] = {
        "shift": ("Pad", {"pads": [0, 1, 0, -1]}),
        "reorder": ("Gather", {"indices": [0, 2, 1]}),
        "transpose": ("Transpose", {}),
        "expand": ("Expand", {"shape": [1, 1, 1]}),
        "tile": ("Tile", {"repeats": [1, 2]}),
    }
    op_type, parameters = choices[node]
    return g.node(op_type, x, **parameters)


@pattern(
    "NotIntoWhere",
    ("float32", "int64", "float16"),
    condition=("input", "Less", "Greater", "Equal"),
    nots=(1, 2),
    readers=(1, 2),
)
def not_into_where(g: Builder, condition: str, nots: int, readers: int) -> list[Tensor]:
    x, y = (g.input(values.whole((3, 7), -1, 1)) for _ in range(2))
    chosen = (
        g.input(values.distinct((7,)), "bool") if condition == "input" else g.node(condition, x, 0)
    )
    for _ in range(nots):
        chosen = g.Not(chosen)
    return [g.Where(chosen, *pair) for pair in [(x, y), (y, 5)][:readers]]


@pattern("NegatedComparison", test=("Less", "Greater", "Equal", "LessOrEqual", "GreaterOrEqual"))
def negated_comparison(g: Builder, test: str) -> Tensor:
    """With a NaN, not less is not the same as greater or equal."""
    x = g.input(values.given([[-1], [0], [2], [np.nan]]))
    return g.Not(g.node(test, x, [-1, 0, 1, np.nan]))


@lazy()
def _well_apart(draw: Draw, shape: Shape) -> Array:
    count = int(np.prod(shape))
    return draw.array((draw.random.permutation(count).reshape(shape) - count / 2) / 4)


@pattern(
    "MonotoneIntoArgMax",
    first=("Exp", "Sigmoid", "Neg", "Softmax", "Softmax_across", "LogSoftmax"),
    then=("ArgMax", "ArgMin"),
)
def monotone_into_arg_max(g: Builder, first: str, then: str) -> Tensor:
    x = g.input(_well_apart((3, 4)))
    y = g.Softmax(x, axis=0) if first == "Softmax_across" else g.node(first, x)
    return g.node(then, y, axis=1)


@pattern(
    "TwinNodes",
    differ=("nothing", "attribute", "default", "order", "constant", "shape", "zero_sign"),
    joined=(True, False),
)
def twin_nodes(g: Builder, differ: str, joined: bool) -> list[Tensor]:
    """Equal nodes and equal constants are merged. These differ in one small thing, or in none."""
    x = g.input((3, 3))
    if differ in ("nothing", "attribute", "default"):
        alpha = {"nothing": 0.25, "attribute": 0.5, "default": None}[differ]
        twins = [g.LeakyRelu(x, alpha=0.25), g.LeakyRelu(x, alpha=alpha)]
    elif differ == "order":
        y = g.input((3, 3))
        twins = [x - y, y - x]
    elif differ == "zero_sign":
        twins = [x / 0.0, x / -0.0]
    else:
        other = [1, 2, 4] if differ == "constant" else [[1], [2], [3]]
        twins = [x * [1, 2, 3], x * other]
    return [g.Concat(*twins, axis=0)] if joined else twins
