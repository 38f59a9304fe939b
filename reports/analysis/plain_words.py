"""Says what undiagnosed failures share, without the tags that only case ids have."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from onnx import AttributeProto

from onnx_conformance.ir import schemas
from onnx_conformance.ir.schemas import OpVersion
from onnx_conformance.reports.analysis.conditions import Condition, name_versions
from onnx_conformance.reports.analysis.tables import (
    MAIN_TYPE,
    PATTERN_DOMAIN,
    IndexedRun,
    Rows,
    Table,
    members,
)
from onnx_conformance.reports.text import listing

# In the place of what the specification has no words for.
SOME_CASES = "in some cases"
_NUMBER = re.compile(r"-?[0-9][0-9.e+-]*")
_NODE = re.compile(r"= (?:[\w.]+\.)?([A-Z]\w*) ?[<(]")
_PHRASES = {
    "extent=0": "an empty tensor",
    "stored=external_data": "external data",
    "absent=empty": '"" in place of an input or output',
    "defaults=written": "default attributes written out",
    "defaults=omitted": "default attributes left out",
    "encoding=typed": "tensors without raw_data",
    "dims=symbolic": "named dimensions",
    "dims=unknown": "unnamed dynamic dimensions",
}
# Most cases are written so. Beside a condition that has no words, these are seldom a cause.
_ORDINARY = ("no input constant", "parameters as initializers", "static dimensions")


def operators_of(index: IndexedRun, table: Table, rows: Rows) -> list[str]:
    """A pattern's are those of its first case."""
    if table.domain != PATTERN_DOMAIN:
        return [table.op]
    model = (index.result(table, members(rows)[0]).evidence or {}).get("model", "")
    found = (it for it in _NODE.findall(str(model)) if it in schemas.operators())
    return [it for it in dict.fromkeys(found) if it != "Constant"]


def subject_of(index: IndexedRun, table: Table, rows: Rows) -> str:
    return listing(operators_of(index, table, rows), 6, " + ") or "Several nodes"


def plain_conditions(
    index: IndexedRun, table: Table, rows: Rows, conditions: Sequence[Condition]
) -> list[tuple[str, str]]:
    """The subject and wording of each. If one has a tag, only what they all share is said."""
    names = operators_of(index, table, rows)
    versions = [op for name in names for op in schemas.operators().get(name, ())]
    chain = subject_of(index, table, rows) if table.domain == PATTERN_DOMAIN else ""
    phrases = [list(_phrases(it, table, versions)) for it in conditions]
    if not any(SOME_CASES in it for it in phrases):
        pairs = zip(conditions, phrases, strict=True)
        return [(chain or it.subject, ", ".join(own)) for it, own in pairs]
    shared = [it for it in phrases[0] if it != SOME_CASES and all(it in own for own in phrases)]
    shared = [it for it in shared if it not in _ORDINARY]
    return [(chain or name_versions(table, rows), ", ".join([*shared, SOME_CASES]))]


def _phrases(condition: Condition, table: Table, versions: Sequence[OpVersion]) -> Iterator[str]:
    # A pattern makes up its own type parameters.
    types = ["T"] if table.domain == PATTERN_DOMAIN else [MAIN_TYPE, *table.type_columns]
    for name, words in condition.words.items():
        is_a_phrase = name == "opset" or not words.startswith(name.removeprefix("/"))
        values = table.values(name, condition.rows)
        is_an_attribute = values and all(_is_attribute(name, it, versions) for it in values)
        yield (
            words
            if is_a_phrase or name in types or is_an_attribute
            else _PHRASES.get(words, SOME_CASES)
        )


def _is_attribute(name: str, value: str, versions: Sequence[OpVersion]) -> bool:
    """An id may give an attribute's name to a tag, as in `axes=middle`."""
    is_number = bool(_NUMBER.fullmatch(value))
    for op in (it for it in versions if name in it.attributes):
        if op.attributes[name] in (AttributeProto.INT, AttributeProto.FLOAT):
            return is_number or not value
        text = f"{op.schema.attributes[name].description} {op.schema.doc}"
        if op.attributes[name] == AttributeProto.STRING and value in re.findall(r"\w+|$", text):
            return True
    return name == "axis" and is_number
