"""How the limit on memory is shared out."""

from __future__ import annotations

from dataclasses import dataclass

from onnx_conformance.backends.channel import LARGEST_REPLY

# The reference holds an operand, its copy in float64, its absolute values and their temporaries.
_REFERENCE_COPIES = 12
# A request is held as it is sent, as it is read, as it is parsed and as the backend keeps it.
_REQUEST_COPIES = 5
_LARGEST_PART = 2**30


@dataclass(frozen=True)
class Limits:
    megabytes: int

    @property
    def kept_values(self) -> int:
        """Like the others, in bytes."""
        return (self.megabytes << 20) // 4

    @property
    def operands(self) -> int:
        """Of one node that the reference is to evaluate."""
        return (self.megabytes << 20) * 3 // 4 // _REFERENCE_COPIES

    @property
    def request(self) -> int:
        return (self.megabytes << 20) // _REQUEST_COPIES

    @property
    def part(self) -> int:
        """The weights and inputs of a part of the model."""
        return min(self.request // 2, _LARGEST_PART)

    @property
    def reply(self) -> int:
        return min(LARGEST_REPLY // 2, self.request // 4)

    @staticmethod
    def megabytes_for(request: int) -> int:
        return -(-request * _REQUEST_COPIES >> 20)
