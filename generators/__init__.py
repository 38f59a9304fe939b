"""What to test. A family in `ops/` yields recipes; the frame adds types, forms and ids."""

from onnx_conformance.generators.operator import Op
from onnx_conformance.generators.recipe import Draw, Lazy, Recipe, lazy
from onnx_conformance.generators.registry import generator

__all__ = ["Draw", "Lazy", "Op", "Recipe", "generator", "lazy"]
