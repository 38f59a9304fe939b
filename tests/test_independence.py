"""The suite's questions and answers lean on nobody's implementation.

import-linter sees onnx as one package, so it cannot tell `onnx.reference` from the rest.
"""

import ast
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
FOLDERS = ("generators", "reference", "conformance/graphs", "conformance/ir")
LIBRARIES = {"google", "ml_dtypes", "numpy", "onnx", "onnx_conformance", "orjson", "PIL", "re2"}
IMPLEMENTATIONS = ("onnx.reference", "onnx.backend", "onnx_conformance.backends")


def barred_names(source):
    """What it imports, or reaches through `onnx.`, that is not a plain library."""
    imported, reached = [], []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            imported += [it.name for it in node.names]
        elif isinstance(node, ast.ImportFrom):
            imported += [f"{node.module}.{it.name}" for it in node.names]
        elif isinstance(node, ast.Attribute):
            reached.append(ast.unparse(node))
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            reached.append(node.value)
    allowed = LIBRARIES | sys.stdlib_module_names
    strangers = [name for name in imported if name.partition(".")[0] not in allowed]
    return strangers + [name for name in imported + reached if name.startswith(IMPLEMENTATIONS)]


@pytest.mark.parametrize("folder", FOLDERS)
def test_no_implementation_is_imported(folder):
    found = {path: barred_names(path.read_bytes()) for path in (ROOT / folder).rglob("*.py")}
    assert len(found) > 5
    assert {path: names for path, names in found.items() if names} == {}


@pytest.mark.parametrize(
    "source",
    [
        "from onnx import reference",
        "from onnx.reference.ops import op_add",
        "import onnx\nonnx.reference.ReferenceEvaluator",
        "import importlib\nimportlib.import_module('onnx.reference')",
        "def late():\n    import onnxruntime",
        "import tvm",
    ],
)
def test_each_way_in_is_seen(source):
    assert barred_names(source)


@pytest.mark.parametrize(
    "folder", ["conformance", "generators", "reference", "reports", "templates"]
)
def test_a_top_level_folder_keeps_few_loose_modules(folder):
    written = {it.name for it in (ROOT / folder).glob("*.py")} - {"_version.py"}  # by the build
    assert 1 <= len(written) <= 5
