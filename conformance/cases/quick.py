"""The `quick` profile: the few cases of `standard` that differ most from each other.

It knows no backend. A fault needs one or two of a case's parameters, and shows only in a type and
at an opset that the backend has. So each case is chosen for the new parameters that it brings,
which count for more the commoner its types are.
"""

from __future__ import annotations

import heapq
import math
from collections.abc import Hashable, Sequence

from onnx_conformance.generators.planning.case import Case
from onnx_conformance.generators.recipes.recipe import Fill
from onnx_conformance.generators.recipes.registry import generators_for, is_main_version
from onnx_conformance.graphs.forms import FORM_AXES, OLDEST_COMMON_OPSET
from onnx_conformance.ir.schemas import PATTERN_DOMAIN, OpVersion
from onnx_conformance.variations.varied import Varied

# Roughly the share of backends that have each type.
_REACH = {"float32": 1.0, "int64": 0.8, "int32": 0.8, "bool": 0.8, "float16": 0.6, "float64": 0.6}
_REACH |= {"int8": 0.5, "uint8": 0.5, "string": 0.3}
_RARE = 0.25
# The cases for a version, as a multiple of the root of its count of recipes.
_MAIN, _OTHER, _PATTERN = 3.7, 0.5, 1.3

Features = dict[Hashable, float]  # each with its weight


def quick_cases(op: OpVersion, standard: Sequence[Case]) -> list[Case]:
    """Those of `smoke`, and then the others in the order of their worth."""
    paired = {it.name for it in generators_for(op) if it.planning == "paired"}
    firsts: dict[str, Case] = {}
    for case in (it for it in standard if it.generator in paired):
        firsts.setdefault(case.generator, case)
    chosen = list(firsts.values())
    valid = [case for case in standard if case.kind == "valid"]
    features = list(map(_features, valid))
    met: Features = {}
    for case in chosen:
        _meet(met, _features(case))

    # A case's worth only falls, so a stale one that still leads is the best.
    waiting = [(-math.inf, position) for position in range(len(valid))]
    wanted = len(chosen) + _quota(op, valid)
    while waiting and len(chosen) < wanted:
        _, position = heapq.heappop(waiting)
        worth = sum(max(weight - met.get(it, 0), 0) for it, weight in features[position].items())
        if waiting and (-worth, position) > waiting[0]:
            heapq.heappush(waiting, (-worth, position))
        elif worth:
            chosen.append(valid[position])
            _meet(met, features[position])
    return chosen


def _meet(met: Features, features: Features) -> None:
    for feature, weight in features.items():
        met[feature] = max(met.get(feature, 0), weight)


def _quota(op: OpVersion, valid: Sequence[Case]) -> int:
    share = _MAIN if is_main_version(op) else _OTHER
    if op.domain == PATTERN_DOMAIN:
        share = _PATTERN if is_main_version(op) else 0
    return math.ceil(share * math.sqrt(len({case.template for case in valid})))


def _features(case: Case) -> Features:
    commonest = {param: _reach_of(names[0]) for param, names in case.op.type_params.items()}
    reach = math.prod(
        min(_reach_of(name) / commonest[param], 1) for param, name in case.types.items()
    )
    if case.op.domain == "" and case.form.opset < OLDEST_COMMON_OPSET <= case.op.opsets[-1]:
        reach *= _RARE

    features: Features = {("type", *it): 1.0 for it in case.types.items()}
    features |= {("form", axis, case.params.get(axis)): reach / 2 for axis in FORM_AXES}
    recipe = case.original if isinstance(case, Varied) else case
    own = [(recipe.generator, *it) for it in case.template.params.items()]
    # A recipe with many parameters is not worth many times one with a single one.
    features |= {it: 2 * reach / math.sqrt(len(own)) for it in own}
    features[recipe.generator] = reach
    fills = [it.source for it in case.template.slots if isinstance(it.source, Fill)]
    for name in set(case.types.values()) & {name for it in fills for name in it.telling}:
        features["telling", name, recipe.generator] = 1.0
    if isinstance(case, Varied):
        features["variation", case.variation] = reach / 2
        choice = [it for it in case.choice.items() if it[0] not in ("filled", "dimension")]
        features |= {(case.variation, *it): reach / 4 for it in choice}
    return features


def _reach_of(type_name: str) -> float:
    return _REACH.get(type_name.rpartition(".")[2], _RARE) * (_RARE if "." in type_name else 1)
