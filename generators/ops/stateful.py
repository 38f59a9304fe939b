"""Operators that carry a state from one call to the next: LinearAttention, CausalConvWithState."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from onnx_conformance.generators import Draw, Op, Recipe, generator, lazy
from onnx_conformance.generators.data import shapes, values
from onnx_conformance.ir.values import Array, Shape

UPDATE_RULES = ("gated_delta", "linear", "gated", "delta")
# The numbers of query, key and value heads. No value heads means as many as key heads.
HEADS = {
    "mha": (2, 2, 0),
    "gqa": (4, 2, 0),
    "mqa": (3, 1, 0),
    "value_groups": (2, 2, 4),
    "value_heads_written": (2, 2, 2),
}


@dataclass(frozen=True)
class Sizes:
    batch: int = 2
    length: int = 3
    key_size: int = 3
    value_size: int = 2


USUAL = Sizes()


@lazy()
def _unit_keys(draw: Draw, shape: Shape) -> Array:
    """Keys of length 1, with the heads then packed."""
    keys = draw.random.uniform(shape, -1, 1)
    squares = sum(keys[..., at] * keys[..., at] for at in range(shape[-1]))
    keys /= np.sqrt(squares)[..., None]
    return draw.array(keys.reshape(*shape[:2], shape[2] * shape[3]))


def _linear_attention(
    sizes: Sizes = USUAL,
    *,
    update_rule: str = "gated_delta",
    heads: str = "mha",
    past: bool = True,
    gates: str = "per_head",
    states: bool = False,
    fastest_rate: float = 1.0,
    **attributes: Any,
) -> Recipe:
    """`gates` is "per_head", or "other" for a decay per key element and one shared beta."""
    q_heads, kv_heads, v_heads = HEADS[heads]
    state_heads, tokens = v_heads or kv_heads, (sizes.batch, sizes.length)
    decays = state_heads * (1 if gates == "per_head" else sizes.key_size)
    rates = state_heads if gates == "per_head" else 1
    query, key, value, decay, beta = (
        source.named("batch", "length", None)
        for source in (
            values.uniform((*tokens, q_heads * sizes.key_size), -2, 2),
            _unit_keys((*tokens, kv_heads, sizes.key_size)),
            values.uniform((*tokens, state_heads * sizes.value_size), -2, 2),
            values.uniform((*tokens, decays), -1, 0),
            values.uniform((*tokens, rates), 0, fastest_rate),
        )
    )
    state = values.uniform((sizes.batch, state_heads, sizes.key_size, sizes.value_size), -2, 2)
    inputs = [
        query,
        key,
        value,
        state.named("batch", None, None, None) if past else None,
        decay if "gated" in update_rule else None,
        beta if "delta" in update_rule else None,
    ]
    counts = {"q_num_heads": q_heads, "kv_num_heads": kv_heads, "v_num_heads": v_heads}
    attributes |= {name: values.verbatim(count) for name, count in counts.items() if count}
    attributes["update_rule"] = update_rule
    return Recipe(inputs, attributes, outputs=2 + states, data=range(6))


def _typed(op: Op, recipe: Recipe, **tags: Any) -> Iterator[Recipe]:
    """Without a past state, the state has the query's type."""
    if recipe.inputs[3]:
        yield replace(recipe, tags=tags)
    else:
        yield from (replace(recipe, tags=tags, types={"T": [it], "S": [it]}) for it in op.types())


@generator("LinearAttention")
def update_rules(op: Op) -> Iterator[Recipe]:
    newer = op.has("v_num_heads")
    rows = op.combine(
        {"update_rule": UPDATE_RULES, "past": (True, False), "gates": ("per_head", "other")},
        heads=[name for name, counts in HEADS.items() if newer or not counts[2]],
        scale=(0.0, 0.75),
        states=(False, True) if newer else (False,),
    )
    for row in rows:
        yield from _typed(op, _linear_attention(**row), **row)


