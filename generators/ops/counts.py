"""Nodes with many inputs or outputs. Kernels keep the first few in arrays of a fixed size."""

from __future__ import annotations

from collections.abc import Iterator

from onnx_conformance.generators import Op, Recipe, generator
from onnx_conformance.generators.data import values
from onnx_conformance.generators.data.bodies import body

_COUNTS = (4, 8, 9, 17, 32, 33, 65, 257)


@generator("Sum", "Mean", "Max", "Min", "SequenceConstruct", planning="plain")
def many_inputs(op: Op) -> Iterator[Recipe]:
    for count in _COUNTS:
        # Long enough that each input is somewhere the greatest, and somewhere the least.
        operand = values.whole((min(count, 33) * 4,), -999, 999)
        yield Recipe([operand] * count, tags={"inputs": count}, data=range(count))


@generator("Concat", planning="plain")
def many_parts(op: Op) -> Iterator[Recipe]:
    for count in _COUNTS:
        for lengths, widths in (("equal", [2] * count), ("unequal", _uneven(count))):
            inputs = [values.distinct((2, width, 3)) for width in widths]
            tags = {"inputs": count, "lengths": lengths}
            yield Recipe(inputs, {"axis": 1}, tags, data=range(count))


def _uneven(count: int) -> list[int]:
    return [1 + position % 3 for position in range(count)]


@generator("Split", planning="plain")
def many_outputs(op: Op) -> Iterator[Recipe]:
    for count in _COUNTS:
        equal = {"num_outputs": values.verbatim(count)} if op.has("num_outputs") else {}
        for lengths, total, attributes in (
            ("equal", 2 * count, equal),
            ("unequal", sum(_uneven(count)), {"split": _uneven(count)}),
        ):
            tags = {"outputs": count, "lengths": lengths}
            data = values.distinct((2, total, 3))
            yield Recipe([data], {"axis": 1, **attributes}, tags, outputs=count)


@generator("Loop", planning="plain")
def many_states(op: Op) -> Iterator[Recipe]:
    """In each iteration, every state takes the sum of itself and the next."""
    for count, trips in ((9, 3), (33, 3), (1, 17)):
        states = ", ".join(f"$T[3] s{at}" for at in range(count))
        results = ", ".join(f"$T[3] t{at}" for at in range(count))
        sums = " ".join(f"t{at} = Add(s{at}, s{(at + 1) % count})" for at in range(count))
        text = f"""sums (int64 i, bool go, {states}) => (bool on, {results}) {{
            on = Identity(go) {sums}
        }}"""
        yield Recipe(
            [trips, True, *[values.whole((3,), -9, 9).of("V")] * count],
            {"body": body(text)},
            {"states": count, "trips": trips},
            {"V": ["float32"]},
            outputs=count,
            data=range(2, count + 2),
        )
