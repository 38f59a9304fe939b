"""What a worker is told: all that it needs to rebuild its cases and start its backend."""

from __future__ import annotations

import hashlib
import json
from dataclasses import asdict, dataclass, field

from onnx_conformance.backends.catalog import DEFAULT_MEMORY_MB, DEFAULT_TIMEOUT, Backend
from onnx_conformance.cases.selection import Selection
from onnx_conformance.explore.plan import Exploration
from onnx_conformance.judging.examiner import Debugging


@dataclass(frozen=True)
class Job:
    backend: Backend
    selection: Selection = field(default_factory=Selection)
    cases: str | None = None  # a folder of stored cases, in place of the generated ones
    timeout: float = DEFAULT_TIMEOUT
    memory_mb: int = DEFAULT_MEMORY_MB
    widened: tuple[str, ...] = ()
    shard: tuple[int, int] | None = None
    budget: float | None = None  # in seconds
    debugging: Debugging | None = None
    exploration: Exploration | None = None  # in place of any cases

    def to_json(self) -> str:
        stored: dict[str, object] = {
            "backend": asdict(self.backend),
            "selection": self.selection.to_json(),
        }
        stored["exploration"] = self.exploration and asdict(self.exploration)
        return json.dumps(vars(self) | stored)

    @classmethod
    def from_json(cls, text: str) -> Job:
        stored = json.loads(text)
        stored["backend"] = Backend(**stored["backend"])
        stored["selection"] = Selection.from_json(stored["selection"])
        stored["widened"] = tuple(stored["widened"])
        stored["shard"] = tuple(stored["shard"]) if stored["shard"] else None
        stored["exploration"] = stored["exploration"] and Exploration(**stored["exploration"])
        return cls(**stored)

    def in_shard(self, case_id: str) -> bool:
        return self.shard is None or digest(case_id) % self.shard[1] == self.shard[0] - 1


def digest(case_id: str) -> int:
    """A small stand-in for an id, the same in every process."""
    text = case_id.encode(errors="surrogatepass")
    return int.from_bytes(hashlib.blake2b(text, digest_size=8).digest())
