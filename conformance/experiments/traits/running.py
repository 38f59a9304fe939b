"""How the model is run: on several threads, or more than once."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np

from onnx_conformance.experiments.specimen import Specimen
from onnx_conformance.experiments.traits.trait import Naming, Trait, one
from onnx_conformance.ir.values import Value
from onnx_conformance.results.causes import RUNNING, Term


def traits(specimen: Specimen) -> Iterator[Trait]:
    if specimen.has_threads:
        term = Term("", RUNNING, "threads", "several", "on several threads")
        yield Trait(term, one(specimen.but, has_threads=False))
    if not specimen.further_runs:
        return
    again = Term("", RUNNING, "runs", "several", "in a second run")
    yield Trait(again, partial(_each_run_alone, specimen), naming=Naming.NEVER)
    if len(specimen.further_runs) > 1:
        many = again._replace(value="over two")
        yield Trait(many, partial(_two_runs, specimen), naming=Naming.NEVER)
    if any(_shapes(it) != _shapes(_first_run(specimen)) for it in specimen.further_runs):
        resized = Term("", RUNNING, "runs", "resized", "in a second run with other sizes")
        yield Trait(resized, partial(_each_run_twice, specimen), topic="runs")
    yield Trait(again, partial(_each_run_alone, specimen), topic="runs")


def _first_run(specimen: Specimen) -> dict[str, Value]:
    fed = (it for it in specimen.operands.values() if not it.is_parameter)
    return {it.name: it.value for it in fed if it.value is not it.default}


def _shapes(run: Mapping[str, Value]) -> list[object]:
    return [it.shape for it in run.values() if isinstance(it, np.ndarray)]


def _each_run_alone(specimen: Specimen) -> Iterator[Specimen]:
    for graph in specimen.graphs():
        yield specimen.but(operands={it.name: it for it in graph.operands}, further_runs=())


def _each_run_twice(specimen: Specimen) -> Iterator[Specimen]:
    for alone in _each_run_alone(specimen):
        rolled = {
            name: np.roll(it, 1) if isinstance(it, np.ndarray) and it.ndim else it
            for name, it in _first_run(alone).items()
        }
        yield alone.but(further_runs=[rolled])


def _two_runs(specimen: Specimen) -> Iterator[Specimen]:
    runs = [_first_run(specimen), *specimen.further_runs]
    for alone, following in zip(_each_run_alone(specimen), runs[1:], strict=False):
        yield alone.but(further_runs=[following])