@generator("LinearAttention")
def lengths(op: Op) -> Iterator[Recipe]:
    newer = op.has("v_num_heads")
    for update_rule in UPDATE_RULES:
        decode = _linear_attention(Sizes(length=1), update_rule=update_rule, heads="gqa")
        yield from _typed(op, decode, size="decode")
        chunked = _linear_attention(Sizes(length=5), update_rule=update_rule, chunk_size=2)
        yield from _typed(op, chunked, size="part_of_a_chunk")
    yield from _typed(op, _linear_attention(Sizes(1, 1, 1, 1)), size="all_ones")
    for past in (True, False) if newer else ():
        empty = _linear_attention(Sizes(length=0), past=past, states=True)
        yield from _typed(op, empty, size="no_tokens" if past else "no_tokens_or_past")
    large = {
        "wide": _linear_attention(Sizes(1, 2, 17, 19), gates="other"),
        # Longer than the default chunk. Slow updates keep the propagated bound small.
        "long": _linear_attention(Sizes(1, 67, 2, 2), update_rule="delta", fastest_rate=0.0625),
    }
    for name, recipe in large.items():
        yield replace(recipe, tags={"size": name}, types={"T": ["float32"], "S": ["float32"]})


@generator("LinearAttention")
def gates_and_keys(op: Op) -> Iterator[Recipe]:
    plain = _linear_attention()

    def changed(position: int, source: Any, name: str) -> Recipe:
        return replace(plain.with_input(position, source), tags={"change": name})

    # A kernel that works in chunks must not divide by the product of such decays.
    yield changed(4, values.uniform((2, 3, 2), -80, -40), "steep_decay")
    yield changed(1, values.uniform((2, 3, 6), -0.5, 0.5), "keys_not_normalized")
    yield changed(4, None, "decay_omitted").forbidden()
    yield changed(5, None, "beta_omitted").forbidden()


def _causal_conv(
    shape: Shape = (2, 3, 5), taps: int = 4, bias: bool = True, past: bool = True, **attributes: Any
) -> Recipe:
    batch, channels, _ = shape
    history = (taps - 1) * (attributes.get("dilation") or 1)
    state = values.uniform((batch, channels, history), -2, 2).named("batch", None, None)
    inputs = [
        values.uniform(shape, -2, 2).named("batch", None, "length"),
        values.uniform((channels, 1, taps), -1, 1).named(None, None, None),
        values.uniform((channels,), -2, 2).named(None) if bias else None,
        state if past else None,
    ]
    return Recipe(inputs, attributes, tags={"bias": bias, "past": past}, data=(0, 3))


@generator("CausalConvWithState")
def activations(op: Op) -> Iterator[Recipe]:
    settings = product(("none", "silu", "swish"), op.choices("dilation", 1, 2, 3))
    for (activation, dilation), bias, past in product(settings, (True, False), (True, False)):
        yield _causal_conv(bias=bias, past=past, activation=activation, dilation=dilation)


@generator("CausalConvWithState")
def sizes(op: Op) -> Iterator[Recipe]:
    classes: dict[str, tuple[Shape, int]] = {
        "decode": ((2, 3, 1), 4),
        "shorter_than_state": ((2, 3, 2), 5),
        "as_long_as_state": ((2, 4, 3), 4),
        "one_tap": ((2, 3, 5), 1),
        "long": ((1, 1, shapes.LONG), 3),
        "many_channels": ((1, 19, 2), 2),
        "no_tokens": ((2, 3, 0), 4),
        "no_items": ((0, 3, 5), 4),
    }
    for name, past, dilation in product(classes, (True, False), op.choices("dilation", 1, 2)):
        recipe = _causal_conv(*classes[name], past=past, dilation=dilation)
        yield replace(recipe, tags={"size": name, "past": past})
    unknown = replace(_causal_conv(activation="relu"), tags={"size": "usual"})
    yield unknown.forbidden()
