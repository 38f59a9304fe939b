"""Mathematical functions, predicates and activations of one operand."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from onnx_conformance.generators import Draw, Fill, Op, Recipe, generator, lazy
from onnx_conformance.generators.data import magnitudes, shapes, values
from onnx_conformance.generators.recipes.recipe import COARSEST
from onnx_conformance.ir.types import ELEMENTS, FLOATS, INTEGERS, SIGNED_INTEGERS
from onnx_conformance.ir.values import Array, Shape

_LONG = (shapes.LONG,)
_NARROW_FLOATS = frozenset(name for name in FLOATS if ELEMENTS[name].bits <= 16)


@dataclass(frozen=True)
class _Function:
    typical: tuple[float, float] = (-4, 4)
    # The classes of `_hard_floats` that lie in the function's domain and strain it.
    hard: Sequence[str] = ("tiny", "large", "wide")
    orders_nan: bool = False  # whether the formula would need to know how NaN compares
    attributes: Sequence[Mapping[str, Any]] = ()


def _alphas(*alphas: float) -> list[Mapping[str, Any]]:
    return [{"alpha": alpha} for alpha in alphas]


_SMOOTH = _Function()
_PIECEWISE = _Function(hard=("halves", "wide"))
_ORDERING = replace(_PIECEWISE, orders_nan=True)
_OF_UNIT = _Function((-1, 1), ("tiny", "below_one"))
_OF_POSITIVE = _Function((0.01, 9), ("below_one", "above_one", "wide_positive"))
_OF_BITS = _Function(hard=())

# Thresholds are sums of powers of two, so that rounding them to the operand's type moves nothing.
_FUNCTIONS = {
    "Abs": _PIECEWISE,
    "Acos": _OF_UNIT,
    "Acosh": _Function((1, 9), ("above_one", "wide_above_one")),
    "Asin": _OF_UNIT,
    "Asinh": _SMOOTH,
    "Atan": _SMOOTH,
    "Atanh": _OF_UNIT,
    "BitwiseNot": _OF_BITS,
    "Ceil": _PIECEWISE,
    "Celu": _Function(orders_nan=True, attributes=_alphas(2.0, 0.3)),
    "Cos": _SMOOTH,
    "Cosh": _SMOOTH,
    "Elu": _Function(attributes=_alphas(2.0, 0.3, 0.0, -1.5)),
    "Erf": _SMOOTH,
    "Exp": _SMOOTH,
    "Expm1": _SMOOTH,
    "Floor": _PIECEWISE,
    "Gelu": _Function(attributes=[{"approximate": "tanh"}]),
    "HardSigmoid": replace(
        _ORDERING,
        attributes=[*_alphas(0.5, -0.3), {"beta": 0.1}, {"beta": 0.0}, {"alpha": 0.3, "beta": 1.2}],
    ),
    "HardSwish": _PIECEWISE,
    "IsInf": _Function(hard=("wide",)),
    "IsNaN": _Function(hard=("wide",)),
    "LeakyRelu": replace(_PIECEWISE, attributes=_alphas(0.3, 2.5, 0.0, -0.5)),
    "Log": _OF_POSITIVE,
    "Log1p": _Function((-0.99, 4), ("tiny", "below_one", "wide_positive")),
    "Mish": _SMOOTH,
    "Neg": _PIECEWISE,
    "Not": _OF_BITS,
    "Reciprocal": _Function(hard=("wide",)),
    "Relu": _ORDERING,
    "Round": _PIECEWISE,
    "Selu": _Function(
        attributes=[*_alphas(0.5), {"gamma": 3.0}, {"gamma": -2.0}, {"alpha": -2.0, "gamma": 0.3}]
    ),
    "Shrink": replace(
        _PIECEWISE,
        attributes=[{"lambd": 1.5, "bias": 1.0}, {"lambd": 2.0}, {"lambd": 2.0, "bias": -3.0}],
    ),
    "Sigmoid": _SMOOTH,
    "Sign": _ORDERING,
    "Sin": _SMOOTH,
    "Sinh": _SMOOTH,
    "Softplus": _SMOOTH,
    "Softsign": _SMOOTH,
    "Sqrt": _OF_POSITIVE,
    "Swish": _Function(attributes=_alphas(1.702, 0.25, 0.0, -1.0)),
    "Tan": _SMOOTH,
    "Tanh": _SMOOTH,
    "ThresholdedRelu": replace(_PIECEWISE, attributes=_alphas(2.5, 0.0, -1.5)),
}


@lazy(FLOATS, telling=COARSEST)
def _large(draw: Draw) -> Array:
    """Up to a little past where exp overflows."""
    reach = 0.75 * draw.element.finfo.maxexp
    return draw.array(draw.random.uniform(_LONG, 4, reach) * magnitudes.signs(draw, _LONG))


@lazy(FLOATS)
def _near_one(draw: Draw, side: int, signed: bool) -> Array:
    gaps = magnitudes.across_binades(_LONG, -draw.element.finfo.nmant, -3, signed=False)(draw)
    sizes = 1 + side * gaps.astype(np.float64)
    return draw.array(sizes * magnitudes.signs(draw, _LONG) if signed else sizes)


@lazy(FLOATS)
def _halves(draw: Draw) -> Array:
    return magnitudes.halves(draw.element)


@lazy(_NARROW_FLOATS)
def _every_pattern(draw: Draw, with_nan: bool) -> Array:
    patterns = values.every_pattern(draw.element)
    return patterns if with_nan else magnitudes.kept(patterns, magnitudes.is_number)


@lazy(INTEGERS)
def _negatable(draw: Draw) -> Array:
    pool = values.extreme_integers(draw.element)
    return draw.random.spread(pool[1:] if draw.element.family == "int" else pool, _LONG)


@lazy(SIGNED_INTEGERS)
def _least(draw: Draw) -> Array:
    return values.extreme_integers(draw.element)[:2]


def _hard_floats(name: str, function: _Function) -> Fill:
    return {
        "tiny": magnitudes.across_binades(_LONG, -60, -3),
        "large": _large(),
        "wide": magnitudes.across_binades(_LONG),
        "wide_positive": magnitudes.across_binades(_LONG, signed=False),
        "wide_above_one": magnitudes.across_binades(_LONG, 0, signed=False),
        "below_one": _near_one(-1, signed=function.typical[0] < 0),
        "above_one": _near_one(1, signed=False),
        "halves": _halves(),
    }[name]


def _typical(op: Op, shape: Shape) -> Fill:
    if op.name in ("IsInf", "IsNaN"):
        return values.special(shape)
    if op.name in ("Not", "BitwiseNot"):
        return values.distinct(shape)
    return values.uniform(shape, *_FUNCTIONS[op.name].typical)


@generator(*_FUNCTIONS)
def typical(op: Op) -> Iterator[Recipe]:
    for name, shape in {"long": _LONG, **shapes.CLASSES}.items():
        recipe = Recipe([_typical(op, shape)], tags={"shape": name})
        needs_vector = (op.name, op.version) == ("Tanh", 1) and len(shape) != 1
        yield recipe.left_open() if needs_vector else recipe


def _hard_values(op: Op, attributes: Mapping[str, Any]) -> Iterator[Recipe]:
    function = _FUNCTIONS[op.name]

    def recipe(name: str, data: Fill) -> Recipe:
        return Recipe([data], attributes, {"values": name})

    for name in function.hard:
        yield recipe(name, _hard_floats(name, function))
    if function.orders_nan:
        yield recipe("special", magnitudes.special_where(_LONG, magnitudes.is_number))
        yield recipe("nan", values.given([np.nan, 1, -1])).left_open()
    else:
        yield recipe("special", values.special(_LONG))
    if op.full:
        patterns = recipe("every_pattern", _every_pattern(not function.orders_nan))
        yield replace(patterns, forms={"dims": ["static"], "encoding": ["raw"]})


@generator(*(name for name, function in _FUNCTIONS.items() if function.hard))
def hard_floats(op: Op) -> Iterator[Recipe]:
    settings: list[Mapping[str, Any]] = [{}]
    if op.name == "Gelu":
        settings += _FUNCTIONS[op.name].attributes
    for attributes in settings:
        for recipe in _hard_values(op, attributes):
            yield replace(recipe, types={op.spec.inputs[0].type: FLOATS})


@generator("Abs", "Neg", "Relu", "Sign", "Shrink", "BitwiseNot")
def extreme_integers(op: Op) -> Iterator[Recipe]:
    if op.name in ("Abs", "Neg"):
        yield Recipe([_negatable()], tags={"values": "extreme"})
        yield Recipe([_least()], tags={"values": "least"}).left_open()
    else:
        attributes = {"lambd": 1.5, "bias": 1.0} if op.name == "Shrink" else {}
        yield Recipe([values.extreme(_LONG)], attributes, {"values": "extreme"})


@generator(*(name for name, function in _FUNCTIONS.items() if function.attributes))
def coefficients(op: Op) -> Iterator[Recipe]:
    function = _FUNCTIONS[op.name]
    for attributes in function.attributes:
        yield Recipe([_typical(op, _LONG)], attributes, {"values": "typical"})
    if op.name in ("Shrink", "ThresholdedRelu"):
        yield Recipe([_halves()], function.attributes[0], {"values": "halves"})
    data, tags = [values.moderate((9,))], {"values": "typical"}
    if op.name == "Shrink":
        fractional = Recipe(data, {"bias": 0.25}, tags)
        yield replace(fractional, types={"T": FLOATS})
        yield replace(fractional, types={"T": INTEGERS}).left_open()
    if op.name == "Celu":
        yield Recipe(data, {"alpha": -1.0}, tags).left_open()
    if op.name == "Gelu":
        yield Recipe(data, {"approximate": "fast"}, tags).forbidden()


@generator("IsInf")
def detected_signs(op: Op) -> Iterator[Recipe]:
    for row in op.combine({"detect_negative": (1, 0), "detect_positive": (1, 0)}):
        yield Recipe([values.special(_LONG)], row, every_type=True)
