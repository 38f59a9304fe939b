"""The `quick` profile: the few cases of `standard` that are likeliest to show a fault.

It knows no backend. A fault needs one or two traits of a case, such as a type and an empty tensor,
and shows only if the backend accepts the rest of that case. So each next case is the one with the
best chance at the traits that the cases before it have left untried.
"""

from __future__ import annotations

import heapq
import math
import re
import zlib
from collections.abc import Hashable, Iterator, Sequence

from onnx_conformance.generators.planning.case import Case
from onnx_conformance.generators.recipes.recipe import Fill
from onnx_conformance.generators.recipes.registry import (
    generators_for,
    is_lead_version,
    is_main_version,
)
from onnx_conformance.graphs.forms import FORM_AXES, OLDEST_COMMON_OPSET
from onnx_conformance.ir.schemas import PATTERN_DOMAIN, OpVersion
from onnx_conformance.variations.varied import Varied

# Reach is roughly the share of backends that accept something. These are judgements.
_TYPE_REACH = {"float32": 1.0, "int64": 0.9, "int32": 0.8, "bool": 0.8, "float16": 0.7}
_TYPE_REACH |= {"float64": 0.7, "int8": 0.6, "uint8": 0.6, "bfloat16": 0.3, "string": 0.3}
_RARE = 0.25
_NEWEST_COMMON_OPSET = 21
# Backends often compute these in another type, and convert on the way in and out.
_CONVERTED = ("float16", "bfloat16")
# With constants alone, the optimizer may answer in place of the kernel.
_FORM_REACH = {"constant": 0.6, "symbolic": 0.8, "unknown": 0.8}
_REACH_OF_FED_PARAMETERS = _REACH_AMONG_NODES = 0.7
# Even an accepted case with the right traits shows their fault only so often.
_SHOWS = 0.8
# How recipes' tags speak of a tensor without elements.
_EMPTY = re.compile(r"empty|^no_(?!zero_point)")

# For each trait: how likely a fault needs it, and the chance that this case would then show that.
Traits = dict[Hashable, tuple[float, float]]


def quick_cases(op: OpVersion, standard: Sequence[Case]) -> list[Case]:
    """Those of `smoke`, and then the others in the order of their worth."""
    paired = {it.name for it in generators_for(op) if it.planning == "paired"}
    firsts: dict[str, Case] = {}
    for case in (it for it in standard if it.generator in paired):
        firsts.setdefault(case.generator, case)
    chosen = list(firsts.values())
    wanted = len(chosen) + _quota(op, standard)
    if len(chosen) == wanted:
        return chosen
    untried: dict[Hashable, float] = {}
    for case in chosen:
        _try(untried, _traits(case))

    # Ties fall by lot, so that versions with one kernel try different things.
    others = sorted(set(standard) - set(chosen), key=lambda it: (zlib.crc32(it.id.encode()), it.id))
    traits = list(map(_traits, others))
    # A case's worth only falls, so a stale one that still leads is the best.
    waiting = [(-math.inf, position) for position in range(len(others))]
    while waiting and len(chosen) < wanted:
        _, position = heapq.heappop(waiting)
        worth = _worth(untried, traits[position])
        if waiting and (-worth, position) > waiting[0]:
            heapq.heappush(waiting, (-worth, position))
        else:
            chosen.append(others[position])
            _try(untried, traits[position])
    return chosen


def _worth(untried: dict[Hashable, float], traits: Traits) -> float:
    return sum(weight * chance * untried.get(it, 1) for it, (weight, chance) in traits.items())


def _try(untried: dict[Hashable, float], traits: Traits) -> None:
    for trait, (_, chance) in traits.items():
        untried[trait] = untried.get(trait, 1) * (1 - _SHOWS * chance)


def _quota(op: OpVersion, standard: Sequence[Case]) -> int:
    """Every operator meets the same types and situations, and some have many more recipes."""
    variety = math.sqrt(len({it.template for it in standard if it.kind == "valid"}))
    if op.domain == PATTERN_DOMAIN:
        return math.ceil(1.7 * variety) if is_main_version(op) else 0
    if is_lead_version(op):
        return math.ceil(13 + 2.5 * variety)
    return math.ceil((2.5 if is_main_version(op) else 0.55) * variety)


