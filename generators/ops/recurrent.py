"""RNN, GRU and LSTM."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, product
from typing import Any

import numpy as np

from onnx_conformance.generators import Draw, Op, Recipe, generator, lazy
from onnx_conformance.generators.data import values
from onnx_conformance.ir.values import Array, Shape

RECURRENT = ("RNN", "GRU", "LSTM")
GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
DEFAULT_ACTIVATIONS = {
    "RNN": ["Tanh"],
    "GRU": ["Sigmoid", "Tanh"],
    "LSTM": ["Sigmoid", "Tanh", "Tanh"],
}
DIRECTIONS = ("forward", "reverse", "bidirectional")
# The optional inputs by a letter each: bias, lengths, initial_h, initial_c and peepholes.
OPTIONAL_INPUTS = "blhcp"
# An alpha and a beta for each function that takes them, none of them the default.
PARAMETERS: dict[str, tuple[float, ...]] = {
    "Relu": (),
    "Tanh": (),
    "Sigmoid": (),
    "Affine": (0.375, 0.25),
    "LeakyRelu": (0.375,),
    "ThresholdedRelu": (0.25,),
    "ScaledTanh": (0.75, 1.5),
    "HardSigmoid": (0.5, 0.25),
    "Elu": (0.5,),
    "Softsign": (),
    "Softplus": (),
}
HAVE_DEFAULTS = ("LeakyRelu", "ThresholdedRelu", "HardSigmoid", "Elu")
TRANSPOSES_R_SINCE = 7
# For empty inputs, which tend to end a backend's process, and so are slow to run.
FEW_FORMS = {
    "operands": ["initializers"],
    "dims": ["static", "symbolic"],
    "defaults": ["omitted"],
}


@dataclass(frozen=True)
class Sizes:
    steps: int = 3
    batch: int = 4
    width: int = 2
    hidden: int = 3


USUAL = Sizes()
TWO_STEPS = Sizes(steps=2)


@lazy()
def _recurrence_weights(draw: Draw, blocks: Shape, hidden: int, symmetric: bool) -> Array:
    """Small enough that rounding errors do not grow from step to step."""
    limit = min(0.75, 1.5 / hidden)
    weights = draw.random.uniform((*blocks, hidden, hidden), -limit, limit)
    if symmetric:
        weights = np.triu(weights) + np.triu(weights, 1).swapaxes(-1, -2)
    return draw.array(weights.reshape(blocks[0], -1, hidden))


def _layer(op: Op, given: str = "bh", sizes: Sizes = USUAL, **attributes: Any) -> Recipe:
    """A layer with all its outputs, and the optional inputs whose letters are `given`."""
    attributes = {"direction": "forward", "hidden_size": sizes.hidden, **attributes}
    directions = 2 if attributes["direction"] == "bidirectional" else 1
    gates, hidden = GATES[op.name], sizes.hidden
    x, state = (sizes.steps, sizes.batch, sizes.width), (directions, sizes.batch, hidden)
    x_names, state_names = ["steps", "batch", None], [None, "batch", None]
    if attributes.get("layout"):
        x, state = (sizes.batch, sizes.steps, sizes.width), (sizes.batch, directions, hidden)
        x_names, state_names = ["batch", "steps", None], ["batch", None, None]
    lengths = [(item + 1) % max(sizes.steps, 1) + 1 for item in range(sizes.batch)]
    optional = {
        "b": values.uniform((directions, 2 * gates * hidden), -0.5, 0.5),
        "l": values.given(lengths).named("batch"),
        "h": values.uniform(state, -1, 1).named(*state_names),
        "c": values.uniform(state, -1, 1).named(*state_names),
        "p": values.uniform((directions, 3 * hidden), -1, 1),
    }
    limit = min(1, 4 / sizes.width)
    inputs = [
        values.uniform(x, -1.5, 1.5).named(*x_names),
        values.uniform((directions, gates * hidden, sizes.width), -limit, limit),
        # The old equations lack the transpose of R, which a symmetric R makes harmless.
        _recurrence_weights((directions, gates), hidden, op.version < TRANSPOSES_R_SINCE),
        *(source if letter in given else None for letter, source in optional.items()),
    ]
    # RNN's declared default names two functions, where the text allows one for one direction.
    default_is_too_long = op.name == "RNN" and directions == 1 and not attributes.get("activations")
    attributes["hidden_size"] = attributes["hidden_size"] and values.verbatim(hidden)
    return Recipe(
        inputs[: len(op.spec.inputs)],
        attributes,
        outputs=len(op.spec.outputs),
        data=(0, 4, 5, 6),
        forms={"defaults": ["omitted"]} if default_is_too_long else {},
    )


def _tagged(recipe: Recipe, **tags: Any) -> Recipe:
    return replace(recipe, tags=tags)


def _variants(op: Op) -> list[dict[str, Any]]:
    """Each setting of the attribute that changes the cell's equations."""
    names = [name for name in ("linear_before_reset", "input_forget") if op.has(name)]
    return [{name: value} for name in names for value in (0, 1)] or [{}]


