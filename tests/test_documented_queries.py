"""The pages of gaps and bugs point to their cases by query, in each table's last column."""

import re
from collections import defaultdict
from pathlib import Path

import pytest

from onnx_conformance.cases.selection import Selection
from onnx_conformance.generators.planning.profiles import plan
from onnx_conformance.generators.recipes.registry import generators_for
from onnx_conformance.ids import Query

DOCS = Path(__file__).parents[1] / "docs"


def queries_in(page):
    rows = [line for line in (DOCS / page).read_text().splitlines() if line.startswith("| ")]
    cells = [row.removesuffix(" |").rpartition(" | ")[2] for row in rows]
    assert all("`" in cell for cell in cells if cell != "Query"), f"a row of {page} has no query"
    return [text for cell in cells for text in re.findall("`([^`]+)`", cell)]


def selecting_nothing(texts):
    """Plans a generator only while a query that reaches it has no case, which keeps this quick."""
    left = defaultdict(dict)
    for text in texts:
        query = Query.parse(text)
        left[query.op][text] = query
    for name, queries in left.items():
        for op in reversed(Selection.parse(ops=[name]).op_versions()):
            for generator in generators_for(op):
                near = [
                    it for it in queries if queries[it].reaches(name, op.version, generator.name)
                ]
                cases = plan(op, generator, "standard") if near else ()
                for text in near:
                    if any(queries[text].admits(case.params) for case in cases):
                        del queries[text]
    # What is left can still name variations, or be a whole id.
    texts = [text for queries in left.values() for text in queries]
    others = [text for text in texts if "." in text or "opset=" in text]
    return [text for text in texts if not (text in others and any(Selection((text,)).cases()))]


@pytest.mark.parametrize("page", ["gaps.md", "bugs.md"])
def test_each_query_selects_a_case(page):
    queries = queries_in(page)
    assert queries
    assert selecting_nothing(queries) == []


def test_a_stale_query_is_noticed():
    stale = ["Size/2", "Size/1/gone", "Size/1:shape=gone"]
    assert selecting_nothing(["Size/1", *stale]) == stale
