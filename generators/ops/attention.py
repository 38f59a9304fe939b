"""Softmax attention: Attention and FlexAttention."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
from onnx import GraphProto, parser

from onnx_conformance.generators import Draw, Fill, Op, Recipe, generator, lazy
from onnx_conformance.generators.data import values
from onnx_conformance.ir.types import BY_CODE, ELEMENTS, INTEGERS
from onnx_conformance.ir.values import Array, Shape

FLOATS = ("float32", "float16", "float64", "bfloat16")
# Query heads, and key and value heads.
HEADS = {"mha": (2, 2), "gqa": (4, 2), "mqa": (3, 1)}
# The function body finds the scale's root in float32. This one is exact, which keeps float64 tight.
EXACT_SCALE = 0.5625
PAST_LENGTH = 2
PADS_MASK_SINCE = 24


@dataclass(frozen=True)
class Sizes:
    batch: int = 2
    heads: int = 2
    kv_heads: int = 2
    queries: int = 3
    keys: int = 5
    head_size: int = 4
    v_head_size: int = 4

    def grouped(self, heads: str) -> Sizes:
        return replace(self, heads=HEADS[heads][0], kv_heads=HEADS[heads][1])

    def operands(self, rank: int = 4, spread: float = 1.5) -> list[Fill]:
        """Q, K and V."""

        def operand(heads: int, length: int, size: int, symbol: str, limit: float) -> Fill:
            if rank == 3:
                packed = values.uniform((self.batch, length, heads * size), -limit, limit)
                return packed.named("batch", symbol, None)
            split = values.uniform((self.batch, heads, length, size), -limit, limit)
            return split.named("batch", None, symbol, None)

        return [
            operand(self.heads, self.queries, self.head_size, "queries", spread),
            operand(self.kv_heads, self.keys, self.head_size, "keys", spread),
            operand(self.kv_heads, self.keys, self.v_head_size, "keys", 2),
        ]


USUAL = Sizes()
# No tensor is a whole number of vectors long.
ODD = Sizes(1, 3, 3, 5, 7, 3, 3)
SIZE_CLASSES = {
    "self": Sizes(queries=4, keys=4, head_size=2, v_head_size=2),
    "decode": Sizes(queries=1),
    "one_key": Sizes(keys=1),
    "more_queries": Sizes(queries=6, keys=3),
    "wider_values": Sizes(head_size=3, v_head_size=7),
    "all_ones": Sizes(1, 1, 1, 1, 1, 1, 1),
    "long": Sizes(1, 2, 1, 19, 67, 17, 9),
    "no_items": Sizes(batch=0),
    "no_queries": Sizes(queries=0),
}


@lazy()
def _mask(draw: Draw, shape: Shape, kind: str) -> Array:
    """Every row keeps a key, except the first row of the kinds that end in `_empty_row`."""
    kept = draw.random.uniform(shape) < 0.5
    np.put_along_axis(kept, draw.random.integers((*shape[:-1], 1), 0, shape[-1] - 1), True, -1)
    if kind.endswith("_empty_row"):
        kept[..., 0, :] = False
    if draw.type == "bool":
        return kept
    if draw.element.is_integer:  # the same keys win whether these are added or read as true
        return draw.array(40 * kept)
    bias = draw.random.uniform(shape, -2, 2)
    hidden = {"float": -bias, "lowest": draw.element.limits[0]}.get(kind, -np.inf)
    return draw.array(np.where(kept, bias, hidden))


def _attention(
    sizes: Sizes = USUAL,
    *,
    rank: int = 4,
    mask: str = "none",
    mask_shape: Shape | None = None,
    cache: str = "none",
    spread: float = 1.5,
    **attributes: Any,
) -> Recipe:
    """`cache` is "none", "past", "empty_past" or "external"."""
    past_length = PAST_LENGTH if cache == "past" else 0
    inputs: list[Any] = [*sizes.operands(rank, spread), None, None, None, None]
    if mask != "none":
        inputs[3] = _mask(mask_shape or (sizes.queries, past_length + sizes.keys), mask)
    if cache.endswith("past"):
        for position, size in ((4, sizes.head_size), (5, sizes.v_head_size)):
            past = values.uniform((sizes.batch, sizes.kv_heads, past_length, size), -1.5, 1.5)
            inputs[position] = past.named("batch", None, "past", None)
    if cache == "external":  # one item has more keys than queries, and one has fewer
        inputs[6] = values.given([sizes.keys - 1, 2][: sizes.batch]).named("batch")
    if rank == 3:
        heads = {"q_num_heads": sizes.heads, "kv_num_heads": sizes.kv_heads}
        attributes |= {name: values.verbatim(count) for name, count in heads.items()}
    present = cache.endswith("past")
    outputs = [True, present, present, attributes.get("qk_matmul_output_mode") is not None]
    types = {"U": ["bool"]} if mask.startswith("bool") else {}
    return Recipe(inputs, attributes, types=types, outputs=outputs, data=(0, 1, 2, 4, 5))


def _in_types(recipe: Recipe, names: Collection[str] = FLOATS, /, **tags: Any) -> Iterator[Recipe]:
    """The recipe with one type for Q, K, V and a float mask, which the schema leaves untied."""
    tied = ["T1", "T2", *(["U"] if recipe.inputs[3] else [])]
    for name in names:
        yield replace(recipe, types={param: [name] for param in tied} | {**recipe.types}, tags=tags)


def _types_for(op: Op, index: int) -> Collection[str]:
    """float32, and each other type in turn."""
    return FLOATS if op.full or index == 0 else (FLOATS[0], FLOATS[1 + index % 3])


def _caches(op: Op) -> list[str]:
    return ["none", "past", *(["external"] if op.has("nonpad_kv_seqlen") else [])]


@generator("Attention")
def variants(op: Op) -> Iterator[Recipe]:
    crossed: dict[str, Any] = {"rank": (4, 3), "cache": _caches(op), "is_causal": (0, 1)}
    masks = ("none", "bool", "float")
    rows = op.combine(crossed, heads=HEADS, mask=masks, scale=(None, EXACT_SCALE), v_size=(4, 3))
    for index, row in enumerate(rows):
        settings = dict(row)
        sizes = replace(USUAL.grouped(settings.pop("heads")), v_head_size=settings.pop("v_size"))
        yield from _in_types(_attention(sizes, **settings), _types_for(op, index), **row)


@generator("Attention", planning="plain")
def many_heads(op: Op) -> Iterator[Recipe]:
    """Query heads, key and value heads, and a head's size, in a prompt and in one step after it."""
    layers = [(12, 12, 32), (12, 12, 64), (2, 2, 96), (8, 2, 128), (14, 2, 64), (33, 1, 8)]
    for (heads, kv_heads, size), rank, queries in product(layers, (4, 3), (9, 1)):
        sizes = Sizes(1, heads, kv_heads, queries, queries, size, size)
        cache = "past" if queries == 1 else "none"
        recipe = _attention(sizes, rank=rank, cache=cache, spread=0.5, is_causal=int(queries > 1))
        tags = {"heads": (heads, kv_heads, size), "rank": rank, "queries": queries}
        yield from _in_types(recipe, FLOATS[:1], **tags)