def _directions_and_layouts(op: Op) -> list[dict[str, Any]]:
    settings = product(op.choices("layout", 0, 1), DIRECTIONS)
    return [{"direction": direction, "layout": layout} for layout, direction in settings]


@generator(*RECURRENT)
def directions(op: Op) -> Iterator[Recipe]:
    for setting, variant in product(_directions_and_layouts(op), _variants(op)):
        for given in ("", "bhc", OPTIONAL_INPUTS):
            recipe = _layer(op, given, **setting, **variant)
            yield _tagged(recipe, optionals={0: "none", 3: "usual", 5: "all"}[len(given)])
    if op.has("linear_before_reset"):  # which is true for any value but 0
        yield _tagged(_layer(op, linear_before_reset=2), optionals="usual")


@generator(*RECURRENT, planning="plain")
def hidden_sizes(op: Op) -> Iterator[Recipe]:
    settings = cycle(product(DIRECTIONS, _variants(op)))
    for hidden in (1, 7, 8, 9, 16, 17, 32, 33, 64, 65, 128):
        for batch in (1, 3):
            direction, variant = next(settings)
            sizes = Sizes(steps=2, batch=batch, width=hidden // 2 + 1, hidden=hidden)
            recipe = _layer(op, "bhcp"[: batch + 1], sizes, direction=direction, **variant)
            yield _tagged(recipe, hidden=hidden, batch=batch)


@generator(*RECURRENT)
def optional_inputs(op: Op) -> Iterator[Recipe]:
    letters = OPTIONAL_INPUTS[: len(op.spec.inputs) - 3]
    for index, present in enumerate(product((0, 1), repeat=len(letters))):
        given = "".join(letter for letter, here in zip(letters, present, strict=True) if here)
        tags = {it.name.lower(): here for it, here in zip(op.spec.inputs[3:], present, strict=True)}
        for direction in DIRECTIONS if op.full else [DIRECTIONS[index % 3]]:
            yield _tagged(_layer(op, given, TWO_STEPS, direction=direction), **tags)


@generator(*RECURRENT)
def sequence_lengths(op: Op) -> Iterator[Recipe]:
    classes = {"all_short": [2, 1, 1, 2], "all_full": [3] * 4, "all_one": [1] * 4}
    classes["longest_first"] = [3, 2, 2, 1]
    for (name, lengths), direction in product(classes.items(), DIRECTIONS):
        recipe = _layer(op, "blhc", direction=direction)
        yield _tagged(recipe.with_input(4, values.given(lengths).named("batch")), lengths=name)


@generator(*RECURRENT)
def optional_outputs(op: Op) -> Iterator[Recipe]:
    formals = op.spec.outputs
    for present in product(*([True, False] if it.optional else [True] for it in formals)):
        if not any(present):
            continue
        tags = {it.name.lower(): here for it, here in zip(formals, present, strict=True)}
        output_sequence = int(present[0]) if op.has("output_sequence") else None
        for direction, given in zip(DIRECTIONS, ("b", "bl", "blh"), strict=True):
            recipe = _layer(op, given, direction=direction, output_sequence=output_sequence)
            yield replace(recipe, outputs=present, tags=tags)


def _activated(op: Op, names: Sequence[str], direction: str, parameters: bool = True) -> Recipe:
    """Where a function comes again, its alpha and beta differ."""
    given = [[it * (1 - at / 8) for it in PARAMETERS[name]] for at, name in enumerate(names)]
    alphas, betas = ([it[at] for it in given if len(it) > at and parameters] for at in (0, 1))
    return _layer(
        op,
        "bhc",
        TWO_STEPS,
        direction=direction,
        activations=list(names),
        activation_alpha=alphas or None,
        activation_beta=betas or None,
    )


@generator(*RECURRENT)
def activations(op: Op) -> Iterator[Recipe]:
    """Each function in each of the places f, g and h."""
    defaults = DEFAULT_ACTIVATIONS[op.name]
    for name, place in product(PARAMETERS, range(len(defaults))):
        names = [name if at == place else default for at, default in enumerate(defaults)]
        yield _tagged(_activated(op, names, "forward"), function=name, place="fgh"[place])


@generator(*RECURRENT)
def activation_parameters(op: Op) -> Iterator[Recipe]:
    defaults = DEFAULT_ACTIVATIONS[op.name]
    count = len(defaults)
    lists = {
        "each_takes_both": (["HardSigmoid", "ScaledTanh", "Affine"] * 2)[: 2 * count],
        "only_backward": [*defaults, *["HardSigmoid", "LeakyRelu", "Affine"][:count]],
        "alpha_without_beta": ["Elu", "ScaledTanh", "LeakyRelu", "Softsign", "Affine", "Relu"],
    }
    for name, names in lists.items():
        yield _tagged(_activated(op, names[: 2 * count], "bidirectional"), parameters=name)
    if (op.name, op.version) != ("GRU", 1):  # whose text gives no defaults
        for name in HAVE_DEFAULTS:
            recipe = _activated(op, [*defaults[:-1], name], "reverse", parameters=False)
            if name == "ThresholdedRelu":  # whose argument must pass 1: an LSTM's cell, or else X's
                position, shape = (6, (1, 4, 3)) if op.name == "LSTM" else (0, (2, 4, 2))
                recipe = recipe.with_input(position, values.moderate(shape))
            yield _tagged(recipe, parameters=f"default_{name}")


@generator(*RECURRENT)
def clipped(op: Op) -> Iterator[Recipe]:
    """In two steps from zero, an LSTM's cell stays below these thresholds."""
    for direction, variant in product(DIRECTIONS, _variants(op)):
        yield _layer(op, "bh", TWO_STEPS, direction=direction, clip=0.75, **variant)
    yield _layer(op, "", TWO_STEPS, clip=1.0)
    if op.name == "LSTM":
        yield _tagged(_layer(op, "bhp", TWO_STEPS, clip=0.75), peepholes=True)
        recipe = _layer(op, "bc", clip=0.25).with_input(6, values.moderate((1, 4, 3)))
        yield recipe.left_open()


@generator(*RECURRENT)
def sizes(op: Op) -> Iterator[Recipe]:
    classes = {
        "one_step": Sizes(steps=1),
        "all_ones": Sizes(1, 1, 1, 1),
        "one_item": Sizes(batch=1, width=4, hidden=2),
        "wide": Sizes(2, 5, 17, 19),
        "long": Sizes(9, 2, 3, 2),
    }
    for (name, chosen), direction in product(classes.items(), ("forward", "bidirectional")):
        given = "bhcp" if (name, direction) == ("wide", "bidirectional") else "bhc"
        recipe = _tagged(_layer(op, given, chosen, direction=direction), size=name)
        # The 16-bit bounds of so many roundings would allow anything.
        wide_types = {"T": ["float32", "float64"]} if name in ("wide", "long") else {}
        yield replace(recipe, types=wide_types)
    yield _tagged(_layer(op, hidden_size=None), size="hidden_size_omitted")
    empty = _tagged(_layer(op, sizes=Sizes(batch=0)), size="no_items")
    yield replace(empty, types={"T": ["float32"]}, forms=FEW_FORMS)


@generator(*RECURRENT)
def extreme_inputs(op: Op) -> Iterator[Recipe]:
    shape = (USUAL.steps, USUAL.batch, USUAL.width)
    plain = _layer(op, "bhc")
    yield _tagged(plain.with_input(0, values.uniform(shape, -200, 200)), x="saturating")
    yield _tagged(plain.with_input(0, values.with_one_nan(shape)), x="one_nan")


@generator(*RECURRENT)
def doubtful(op: Op) -> Iterator[Recipe]:
    def with_lengths(*lengths: int) -> Recipe:
        return _layer(op, "bhl").with_input(4, list(lengths))

    recipes = {
        "zero_length": with_lengths(3, 0, 1, 2).left_open(),
        "no_steps": replace(_layer(op, sizes=Sizes(steps=0)), forms=FEW_FORMS, kind="unspecified"),
        "length_past_end": with_lengths(3, 4, 1, 2).forbidden(),
        "unknown_direction": _layer(op, direction="sideways").forbidden(),
        "unknown_activation": _layer(
            op, activations=["Cube"] * len(DEFAULT_ACTIVATIONS[op.name])
        ).forbidden(),
    }
    if op.version < TRANSPOSES_R_SINCE:
        asymmetric = _recurrence_weights((1, GATES[op.name]), USUAL.hidden, False)
        recipes["asymmetric_r"] = _layer(op).with_input(2, asymmetric).left_open()
    for name, recipe in recipes.items():
        yield _tagged(recipe, flaw=name)
