"""What an exploration is asked to do."""

from __future__ import annotations

from dataclasses import dataclass

# A lane is a sequence of graphs with its own share of the chains to cover. Their number does not
# follow the workers', so that a seed gives the same graphs on any machine.
LANES = 8


@dataclass(frozen=True)
class Exploration:
    seed: int
    seconds: float  # for each lane
    lanes: int = LANES
    least_nodes: int = 2
    most_nodes: int = 30
    graphs_a_lane: int | None = None

    def graph_id(self, lane: int, number: int) -> str:
        return f"seed{self.seed}-{lane}-{number}"
