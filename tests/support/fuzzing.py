"""Nodes that nobody wrote: a case's node, with its attributes, shapes and values drawn again.

Starting from a case keeps the types right, and leaves enough in order to get past the first checks.
"""

import random
from dataclasses import replace

import numpy as np
from onnx import AttributeProto, NodeProto

from onnx_conformance.cases.selection import Selection
from onnx_conformance.generators.data import values
from onnx_conformance.ir.protos import make_attribute, read_attribute
from onnx_conformance.ir.types import BY_DTYPE, ELEMENTS
from onnx_conformance.ir.values import Map, Opt, Seq

SIZES = (0, 1, 1, 2, 2, 3, 4, 5)
SMALL = (-3, -2, -1, -1, 0, 0, 1, 1, 1, 2, 2, 3, 4, 5, 7)
HUGE = (2**31 - 1, 2**31, -(2**31), 2**40, 2**63 - 1, -(2**63))
REALS = (0.0, -0.0, 1.0, -1.0, 0.5, 2.0, -2.5, 7.0, 1e-30, 1e30, np.inf, -np.inf, np.nan)
WORDS = ("", " ", "a", "a b", "1", "-2.5", "1e400", "NaN", "(", "é", "...", "ab,b->a", "x\0y")


def fuzzed_graphs(op, count, seed=0):
    """The same graphs for the same seed."""
    chance = random.Random(f"{op} {seed}")
    cases = Selection(has_variations=False).cases_of(op)
    for _ in range(count):
        graph = chance.choice(cases).graph()
        for _ in range(chance.choice((1, 1, 1, 2, 2, 3, 6))):
            change = chance.choice(CHANGES)
            graph = change(chance, op, graph, cases)
        yield graph


def whole(chance):
    return chance.choice(HUGE if chance.random() < 0.15 else SMALL)


def elements(chance, dtype, count):
    element = BY_DTYPE[dtype]
    if element.family == "string":
        return np.array(chance.choices(WORDS, k=count), object)
    if element.is_integer or element.family == "bool":
        least, greatest = element.limits
        return np.array([min(max(whole(chance), least), greatest) for _ in range(count)], dtype)
    with np.errstate(all="ignore"):
        pool = np.array(REALS + SMALL).astype(dtype)
    if element.family == "float" and chance.random() < 0.3:
        pool = values.special_floats(element)
    return pool[chance.choices(range(len(pool)), k=count)]


def with_other_values(chance, tensor):
    changed = tensor.flatten()
    places = range(changed.size)
    if changed.size and chance.random() < 0.6:
        places = [chance.randrange(changed.size)]
    changed[list(places)] = elements(chance, tensor.dtype, len(places))
    return changed.reshape(tensor.shape)


def with_another_shape(chance, tensor):
    shape = list(tensor.shape)
    way = chance.choice(("resize", "resize", "add", "drop", "any") if shape else ("add", "any"))
    if way == "resize":
        shape[chance.randrange(len(shape))] = chance.choice(SIZES)
    elif way == "add":
        shape.insert(chance.randint(0, len(shape)), chance.choice(SIZES))
    elif way == "drop":
        shape.pop(chance.randrange(len(shape)))
    else:
        shape = chance.choices(SIZES, k=chance.randint(0, 5))
    return refilled(chance, tensor, shape)


def refilled(chance, tensor, shape):
    return np.resize(tensor if tensor.size else elements(chance, tensor.dtype, 3), shape)


def changed(chance, value, change):
    if isinstance(value, Seq):
        items = [changed(chance, it, change) if chance.random() < 0.5 else it for it in value.items]
        return replace(value, items=tuple(items[chance.choice((0, 0, 1, len(items))) :]))
    if isinstance(value, Opt):
        is_kept = value.item is not None and chance.random() < 0.8
        return replace(value, item=changed(chance, value.item, change) if is_kept else None)
    if isinstance(value, Map):
        keys = np.unique(with_other_values(chance, value.keys))
        return Map(keys, with_other_values(chance, value.values)[: len(keys)])
    return change(chance, value)