@generator("Attention")
def qk_output(op: Op) -> Iterator[Recipe]:
    crossed: dict[str, Any] = {
        "qk_matmul_output_mode": range(4),
        "softcap": (0.0, 0.75),
        "is_causal": (0, 1),
    }
    rows = op.combine(crossed, mask=("none", "float", "bool"), cache=_caches(op), rank=(4, 3))
    for index, row in enumerate(rows):
        recipe = _attention(USUAL.grouped("gqa"), **row)
        yield from _in_types(recipe, _types_for(op, index), **row)


@generator("Attention")
def mask_shapes(op: Op) -> Iterator[Recipe]:
    shapes: dict[str, Shape] = {
        "full": (2, 4, 3, 5),
        "per_item": (2, 1, 3, 5),
        "per_head": (1, 4, 3, 5),
        "rank3": (4, 3, 5),
        "key_padding": (2, 1, 1, 5),
        "one_row": (1, 5),
        "rank1": (5,),
        "one_column": (3, 1),
    }
    if op.version >= PADS_MASK_SINCE:
        shapes["short"] = (2, 1, 3, 4)
    for index, (name, mask) in enumerate(product(shapes, ("float", "bool"))):
        # A value that is added to a whole row shows only before the softmax.
        mode = 2 if (name, mask) == ("one_column", "float") else None
        recipe = _attention(
            USUAL.grouped("gqa"), mask=mask, mask_shape=shapes[name], qk_matmul_output_mode=mode
        )
        if name == "one_column" and op.version >= PADS_MASK_SINCE:
            recipe = recipe.left_open()
        yield from _in_types(recipe, _types_for(op, index), shape=name, mask=mask)
    if op.has("nonpad_kv_seqlen"):
        recipe = _attention(mask="float", mask_shape=(3, 4), cache="external")
        yield from _in_types(recipe, FLOATS[:2], shape="short_with_lengths", mask="float")


