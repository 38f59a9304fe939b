"""If and Loop. Scan and SequenceMap are in scans.py.

Bodies add and multiply small whole numbers, which is exact. Their operands have equal shapes,
because the oldest opsets do not broadcast.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any

from onnx_conformance.generators import Fill, Op, Recipe, generator
from onnx_conformance.generators.data import values
from onnx_conformance.generators.data.bodies import (
    LIGHT_FORMS,
    body,
    computed_types,
    identity_takes,
    spelled,
)
from onnx_conformance.ir.types import is_tensor
from onnx_conformance.ir.values import Shape

INT64_MAX = 2**63 - 1


def _numbers(shape: Shape = (2, 3)) -> Fill:
    return values.whole(shape, -9, 9).of("V")


def _anything(count: int = 2, shape: Shape = (2, 3)) -> Fill:
    """A value of any type. A sequence has `count` tensors."""
    return values.wrapped(*[values.distinct(shape)] * count).of("V")


def _handing_on(op: Op, type_name: str, source: str) -> Fill:
    """A branch that gives a value of the enclosing graph, which some node must produce."""
    declared = spelled(type_name, "[2,3]")
    if identity_takes(type_name, op.version):
        nodes = f"{source}_out = Identity({source})"
    elif op.version == 13:
        nodes = f"{source}_out = SequenceErase({source})"
    else:  # no other operator takes every type that If does
        nodes = f"""
            {source}_once = Constant <value = int64 {{1}}> ()
            {source}_out = Loop({source}_once, "", {source}) <body =
                keep (int64 i, bool go, {declared} kept) => (bool on, {declared} kept) {{
                    on = Identity(go)
                }}>"""
    return body(f"give_{source} () => ({declared} {source}_out) {{ {nodes} }}")


@generator("If")
def any_type(op: Op) -> Iterator[Recipe]:
    for index, name in enumerate(op.types("V")):
        yield Recipe(
            [index % 2 == 0],
            {"then_branch": _handing_on(op, name, "a"), "else_branch": _handing_on(op, name, "b")},
            types={"V": [name]},
            captured={"a": _anything(3), "b": _anything(2)},
            forms=LIGHT_FORMS,
        )


_SUM = "sum () => ($T[2,3] total) { total = Add(a, b) }"
_DIFFERENCE = "difference () => ($T[2,3] less) { less = Sub(a, b) }"
_TWO_OUTPUTS = "two () => ($T[2,3] p, $T[2,3] q) { p = Mul(a, b) q = Neg(a) }"
# Each has a then-branch, an else-branch and a number of outputs.
_BRANCHES = {
    "captures": (_SUM, _DIFFERENCE, 1),
    "two_outputs": (
        _TWO_OUTPUTS,
        "others () => ($T[2,3] r, $T[2,3] s) { s = Add(a, a) r = Sub(s, b) }",
        2,
    ),
    "unlike_outputs": (
        "one () => ($T[2,3] p, bool[2,3] q) { p = Add(a, b) q = Less(a, b) }",
        "other () => ($T[2,3] r, bool[2,3] s) { r = Sub(a, b) s = Less(b, a) }",
        2,
    ),
    "same_names": (
        "one () => ($T[2,3] y) { t = Add(a, b) y = Mul(t, a) }",
        "other () => ($T[2,3] y) { t = Sub(a, b) y = Mul(t, b) }",
        1,
    ),
    "own_constants": (
        "node () => ($T[2,3] p) { k = Constant <value = $T[2,3] {1,2,3,4,5,6}> () p = Mul(k, a) }",
        "stored () => ($T[2,3] q) <$T[2,3] w = {6,5,4,3,2,1}> { q = Mul(w, b) }",
        1,
    ),
    "nested": (
        """outer () => ($T[2,3] p) {
            local = Mul(a, a)
            p = If(inner) <
                then_branch = near () => ($T[2,3] q) { q = Add(local, b) },
                else_branch = far () => ($T[2,3] r) { r = Sub(local, b) }>
        }""",
        f"""other () => ($T[2,3] s) {{
            s = If(inner) <then_branch = {_SUM}, else_branch = {_DIFFERENCE}>
        }}""",
        1,
    ),
}
# Before version 11, the branches' outputs must have the same shape.
_UNLIKE_SIZES = (_SUM, "longer () => ($T[4,3] q) { q = Concat <axis = 0> (a, b) }", 1)


def _branching(op: Op, name: str, cond: Any, branches: tuple[str, str, int]) -> Recipe:
    captured: dict[str, Any] = {"a": _numbers(), "b": _numbers()}
    if name == "nested":
        captured["inner"] = values.given(not cond).of("bool")
    return Recipe(
        [cond],
        {"then_branch": body(branches[0]), "else_branch": body(branches[1])},
        tags={"branches": name, "taken": "then" if cond in (True, [True], [[True]]) else "else"},
        types={"V": computed_types(op.version)},
        outputs=branches[2],
        captured=captured,
    )


@generator("If")
def branches(op: Op) -> Iterator[Recipe]:
    for cond in (True, False):
        for name, pair in _BRANCHES.items():
            yield _branching(op, name, cond, pair)
        yield _branching(op, "cond_is_vector", [cond], _BRANCHES["captures"])
        yield _branching(op, "cond_is_matrix", [[cond]], _BRANCHES["captures"])
        if op.version >= 11:
            yield _branching(op, "unlike_sizes", cond, _UNLIKE_SIZES)
    yield _branching(op, "two_conditions", [True, False], _BRANCHES["captures"]).forbidden()
    yield _branching(op, "unlike_counts", True, (_SUM, _TWO_OUTPUTS, 1)).forbidden()


@generator("If")
def emptiness(op: Op) -> Iterator[Recipe]:
    """One branch gives a value that holds nothing."""
    pairs = {
        "float32": ("y = Identity(a)", "[?,3]", values.distinct((0, 3))),
        "seq.float32": ("y = SequenceEmpty()", "[2,3]", None),
        "optional.float32": ("y = Optional <type = float[2,3]> ()", "[2,3]", None),
    }
    for name, (nodes, dims, hollow) in pairs.items():
        if name not in op.types("V") or op.version == 1:
            continue
        attributes = {
            "then_branch": body(f"hollow () => ({spelled(name, dims)} y) {{ {nodes} }}"),
            "else_branch": _handing_on(op, name, "b"),
        }
        captured = {"b": _anything()} | ({"a": hollow.of("V")} if hollow else {})
        for cond in (True, False):
            tags = {"taken": "then" if cond else "else"}
            yield Recipe([cond], attributes, tags, {"V": [name]}, captured=captured)


@generator("Loop")
def carried_type(op: Op) -> Iterator[Recipe]:
    """Two states change places in each of three iterations."""
    for (size, rows), name in product((("long", 3), ("empty", 0)), op.types("V")):
        declared = spelled(name, f"[{rows},13]")
        results, nodes = ["y", "x"], []
        if identity_takes(name, op.version):
            results, nodes = ["x_next", "y_next"], ["x_next = Identity(y)", "y_next = Identity(x)"]
            if is_tensor(name):
                results.append("seen")
                nodes.append("seen = Identity(x)")
        outputs = ", ".join(f"{declared} {result}" for result in results)
        text = f"""swap (int64 i, bool go, {declared} x, {declared} y) => (bool on, {outputs}) {{
            on = Identity(go) {" ".join(nodes)}
        }}"""
        yield Recipe(
            [3, True, _anything(3, (rows, 13)), _anything(2, (rows, 13))],
            {"body": body(text)},
            tags={"size": size},
            types={"V": [name]},
            outputs=len(results),
            data=(2, 3),
            forms={} if name == "float32" else LIGHT_FORMS,
        )


@generator("Loop")
def hollow_state(op: Op) -> Iterator[Recipe]:
    """A state that holds nothing changes places with one that does, or stays where it is."""
    hollow = {
        "float32": values.distinct((0, 3)),
        "seq.float32": values.sequence(),
        "optional.float32": values.optional(None),
    }
    for (name, state), count in product(hollow.items(), (3, 2, 0)):
        if not identity_takes(name, op.version):
            continue
        declared = spelled(name, "[?,3]")
        text = f"""swap (int64 i, bool go, {declared} x, {declared} y) => (
            bool on, {declared} x_next, {declared} y_next
        ) {{ on = Identity(go) x_next = Identity(y) y_next = Identity(x) }}"""
        yield Recipe(
            [count, True, state.of("V"), _anything()],
            {"body": body(text)},
            tags={"trips": count},
            types={"V": [name]},
            outputs=2,
            data=(2, 3),
            forms=LIGHT_FORMS,
        )


# The count goes up by 1 from 0, and the body asks to stop once it has reached 4.
_COUNTING = """
counting (int64 i, bool go, $T count, $T[2,3] x) => (
    bool on, $T count_next, $T[2,3] x_next, $T[2,3] x_seen, int64 i_seen
) {
    one = Constant <value = $T {1}> ()
    four = Constant <value = $T {4}> ()
    count_next = Add(count, one)
    on = Less(count_next, four)
    x_next = Add(x, step)
    x_seen = Identity(x)
    i_seen = Identity(i)
}"""


def _looping(op: Op, text: str, inputs: list[Any], outputs: int, tags: dict[str, str]) -> Recipe:
    return Recipe(
        inputs,
        {"body": body(text)},
        tags,
        types={"V": computed_types(op.version)},
        outputs=outputs,
        data=range(2, max(3, len(inputs))),
        captured={"step": _numbers()} if "step" in text else {},
    )


@generator("Loop")
def endings(op: Op) -> Iterator[Recipe]:
    limits: dict[str, tuple[int | None, bool | None]] = {
        "count_first": (3, True),
        "cond_first": (9, True),
        "count_only": (3, None),
        "cond_only": (None, True),
        "once": (1, True),
        "body_cond_ignored": (6, None),
        "count_int_max": (INT64_MAX, True),
        "count_beyond_int32": (2**32 + 2, True),
        "count_zero": (0, True),
        "count_negative": (-1, None),
        "cond_false": (3, False),
        "only_cond_false": (None, False),
    }
    for name, (count, cond) in limits.items():
        inputs = [count, cond, values.given(0).of("V"), _numbers()]
        yield _looping(op, _COUNTING, inputs, 4, {"end": name})


# Each has a body, a number of states and a number of outputs.
_LOOPS = {
    "state_only": (
        """adding (int64 i, bool go, $T[2,3] x) => (bool on, $T[2,3] x_next) {
            on = Identity(go) x_next = Add(x, step)
        }""",
        1,
        1,
    ),
    "states_feed_each_other": (
        """mixing (int64 i, bool go, $T[2,3] x, $T[2,3] y, $T[2,3] z) => (
            bool on, $T[2,3] x_next, $T[2,3] y_next, $T[2,3] z_next, $T[2,3] seen
        ) {
            on = Identity(go)
            seen = Mul(x, z) z_next = Sub(x, y) y_next = Add(y, z) x_next = Identity(y)
        }""",
        3,
        4,
    ),
    "state_is_also_scanned": (
        """doubling (int64 i, bool go, $T[2,3] x) => (bool on, $T[2,3] x_next, $T[2,3] seen) {
            on = Identity(go) x_next = Add(x, x) seen = Identity(x_next)
        }""",
        1,
        2,
    ),
    "inputs_are_outputs": (
        """keeping (int64 i, bool go, $T[2,3] x, $T[2,3] y) => (bool go, $T[2,3] x, $T[2,3] z) {
            z = Add(x, y)
        }""",
        2,
        2,
    ),
    "state_grows": (
        """growing (int64 i, bool go, $T[?,3] x) => (bool on, $T[?,3] x_next) {
            on = Identity(go) x_next = Concat <axis = 0> (step, x)
        }""",
        1,
        1,
    ),
    "own_initializer": (
        """stored (int64 i, bool go, $T[2,3] x) => (bool on, $T[2,3] x_next)
        <$T[2,3] w = {1,2,3,-1,-2,-3}> { on = Identity(go) x_next = Mul(x, w) }""",
        1,
        1,
    ),
    "if_inside": (
        """toggling (int64 i, bool go, $T[2,3] x) => (bool on, $T[2,3] x_next) {
            on = Identity(go)
            signs = Constant <value = $T[3] {1,-1,1}> ()
            zero = Constant <value = $T {0}> ()
            sign = Gather(signs, i)
            is_odd = Less(sign, zero)
            x_next = If(is_odd) <
                then_branch = product () => ($T[2,3] p) { p = Mul(x, step) },
                else_branch = sum () => ($T[2,3] q) { q = Add(x, step) }>
        }""",
        1,
        1,
    ),
    "loop_inside": (
        """outer (int64 i, bool go, $T[2,3] x) => (bool on, $T[2,3] x_next, $T[2,3] seen) {
            on = Identity(go)
            seen = Add(x, step)
            x_next = Loop(i, go, seen) <body =
                inner (int64 j, bool more, $T[2,3] y) => (bool still, $T[2,3] y_next) {
                    still = Identity(more) t = Add(y, x) y_next = Add(t, step)
                }>
        }""",
        1,
        2,
    ),
}
_STATELESS = """stateless (int64 i, bool go) => (bool on, $T[2,3] seen, int64 i_seen) {
    on = Identity(go) seen = Add(step, step) i_seen = Identity(i)
}"""
_RESIZING = """resizing (int64 i, bool go, $T[?,3] x) => (bool on, $T[?,3] x_next, $T[?,3] seen) {
    on = Identity(go) x_next = Concat <axis = 0> (x, x) seen = Identity(x)
}"""
_COLLECTING = """
collecting (int64 i, bool go, $T[2,3] x, seq($T[2,3]) all) => (
    bool on, $T[2,3] x_next, seq($T[2,3]) all_next
) { on = Identity(go) x_next = Add(x, step) all_next = SequenceInsert(all, x) }"""


@generator("Loop")
def bodies(op: Op) -> Iterator[Recipe]:
    for name, (text, states, outputs) in _LOOPS.items():
        yield _looping(op, text, [3, True, *[_numbers()] * states], outputs, {"body": name})
    if op.version >= 11:
        yield _looping(op, _STATELESS, [3, True], 2, {"body": "no_state"})
    if op.version >= 13:
        nothing_yet = values.sequence().of("seq.float32")
        inputs = [3, True, _numbers(), nothing_yet]
        collecting = _looping(op, _COLLECTING, inputs, 2, {"body": "sequence_grows"})
        yield replace(collecting, types={"V": ["float32"]})
    yield _looping(op, _RESIZING, [3, True, _numbers()], 2, {"body": "scan_grows"}).forbidden()
    yield _looping(op, _COUNTING, [3, True, _numbers()], 3, {"body": "state_missing"}).forbidden()
