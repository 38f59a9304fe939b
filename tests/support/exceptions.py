"""Where onnx itself is at fault. Each family lists its own in tests/ops/exceptions/<family>.toml.

[official]        name of an official case = why the reference does not give its output
[checker]         query = why onnx.checker refuses these valid cases
[function_body]   query = why the operator's function body does not agree with its text
"""

import tomllib
from pathlib import Path

from onnx_conformance.ids import Query


def _table(name):
    paths = sorted((Path(__file__).parents[1] / "ops" / "exceptions").glob("*.toml"))
    tables = [tomllib.loads(path.read_text(encoding="utf-8")).get(name, {}) for path in paths]
    return {key: reason for table in tables for key, reason in table.items()}


OFFICIAL = _table("official")
CHECKER = [Query.parse(text) for text in _table("checker")]
FUNCTION_BODY = [Query.parse(text) for text in _table("function_body")]


def covering(queries, case):
    """The queries that match a case, as text."""
    path = case.op.name, case.op.version, case.generator
    return {str(it) for it in queries if it.reaches(*path) and it.admits(case.params)}
