"""The reference in each graph's own precision, as a backend. No finding on it can be true.

onnx-conformance explore --backend adapter:benchmarks.rounded_backend:Rounded
"""

from __future__ import annotations

import zlib
from contextlib import ExitStack
from typing import Any

import numpy as np

from onnx_conformance.backends.adapter import Loaded, Request
from onnx_conformance.backends.adapters.reference import Reference

from .rounding import ORDERS, computing_in_own_precision


class Rounded(Reference):
    def __init__(self, options: dict[str, str]) -> None:
        self._for_good = ExitStack()
        self._arithmetic = self._for_good.enter_context(computing_in_own_precision())

    def load(self, request: Request) -> Loaded:
        """Each model has one order of its sums, so that a failure would recur."""
        run = super().load(request)

        def in_order(inputs: dict[str, Any]) -> list[Any]:
            self._arithmetic.order = ORDERS[zlib.crc32(request.model) % len(ORDERS)]
            return [np.asarray(it) if isinstance(it, np.ndarray) else it for it in run(inputs)]

        return in_order