def _traits(case: Case) -> Traits:
    of_types = {param: _type_reach(case, param) for param in case.types}
    of_form = {axis: _form_reach(case, axis) for axis in FORM_AXES if axis in case.params}
    adds_nodes = isinstance(case, Varied) and case.adds_nodes
    of_situation = _REACH_AMONG_NODES if adds_nodes else 1
    reach = math.prod([*of_types.values(), *of_form.values(), of_situation, _opset_reach(case)])
    if case.kind != "valid":  # which only a crash fails
        return {"not valid": (0.6, reach), case.template: (0.2, reach)}

    hardships = list(_hardships(case))
    traits: Traits = dict.fromkeys(hardships, (0.6, reach))
    for param, own in of_types.items():
        # Each type has code of its own in which to get the hard data wrong.
        weight = (1 if case.types[param] in _CONVERTED else 0.45) * own * own
        traits |= {(param, case.types[param], it): (weight, reach / own) for it in hardships}
    # Few values, or none, say little of anything else.
    reach *= 0.2 if "empty" in hardships else 0.5 if "scalar" in hardships else 1

    traits |= {it: (weight, reach) for it, weight in _of_recipe(case)}
    if isinstance(case, Varied):
        for trait, weight in _of_variation(case):
            traits[trait] = weight * of_situation, reach / of_situation
    for axis, own in of_form.items():
        traits["form", axis, case.params[axis]] = 0.6 * own, reach / own
    for param, own in of_types.items():
        traits[param, case.types[param]] = 1.5 * own, reach / own
        traits[_generator_of(case), param, case.types[param]] = 0.25 * own * own, reach / own
        if _is_stored_as_bits(case, param):
            traits["stored as bits", case.types[param]] = 1.5 * own * own, reach / own
    return traits


def _of_recipe(case: Case) -> Iterator[tuple[Hashable, float]]:
    generator, params = _generator_of(case), case.template.params
    yield ("generator", generator), 1
    yield case.template, 0.2
    for param in params.items():
        # A recipe with many parameters is not worth many times one with a single one.
        yield (generator, *param), 1 / math.sqrt(len(params))


def _of_variation(case: Varied) -> Iterator[tuple[Hashable, float]]:
    yield ("variation", case.variation), 0.5
    for name, value in case.choice.items():
        if (name, value) == ("within", "Loop"):
            # Of the bodies that run again on the same buffers, the one that most backends have.
            yield "runs in turns", 0.9
        if name not in ("filled", "dimension"):
            yield (case.variation, name, value), 0.25 / len(case.choice)


def _hardships(case: Case) -> Iterator[str]:
    """The kinds of hard data that any operator can meet."""
    tags = [it for it in case.template.recipe.tags.values() if isinstance(it, str)]
    choice = case.choice if isinstance(case, Varied) else {}
    if choice.get("extent") == "0" or any(map(_EMPTY.search, tags)):
        yield "empty"
        return  # and so it has no values
    if "scalar" in tags and not choice:
        yield "scalar"
    if choice.get("holding") in ("nan", "infinities") or "special" in tags:
        yield "not finite"
    fills = [it.source for it in case.template.slots if isinstance(it.source, Fill)]
    is_telling = any(name in it.telling for it in fills for name in case.types.values())
    if is_telling or choice.get("holding") in ("greatest", "least", "wide", "beyond_int32"):
        yield "extreme"


def _is_stored_as_bits(case: Case, param: str) -> bool:
    """A 16-bit float constant without `raw_data`, whose bit patterns look like integers."""
    if case.form.encoding != "typed" or case.types[param] not in _CONVERTED:
        return False
    slots = (it for it in case.template.slots if it.type == param)
    return any(not case.form.feeds(is_parameter=it.is_parameter) for it in slots)


def _generator_of(case: Case) -> str:
    return case.generator.partition(".")[0]


def _type_reach(case: Case, param: str) -> float:
    """Among the backends that have the operator, and so its commonest type."""
    commonest = case.op.type_params.get(param, case.template.types[param])[0]
    return min(_reach_of(case.types[param]) / _reach_of(commonest), 1)


def _reach_of(type_name: str) -> float:
    element = type_name.rpartition(".")[2]
    return _TYPE_REACH.get(element, _RARE) * (_RARE if "." in type_name else 1)


def _form_reach(case: Case, axis: str) -> float:
    if case.params[axis] == "inputs" and any(it.is_parameter for it in case.template.slots):
        return _REACH_OF_FED_PARAMETERS
    return _FORM_REACH.get(case.params[axis], 1)


def _opset_reach(case: Case) -> float:
    """Against that of the version's other opsets."""
    if case.op.domain == "" and case.form.opset < OLDEST_COMMON_OPSET <= case.op.opsets[-1]:
        return _RARE
    return 0.7 if case.form.opset > _NEWEST_COMMON_OPSET >= case.op.version else 1
