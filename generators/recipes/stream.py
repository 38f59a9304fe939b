"""Random numbers that are the same on every machine and NumPy release."""

from __future__ import annotations

import hashlib
import math

import numpy as np

from onnx_conformance.ir.values import Array, Shape

_WORD = np.dtype("<u8")
_SPARE_BITS = np.array(64 - 53, np.uint64)


class Stream:
    """SHAKE-128 of a seed and a counter. NumPy's generators promise no stable stream."""

    def __init__(self, seed: str) -> None:
        self._seed = seed
        self._calls = 0

    def bits(self, shape: Shape) -> Array:
        """Uniform uint64."""
        self._calls += 1
        digest = hashlib.shake_128(f"{self._seed}#{self._calls}".encode())
        return np.ndarray(shape, _WORD, digest.digest(8 * math.prod(shape)))

    def uniform(self, shape: Shape, low: float = 0.0, high: float = 1.0) -> Array:
        """float64 in [low, high)."""
        steps = (self.bits(shape) >> _SPARE_BITS).astype(np.float64)
        return np.asarray(steps * ((high - low) * 2.0**-53) + low)

    def integers(self, shape: Shape, low: int, high: int) -> Array:
        """int64 in [low, high], both ends included."""
        return np.asarray((self.bits(shape) % (high - low + 1)).astype(np.int64) + low)

    def permutation(self, count: int) -> Array:
        return self.bits((count,)).argsort(kind="stable")

    def spread(self, pool: Array, shape: Shape) -> Array:
        """Entries of `pool` in random order, repeating none until all have been used."""
        count = math.prod(shape)
        if count <= len(pool):
            return pool[self.permutation(len(pool))[:count]].reshape(shape)
        return pool[self.permutation(count) % len(pool)].reshape(shape)
