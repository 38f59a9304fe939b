"""What to test. A family in `ops/` yields recipes; the frame adds types, forms and ids."""

from onnx_conformance.generators.recipes.operator import Op
from onnx_conformance.generators.recipes.recipe import Draw, Fill, Recipe, lazy
from onnx_conformance.generators.recipes.registry import generator

__all__ = ["Draw", "Fill", "Op", "Recipe", "generator", "lazy"]
