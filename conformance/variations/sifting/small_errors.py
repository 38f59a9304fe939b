"""Gives each operator a case in 16 bits whose bound is tight enough to show a small error."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from onnx_conformance.generators.planning.case import Case
from onnx_conformance.ir.values import Array, map_tensors, to_plain, type_of
from onnx_conformance.judging.compare import compare
from onnx_conformance.judging.trials import Trial
from onnx_conformance.reference.bounds.answers import Answer, value_of
from onnx_conformance.reference.engine.ruling import ruling_on
from onnx_conformance.variations.sifting import measures
from onnx_conformance.variations.sifting.dimensions import dimensions_of
from onnx_conformance.variations.sifting.sieve import Sieve, is_ordinary
from onnx_conformance.variations.sizes import spell_dimensions
from onnx_conformance.variations.varied import Varied

SMALL_ERRORS = {"float16": 0.01, "bfloat16": 0.05}


@np.errstate(all="ignore")
def catches(answers: Sequence[Answer], type_name: str) -> bool:
    """Whether a backend fails if all its results of this type are a little too large."""

    def enlarged(tensor: Array) -> Array:
        if type_of(tensor) != type_name:
            return tensor
        return (tensor.astype(np.float64) * (1 + SMALL_ERRORS[type_name])).astype(tensor.dtype)

    actual = [to_plain(map_tensors(enlarged, value_of(it))) for it in answers]
    return compare([""] * len(actual), answers, actual) is not None


def show_in_16_bits(sieve: Sieve) -> None:
    for type_name in SMALL_ERRORS:
        _show_in(sieve, type_name)


def _show_in(sieve: Sieve, type_name: str) -> None:
    def is_caught(case: Varied, trial: Trial) -> bool:
        return catches(trial.expected or (), type_name)

    originals = []
    for case in (it for it in sieve.cases if type_name in it.types.values() and is_ordinary(it)):
        answers = ruling_on(case.graph()).answers or ()
        if catches(answers, type_name):
            return
        if any(type_of(it) == type_name for it in measures.tensors_in(answers)):
            originals.append(case)
    for case in originals[:20]:
        for dimension, extent, filled in _few_terms(case):
            if sieve.offer(
                case, "sizes", is_caught, dimension=dimension, extent=extent, filled=filled
            ):
                return


def _few_terms(case: Case) -> Iterator[tuple[str, int, str]]:
    dimensions = [axes for axes, _ in dimensions_of(case)]
    spelled = [spell_dimensions([it]) for it in dimensions] + [spell_dimensions(dimensions)]
    return product(spelled if dimensions else [], (2, 1), ("alike", "whole", "sparse"))
