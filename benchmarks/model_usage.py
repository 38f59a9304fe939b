"""Which operators, types and opsets public models use: the evidence for the level `core`.

    python benchmarks/model_usage.py [MODEL.onnx...]

onnx's own `light_*` test models are always counted.
"""

from __future__ import annotations

import sys
from collections import Counter
from pathlib import Path

import onnx

from onnx_conformance.graphs.reading import nodes_of


def main() -> None:
    light = Path(onnx.__file__).parent / "backend" / "test" / "data" / "light"
    paths = [*sorted(light.glob("*.onnx")), *map(Path, sys.argv[1:])]
    counts: dict[str, Counter[object]] = {it: Counter() for it in ("operators", "types", "opsets")}
    for path in paths:
        nodes = [it for it in nodes_of(onnx.load(path)) if it.op is not None]
        counts["operators"].update({it.proto.op_type for it in nodes})
        counts["types"].update({name for it in nodes for _, name in it.typed_formals() if name})
        counts["opsets"].update({it.opset for it in nodes})
    print(f"Of {len(paths)} models, this many use each.")
    for heading, used in counts.items():
        print(f"\n{len(used)} {heading}:", ", ".join(f"{it} {n}" for it, n in used.most_common()))


if __name__ == "__main__":
    main()
