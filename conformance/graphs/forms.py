"""The ways in which one computation can be written down."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

from onnx_conformance.ir import schemas

# The first value of each axis is the plain one.
FORM_AXES = {
    # Parameter operands as initializers; everything as graph inputs; parameter operands as
    # Constant nodes; everything as initializers.
    "operands": ("initializers", "inputs", "nodes", "constant"),
    "dims": ("static", "symbolic", "unknown"),
    "encoding": ("raw", "typed"),
    "defaults": ("omitted", "written"),
    # Trailing optional inputs and outputs: left off the list, or given an empty name.
    "absent": ("short", "empty"),
}

# The oldest opset that most software still reads. Plain cases avoid older ones where they can.
OLDEST_COMMON_OPSET = 7
# The default-domain opset beside another domain's, for Constant nodes and subgraphs.
COMPANION_OPSET = 13


@dataclass(frozen=True)
class Form:
    opset: int
    operands: str = "inputs"
    dims: str = "static"
    encoding: str = "raw"
    defaults: str = "omitted"
    absent: str = "short"

    def feeds(self, *, is_parameter: bool) -> bool:
        """Whether such an operand is a graph input, and not a constant."""
        return self.operands == "inputs" or (self.operands != "constant" and not is_parameter)


@cache
def constant_node_types(opset: int) -> frozenset[str]:
    return frozenset(schemas.at_opset("Constant", opset).type_params["T"])