@generator("Attention")
def masked_out(op: Op) -> Iterator[Recipe]:
    """Keys that a mask removes stay removed under a soft cap, and an empty row gives zeros."""
    kinds = ("infinite", "lowest", "bool_empty_row", "infinite_empty_row")
    for index, (mask, softcap, mode) in enumerate(product(kinds, (0.0, 0.75), (None, 3))):
        recipe = _attention(mask=mask, softcap=softcap, qk_matmul_output_mode=mode)
        tags = {"mask": mask, "weights": mode is not None}
        yield from _in_types(recipe, _types_for(op, index), **tags)


@generator("Attention")
def mixed_types(op: Op) -> Iterator[Recipe]:
    for first, second in product(FLOATS, repeat=2):
        if first != second:
            recipe = _attention(ODD, cache="past", scale=EXACT_SCALE)
            yield replace(recipe, types={"T1": [first], "T2": [second]})


@generator("Attention")
def integer_mask(op: Op) -> Iterator[Recipe]:
    """The schema allows these types, and the function body adds such a mask to the scores."""
    recipe = replace(_attention(ODD, mask="integer"), types={"U": INTEGERS})
    yield from _in_types(recipe, ["float32"], cache="none", rank=4)


@generator("Attention")
def softmax_precision(op: Op) -> Iterator[Recipe]:
    for name in FLOATS:
        code = values.verbatim(ELEMENTS[name].code)
        recipe = _attention(softmax_precision=code, qk_matmul_output_mode=3, scale=EXACT_SCALE)
        yield from _in_types(recipe, precision=name)


@generator("Attention")
def sliding_window(op: Op) -> Iterator[Recipe]:
    if not op.has("left_window_size"):
        return
    rows = op.combine(
        {"left_window_size": (1, 0, -1, 9), "right_window_size": (0, 1, -1)},
        cache=_caches(op),
        is_causal=(0, 1),
        mask=("none", "bool"),
    )
    for index, row in enumerate(rows):
        recipe = _attention(USUAL.grouped("gqa"), **row)
        yield from _in_types(recipe, _types_for(op, index), **row)
    widest = _attention(left_window_size=2**63 - 1, right_window_size=2**63 - 1, cache="past")
    yield from _in_types(widest, ["float32"], cache="past", mask="none")


@generator("Attention")
def edges(op: Op) -> Iterator[Recipe]:
    for (name, sizes), is_causal in product(SIZE_CLASSES.items(), (0, 1)):
        recipe = _attention(sizes, is_causal=is_causal)
        yield from _in_types(recipe, ["float32", "float16"][: 2 - (name == "long")], edge=name)
    further = {
        "empty_past": _attention(cache="empty_past", is_causal=1),
        "decode_with_past": _attention(Sizes(queries=1, keys=1), cache="past", is_causal=1),
        "one_query_with_past": _attention(Sizes(queries=1), cache="past", is_causal=1),
        "separated_logits": _attention(spread=12),
        "zero_scale": _attention(scale=values.verbatim(0.0)),
    }
    if op.has("nonpad_kv_seqlen"):
        further["no_valid_keys"] = _attention(cache="external").with_input(6, [0, 5])
    for name, recipe in further.items():
        yield from _in_types(recipe, ["float32"], edge=name)
    # Q * K^T overflows float16, unless Q and K are scaled first as the text says.
    large = _attention(spread=384, scale=values.verbatim(2.0**-16))
    yield from _in_types(large, FLOATS[:2], edge="large_before_scaling")
    one_nan = _attention().with_input(0, values.with_one_nan((2, 2, 3, 4)))
    yield from _in_types(one_nan, FLOATS[:2], edge="one_nan_query")


