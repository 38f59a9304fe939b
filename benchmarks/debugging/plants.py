"""Draws the faults for a model at random, and says which nodes each one hits."""

from __future__ import annotations

import random
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper

from benchmarks.debugging.planted import Plant

# An effect, whether it needs two nodes, and whether it hits every node of its kind.
KINDS = [
    (effect, is_fused, hits_all)
    for hits_all in (False, True)
    for effect, is_fused in (("scale", False), ("scale", True), ("crash", False))
] + [("crash", True, False)]
# Each crash costs a new process, so a fault that hits every node takes an operator with no more.
_MOST_HIT = 60

Values = Mapping[str, np.ndarray]


def sound_values(model: onnx.ModelProto, data_set: Path) -> dict[str, np.ndarray]:
    """Every value of the model, on a sound onnxruntime."""
    tensors = (onnx.load_tensor(it) for it in data_set.glob("input_*.pb"))
    inputs = {it.name: numpy_helper.to_array(it) for it in tensors}
    exposed = onnx.ModelProto.FromString(model.SerializeToString())
    names = [name for node in model.graph.node for name in node.output if name]
    del exposed.graph.output[:]
    exposed.graph.output.extend(onnx.ValueInfoProto(name=it) for it in names)
    session = onnxruntime.InferenceSession(exposed.SerializeToString())
    return inputs | dict(zip(names, session.run(None, inputs), strict=True))


def drawn(model: onnx.ModelProto, values: Values, first: int, count: int, seed: int) -> list[Plant]:
    """The kinds take turns, from the `first`. Each operator, or pair of them, is as likely."""
    draws, plants = random.Random(seed), []
    for effect, is_fused, hits_all in islice(cycle(KINDS), first, first + count):
        choices = {}
        for plant in _general_plants(model, effect, is_fused):
            ends = [group[-1] for group in plant.groups_in(model.graph)]
            fitting = [it for it in ends if effect == "crash" or _can_be_scaled(it, values)]
            if hits_all and fitting == ends and 0 < len(ends) <= _MOST_HIT:
                choices[plant] = [plant]
            elif fitting and not hits_all:
                choices[plant] = [replace(plant, name=it.name) for it in fitting]
        plants.append(draws.choice(choices[draws.choice(list(choices))]))
    return plants


def faulty_nodes(plant: Plant, model: onnx.ModelProto) -> set[str]:
    return {node.name for group in plant.groups_in(model.graph) for node in group}


def _general_plants(model: onnx.ModelProto, effect: str, is_fused: bool) -> Iterator[Plant]:
    """Constants are not computed, and a random result is no less right for being 3% larger."""
    nodes = [it for it in model.graph.node if not it.op_type.startswith("Random")]
    nodes = [it for it in nodes if it.op_type != "Constant"]
    makers = {name: node.op_type for node in nodes for name in node.output}
    pairs = {(it.op_type, makers[name]) for it in nodes for name in it.input if name in makers}
    for op, after in sorted(pairs if is_fused else {(it.op_type, "") for it in nodes}):
        yield Plant(effect, op, after)


def _can_be_scaled(node: onnx.NodeProto, values: Values) -> bool:
    result = values[node.output[0]]
    return result.dtype == np.float32 and bool(result.any())
