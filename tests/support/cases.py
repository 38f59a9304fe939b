"""The cases that a query selects."""

import os
from dataclasses import replace

from onnx_conformance.cases.selection import Selection
from onnx_conformance.variations.varied import Varied

# The sifting has checked each variation, so the tests take a sample unless told otherwise.
ONE_VARIATION_IN = 1 if os.environ.get("EVERY_VARIATION") else 16


def cases_of(*queries, **filters):
    return list(Selection.parse(queries, **filters).cases())


def unvaried(*queries, **filters):
    """Those that a generator writes, without their variations."""
    return list(replace(Selection.parse(queries, **filters), has_variations=False).cases())


def sampled(cases):
    varied = [it for it in cases if isinstance(it, Varied)]
    return [it for it in cases if not isinstance(it, Varied)] + varied[::ONE_VARIATION_IN]