@generator("Attention")
def doubtful(op: Op) -> Iterator[Recipe]:
    with_past = _attention(cache="past")
    recipes = {
        "present_without_past": replace(_attention(), outputs=3).left_open(),
        "negative_scale": _attention(scale=values.verbatim(-0.5)).left_open(),
        "past_key_alone": with_past.with_input(5, None).forbidden(),
        "uneven_groups": _attention(Sizes(heads=3)).forbidden(),
        "heads_omitted": replace(_attention(rank=3), attributes={}).forbidden(),
        "mask_too_long": _attention(mask="float", mask_shape=(3, 6)).forbidden(),
    }
    for name, recipe in recipes.items():
        yield from _in_types(recipe, ["float32"], flaw=name)


# FlexAttention. Each modifier takes `x` to `y`, and {to} is the code of their type.
MODIFIERS = {
    "identity": "y = Identity(x)",
    "tripled": "twice = Add(x, x) y = Add(twice, x)",
    "squared": "y = Mul(x, x)",
    "capped": "y = Tanh(x)",
    "per_head": """
        slopes = Constant<value = float[4, 1, 1] {{0.5, 2, -1, 1.5}}>()
        factors = Cast<to = {to}>(slopes)
        y = Mul(x, factors)""",
    "outer_bias": "factors = Cast<to = {to}>(bias) y = Add(x, factors)",
    "causal": """
        zero = Constant<value = int64 {{0}}>()
        one = Constant<value = int64 {{1}}>()
        two = Constant<value = int64 {{2}}>()
        three = Constant<value = int64 {{3}}>()
        last_axis = Constant<value = int64[1] {{1}}>()
        shape = Shape(x)
        query_count = Gather(shape, two)
        key_count = Gather(shape, three)
        query_row = Range(zero, query_count, one)
        query = Unsqueeze(query_row, last_axis)
        key = Range(zero, key_count, one)
        future = Greater(key, query)
        hidden = Constant<value = float {{-inf}}>()
        shown = Constant<value = float {{0}}>()
        mask = Where(future, hidden, shown)
        typed_mask = Cast<to = {to}>(mask)
        y = Add(x, typed_mask)""",
}


@lazy()
def _modifier(draw: Draw, name: str, precision: str | None) -> GraphProto:
    code = ELEMENTS[precision or ("float64" if draw.type == "float64" else "float32")].code
    spelled = {"float32": "float", "float64": "double"}.get(BY_CODE[code].name, BY_CODE[code].name)
    tensor = f"{spelled}[?, ?, ?, ?]"
    body = MODIFIERS[name].format(to=code)
    return parser.parse_graph(f"modify ({tensor} x) => ({tensor} y) {{ {body} }}")


def _flex(
    sizes: Sizes = USUAL,
    score_mod: str | None = None,
    prob_mod: str | None = None,
    precision: str | None = None,
    scale: float | None = None,
    **tags: Any,
) -> Recipe:
    attributes = {
        "scale": scale,
        "score_mod": score_mod and _modifier(score_mod, precision),
        "prob_mod": prob_mod and _modifier(prob_mod, precision),
        "softmax_precision": precision and values.verbatim(ELEMENTS[precision].code),
    }
    bias = values.uniform((sizes.queries, sizes.keys), -2, 2).of("float32").named("queries", "keys")
    return Recipe(
        sizes.operands(),
        attributes,
        tags={"score_mod": score_mod, "prob_mod": prob_mod, "precision": precision, **tags},
        data=(0, 1, 2),
        captured={"bias": bias} if score_mod == "outer_bias" else {},
    )


@generator("FlexAttention")
def unmodified(op: Op) -> Iterator[Recipe]:
    for heads, scale in product(HEADS, (None, EXACT_SCALE)):
        yield _flex(USUAL.grouped(heads), scale=scale, size=heads)
    for name, sizes in SIZE_CLASSES.items():
        # The 16-bit bounds of so long a sum would allow anything.
        types = {"T1": ["float32", "float64"]} if name == "long" else {}
        yield replace(_flex(sizes, size=name), types=types)
    yield _flex(Sizes(heads=3), size="uneven_groups").forbidden()
    packed = replace(_flex(size="rank3"), inputs=USUAL.operands(rank=3))
    yield packed.forbidden()


@generator("FlexAttention")
def modified(op: Op) -> Iterator[Recipe]:
    score_mods = ("tripled", "identity", "capped", "per_head", "outer_bias", "causal", None)
    crossed = {"score_mod": score_mods, "prob_mod": (None, "squared", "per_head")}
    for row in op.combine(crossed, precision=(None, *FLOATS)):
        yield _flex(USUAL.grouped("gqa"), scale=EXACT_SCALE, **row)
