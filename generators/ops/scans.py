"""Scan and SequenceMap, with bodies like those of control_flow.py."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

from onnx_conformance.generators import Fill, Op, Recipe, generator
from onnx_conformance.generators.data import values
from onnx_conformance.generators.data.bodies import LIGHT_FORMS, body, computed_types
from onnx_conformance.ir.types import element_of
from onnx_conformance.ir.values import Shape

BATCH, LENGTH = 2, 4
ELEMENT = (2, 3)


def _numbers(shape: Shape) -> Fill:
    return values.whole(shape, -9, 9).of("V")


def _scan(
    op: Op,
    text: str,
    states: Sequence[Shape],
    scanned: Sequence[Shape],
    outputs: int,
    tags: dict[str, Any],
    **attributes: Any,
) -> Recipe:
    """Version 8 has a batch axis in front of these shapes, and a first input for the lengths."""
    lengths, batch = ([None], (BATCH,)) if op.version == 8 else ([], ())
    inputs = [*lengths, *(_numbers((*batch, *shape)) for shape in (*states, *scanned))]
    return Recipe(
        inputs,
        {"body": body(text), "num_scan_inputs": values.verbatim(len(scanned)), **attributes},
        tags,
        types={"V": computed_types(op.version)},
        outputs=outputs,
        data=range(len(inputs) - len(scanned), len(inputs)),
        captured={"step": _numbers(ELEMENT)} if "step" in text else {},
    )


_DELAY = """delay ($T[3,13] last, $T[3,13] x) => ($T[3,13] held, $T[3,13] y) {
    held = Identity(x) y = Identity(last)
}"""


@generator("Scan")
def any_type(op: Op) -> Iterator[Recipe]:
    lengths, batch = ([None], (BATCH,)) if op.version == 8 else ([], ())
    operands = [values.distinct((*batch, *shape)).wide() for shape in ((3, 13), (LENGTH, 3, 13))]
    attributes = {"body": body(_DELAY), "num_scan_inputs": 1}
    inputs, data = [*lengths, *operands], [len(lengths)]
    recipe, common = Recipe(inputs, attributes, outputs=2, data=data), ("float32", "int64")
    yield replace(recipe, types={"V": common})
    others = [name for name in op.types("V") if name not in common]
    yield replace(recipe, types={"V": others}, forms=LIGHT_FORMS, every_type=True)


# The state doubles before each element is added, so it depends on their order.
_RUNNING = """running ($T[2,3] s, $T[2,3] x) => ($T[2,3] s_next, $T[2,3] y) {
    twice = Add(s, s) s_next = Add(twice, x) y = Sub(x, s)
}"""
_ZIPPED = """zipped ($T[2,3] s, $T[2,3] x, $T[2,3] z) => ($T[2,3] s_next, $T[2,3] y, $T[2,3] w) {
    twice = Add(s, s) y = Sub(x, z) s_next = Add(twice, y) w = Add(s, z)
}"""
# Each has a body, and its numbers of states, scan inputs and outputs.
_SCANS = {
    "running": (_RUNNING, 1, 1, 2),
    "zipped": (_ZIPPED, 1, 2, 3),
    "map": ("map ($T[2,3] x) => ($T[2,3] y) { y = Mul(x, x) }", 0, 1, 1),
    "fold": ("fold ($T[2,3] s, $T[2,3] x) => ($T[2,3] t) { t = Sub(x, s) }", 1, 1, 1),
    "more_states": (
        """states ($T[2,3] r, $T[2,3] s, $T[2,3] t, $T[2,3] x) => (
            $T[2,3] r_next, $T[2,3] s_next, $T[2,3] t_next, $T[2,3] y
        ) { y = Mul(r, x) t_next = Add(r, x) s_next = Identity(t) r_next = Sub(s, t) }""",
        3,
        1,
        4,
    ),
    "more_inputs": (
        """inputs ($T[2,3] s, $T[2,3] a, $T[2,3] b, $T[2,3] c) => ($T[2,3] s_next, $T[2,3] y) {
            t = Mul(a, b) y = Sub(t, c) s_next = Sub(y, s)
        }""",
        1,
        3,
        2,
    ),
    "more_outputs": (
        """outputs ($T[2,3] s, $T[2,3] x) => (
            $T[2,3] s_next, $T[2,3] y, bool[2,3] below, $T[4,3] both
        ) { s_next = Add(s, x) y = Neg(x) below = Less(x, s) both = Concat <axis = 0> (s, x) }""",
        1,
        1,
        4,
    ),
    "captures": (
        """captures ($T[2,3] s, $T[2,3] x) => ($T[2,3] s_next, $T[2,3] y) {
            y = Mul(x, step) s_next = Add(s, y)
        }""",
        1,
        1,
        2,
    ),
    "own_initializer": (
        """stored ($T[2,3] s, $T[2,3] x) => ($T[2,3] s_next, $T[2,3] y)
        <$T[2,3] w = {1,2,3,-1,-2,-3}> { y = Mul(x, w) s_next = Add(s, y) }""",
        1,
        1,
        2,
    ),
}
_NESTED = """outer ($T[2,3] s, $T[2,3] x) => ($T[2,3] s_next, $T[2,3] y) {
    y = Scan(x, s, step) <num_scan_inputs = 3, body =
        inner ($T[3] a, $T[3] b, $T[3] c) => ($T[3] d) { t = Mul(a, c) d = Sub(t, b) }>
    s_next = Add(y, x)
}"""
_OF_SCALARS = "scalars ($T s, $T x) => ($T s_next, $T y) { s_next = Add(s, x) y = Sub(x, s) }"
_SUMMING = _RUNNING.replace("Add(s, s)", "Identity(s)")


@generator("Scan")
def bodies(op: Op) -> Iterator[Recipe]:
    def over(name: str, text: str, *lengths: int, states: int = 1, outputs: int = 2) -> Recipe:
        scanned = [(length, *ELEMENT) for length in lengths]
        return _scan(op, text, [ELEMENT] * states, scanned, outputs, {"body": name})

    for name, (text, states, scanned, outputs) in _SCANS.items():
        yield over(name, text, *[LENGTH] * scanned, states=states, outputs=outputs)
    yield over("one_step", _RUNNING, 1)
    yield over("no_steps", _RUNNING, 0)
    yield over("many_steps", _SUMMING, 33)
    yield _scan(op, _OF_SCALARS, [()], [(LENGTH,)], 2, {"body": "scalars"})
    if op.version >= 9:
        yield over("nested", _NESTED, LENGTH)
    yield over("unequal_lengths", _ZIPPED, 4, 3, outputs=3).forbidden()


def _along(axis: int) -> Shape:
    """The shape of a tensor that has elements along `axis`."""
    axis %= len(ELEMENT) + 1
    return (*ELEMENT[:axis], LENGTH, *ELEMENT[axis:])


@generator("Scan")
def axes_and_directions(op: Op) -> Iterator[Recipe]:
    """The second scan input and output go the other way, and along another axis."""
    if op.version == 8:
        return
    axes = [None, *op.axes(3)]
    directions = {"reads": (None, 0, 1), "writes": (None, 0, 1)}
    for row in op.combine(directions, read_axis=axes, write_axis=axes):
        lists: dict[str, Any] = {}
        for side, direction, axis in (
            ("input", row["reads"], row["read_axis"]),
            ("output", row["writes"], row["write_axis"]),
        ):
            lists[f"scan_{side}_directions"] = (
                None if direction is None else [direction, 1 - direction]
            )
            lists[f"scan_{side}_axes"] = None if axis is None else [axis, (axis + 1) % 3]
        scanned = [_along(axis) for axis in lists["scan_input_axes"] or (0, 0)]
        recipe = _scan(op, _ZIPPED, [ELEMENT], scanned, 3, dict(row), **lists)
        yield replace(recipe, types={"V": ["float32"]})
    outside = _scan(op, _RUNNING, [ELEMENT], [_along(0)], 2, {"read_axis": 3}, scan_input_axes=[3])
    yield outside.forbidden()


@generator("Scan", versions=[8])
def lengths_and_directions(op: Op) -> Iterator[Recipe]:
    lengths = {"omitted": None, "full": [LENGTH] * BATCH, "uneven": [3, 1], "too_long": [1, 5]}
    for (name, listed), directions in product(lengths.items(), (None, [0, 0], [1, 0], [0, 1])):
        tags = {"lengths": name, "reads": directions}
        recipe = _scan(op, _ZIPPED, [ELEMENT], [_along(0)] * 2, 3, tags, directions=directions)
        recipe = replace(recipe, inputs=[listed, *recipe.inputs[1:]])
        if name == "too_long":
            yield recipe.forbidden()
        elif name == "uneven" and any(directions or ()):
            yield recipe.left_open()
        else:
            yield recipe


@generator("SequenceMap")
def sample_type(op: Op) -> Iterator[Recipe]:
    """Two inputs of one element type change places."""
    text = (
        "swap ($T[2,3] x, $T[2,3] y) => ($T[2,3] p, $T[2,3] q) { p = Identity(y) q = Identity(x) }"
    )
    samples = [values.distinct(ELEMENT)] * 3
    for name in op.types("V"):
        types = {"S": [f"seq.{element_of(name).name}"], "V": [name]}
        inputs = [values.sequence(*samples), values.wrapped(*samples)]
        yield Recipe(inputs, {"body": body(text)}, types=types, outputs=2)


@generator("SequenceMap")
def samples(op: Op) -> Iterator[Recipe]:
    ragged = [(2, 3), (1, 3), (0, 3), (13, 3)]
    square = "square ($T[?,3] x) => ($T[?,3] y) { y = Mul(x, x) }"
    less = "less ($T[?,3] x, $T[?,3] z) => ($T[?,3] y) { y = Sub(x, z) }"
    three = "three ($T[?,3] x, $T[3] k, $T[?,3] z) => ($T[?,3] y) { t = Mul(x, k) y = Sub(t, z) }"
    sizes = "sizes ($T[?,3] x) => ($T[?,3] y, int64[2] size) { y = Neg(x) size = Shape(x) }"
    shifted = "shifted ($T[?,3] x) => ($T[?,3] y) { y = Sub(x, step) }"
    scalars = "scalars ($T x) => ($T y) { y = Add(x, x) }"
    # Each has a body, its inputs (a list of shapes is a sequence) and a number of outputs.
    mappings: dict[str, tuple[str, list[Any], int]] = {
        "one_sequence": (square, [ragged], 1),
        "two_sequences": (less, [ragged, ragged], 1),
        "sequence_and_tensor": (less, [ragged, (1, 3)], 1),
        "tensor_between": (three, [ragged, (3,), ragged], 1),
        "unlike_outputs": (sizes, [ragged], 2),
        "captures": (shifted, [ragged], 1),
        "no_samples": (square, [[]], 1),
        "many_scalars": (scalars, [[()] * 19], 1),
        "unequal_lengths": (less, [ragged, ragged[:2]], 1),
    }
    for element, (name, (text, operands, outputs)) in product(
        computed_types(op.version), mappings.items()
    ):
        inputs = [
            values.sequence(*map(values.whole, it)).of(f"seq.{element}")
            if isinstance(it, list)
            else values.whole(it).of(element)
            for it in operands
        ]
        captured = {"step": values.whole((3,)).of(element)} if name == "captures" else {}
        types = {"S": [f"seq.{element}"]}
        recipe = Recipe(
            inputs, {"body": body(text)}, {"body": name}, types, outputs, captured=captured
        )
        yield recipe.forbidden(name == "unequal_lengths")