def in_one_operand(change):
    def apply(chance, op, graph, cases):
        operands = list(graph.operands)
        if operands:
            at = chance.randrange(len(operands))
            operands[at] = replace(operands[at], value=changed(chance, operands[at].value, change))
        return replace(graph, operands=operands)

    return apply


def with_one_size_changed_everywhere(chance, op, graph, cases):
    """Operands that must agree go on doing so."""
    old, new = chance.randint(1, 6), chance.choice(SIZES)

    def resize(chance, tensor):
        return refilled(chance, tensor, [new if it == old else it for it in tensor.shape])

    operands = [
        replace(it, value=resize(chance, it.value)) if isinstance(it.value, np.ndarray) else it
        for it in graph.operands
    ]
    return replace(graph, operands=operands)


def attribute_value(chance, kind, before):
    count = (
        len(before) if isinstance(before, list) and chance.random() < 0.7 else chance.randint(0, 4)
    )
    draws = {
        AttributeProto.INT: lambda: chance.choice((whole(chance), chance.randint(0, 28))),
        AttributeProto.FLOAT: lambda: chance.choice(REALS),
        AttributeProto.STRING: lambda: chance.choice(WORDS),
        AttributeProto.INTS: lambda: whole(chance),
        AttributeProto.FLOATS: lambda: chance.choice(REALS),
        AttributeProto.STRINGS: lambda: chance.choice(WORDS),
    }
    if kind in (AttributeProto.INTS, AttributeProto.FLOATS, AttributeProto.STRINGS):
        if before and count == len(before):
            at = chance.randrange(count)
            return [*before[:at], draws[kind](), *before[at + 1 :]]
        return [draws[kind]() for _ in range(count)]
    if kind == AttributeProto.TENSOR:
        if before is None or chance.random() < 0.2:
            before = elements(chance, chance.choice(list(ELEMENTS.values())).dtype, count)
        return chance.choice((with_other_values, with_another_shape))(chance, before)
    return draws[kind]() if kind in draws else None


def in_the_node(edit):
    def apply(chance, op, graph, cases):
        node = NodeProto()
        node.CopyFrom(graph.nodes[-1])
        edit(chance, op, node, cases)
        outputs = dict.fromkeys(filter(None, node.output))
        return replace(graph, nodes=[*graph.nodes[:-1], node], outputs=outputs)

    return apply


def redraw_attribute(chance, op, node, cases):
    """It is drawn at random, left out, or taken from another case."""
    if not op.attributes:
        return
    name = chance.choice(sorted(op.attributes))
    before = next((read_attribute(it) for it in node.attribute if it.name == name), None)
    kept = [it for it in node.attribute if it.name != name]
    way = chance.random()
    if way < 0.25:
        kept += [it for it in chance.choice(cases).graph().nodes[-1].attribute if it.name == name]
    elif way < 0.9 and (value := attribute_value(chance, op.attributes[name], before)) is not None:
        kept.append(make_attribute(name, op.attributes[name], value))
    node.CopyFrom(
        NodeProto(
            op_type=node.op_type,
            domain=node.domain,
            input=node.input,
            output=node.output,
            attribute=kept,
        )
    )


def rewire(chance, op, node, cases):
    names = chance.choice((node.input, node.output))
    way = chance.choice(("blank", "drop", "add"))
    if way == "add":
        names.append(chance.choice(["", *node.input]) if names is node.input else f"y{len(names)}")
    elif names and way == "drop":
        names.pop()
    elif names:
        names[chance.randrange(len(names))] = ""


CHANGES = (
    *[in_one_operand(with_other_values), in_one_operand(with_another_shape)] * 2,
    *[in_the_node(redraw_attribute)] * 3,
    with_one_size_changed_everywhere,
    in_the_node(rewire),
)
