"""Finds the sentence of the specification that speaks of a cause's terms."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from onnx import ModelProto

from onnx_conformance.graphs.graph import all_nodes
from onnx_conformance.ir import schemas
from onnx_conformance.ir.schemas import OpVersion
from onnx_conformance.ir.types import from_schema
from onnx_conformance.results.causes import OPTIMIZER, RUNNING, Cause, Term

_LONGEST_SENTENCE = 450
_EMPTY = r"\bempty (set of values|tensor|input)|\bzero[- ]size|\bdimensions? of (size )?(0|zero)"
_ABSENT = r"\bnot (specified|provided|present|given|set)|\bomitted|\bmissing|\babsent|empty string"
# How the specification speaks of what a term's value says, and whether those words are so rare
# that a sentence with them is to the point even if it does not name the term's input.
_WORDINGS = {
    "NaN": (r"\bNaNs?\b", True),
    "infinity": (r"\binf(s|inity|inities|inite)?\b", True),
    "-0": (r"(?<![\w.])-0\b(?!\.\d*[1-9])|negative zero", True),
    "a tie": (r"\bties?\b|\bequivalent values|\bduplicate|\bmore than once", True),
    "a half-integer": (r"\bhalf(s|ves|way)\b|\bto (the )?(nearest )?even", True),
    "negative": (r"(?<!non-)\bnegative|\bbackward|< ?0", False),
    "zero": (r"\bzero\b(?![ -]point)", False),
    "empty": (_EMPTY, True),
    "broadcast": (r"broadcast", False),
    "omitted": (_ABSENT, False),
    "left off": (_ABSENT, False),
}
_LIMIT = r"\bINT_M(AX|IN)\b|\bclamp|\bout[- ]of[- ](range|bound)"
_LARGE_VALUES = ("a value beyond", "a huge value", "a large value", "INT")
_SCALAR = r"\bscalar\b|\brank (zero|0)\b|\b0-?D\b"
# Such a sentence only leads to others, or gives an example.
_IDLE = re.compile(
    r":$|^similarly|\bone of\b|must be either|for example|behavior changes", re.IGNORECASE
)
_LISTS_CHOICES = re.compile(r"\(default\),? ")
# A sentence must have this much to be quoted: a term's name with its value, or the like.
_DECISIVE = 3


@dataclass(frozen=True)
class Quotation:
    op: OpVersion
    place: str  # such as "attribute axis"; empty for the operator's own text
    text: str


def operators_in(model: ModelProto) -> dict[str, OpVersion]:
    """The version that the model selects of each operator that onnx specifies."""
    opsets = {it.domain: it.version for it in model.opset_import}
    nodes = [*model.graph.node, *(node for function in model.functions for node in function.node)]
    found = {}
    for node in all_nodes(nodes):
        history = schemas.operators().get(node.op_type, ())
        for op in (it for it in history if it.domain == node.domain):
            if opsets.get(node.domain, 0) in op.opsets:
                found[op.name] = op
    return found


def deciding_sentence(cause: Cause, model: ModelProto) -> Quotation | None:
    """None unless one is clearly to the point.

    No sentence speaks of accuracy, of an optimizer or threads, or of how operators work together.
    """
    operators = operators_in(model)
    is_of_running = any(it.kind in (OPTIMIZER, RUNNING) for it in cause.terms)
    if cause.verdict == "imprecise" or is_of_running or len(cause.operators) != 1:
        return None
    if (op := operators.get(cause.operators[0])) is None:
        return None
    terms = [it for it in cause.terms if it.op in (op.name, "")]
    telling = [it for it in terms if not _is_default(op, it)]
    if cause.manner != "answer" and telling and all(it.kind == "type" for it in telling):
        return _allowing(op, telling)
    types = [it.value for it in terms if it.kind == "type"]
    sentences = _sentences(op, of_strings=not types or "string" in types)
    scored = [(_score(it, terms, cause), it) for it in sentences]
    score, best = max(scored, key=lambda it: it[0], default=(0, None))
    return best if score >= _DECISIVE else None


def _allowing(op: OpVersion, terms: Sequence[Term]) -> Quotation | None:
    """The constraint that allows the type that the backend fails on."""
    formals = {it.name: it.type for it in (*op.outputs, *op.inputs)}
    for term in sorted(terms, key=lambda it: (not it.subject, it.value == "float32")):
        for constraint in op.schema.type_constraints:
            name = constraint.type_param_str
            spelled = [it for it in constraint.allowed_type_strs if from_schema(it) == term.value]
            if spelled and formals.get(term.subject, name) == name:
                place = f"type constraint {name}, which lists {spelled[0]}"
                return Quotation(op, place, " ".join(constraint.description.split()))
    return None


def _sentences(op: OpVersion, *, of_strings: bool) -> Iterator[Quotation]:
    schema = op.schema
    texts = {f"attribute {name}": it.description for name, it in schema.attributes.items()}
    texts |= {f"input {it.name}": it.description for it in schema.inputs}
    texts |= {f"output {it.name}": it.description for it in schema.outputs}
    for place, text in (texts | {"": schema.doc or ""}).items():
        prose = re.sub(r"(?ms)^\s*Examples?\b.*?(?=^\S.{70}|\Z)", "", text)
        # An item of a list that is no sentence means nothing alone.
        prose = re.sub(r"(?m)^\s*[*-] [a-z].*$", "", prose)
        # A formula stays with the words that lead to it.
        prose = re.sub(r"(?s)\s*```\w*(.*?)```", lambda it: f" `{_flat(it[1])}`\n\n", prose)
        for passage in re.split(r"\n\s*\n|\n\s*(?:[*-]|\d\)) |\n(?=\|)|<br/?>", prose):
            if not of_strings and re.search(r"\bstrings?\b", passage):
                continue
            for sentence in re.split(
                r"(?<!e\.g\.)(?<!i\.e\.)(?<=\.) (?=[A-Z`'\"])", _flat(passage)
            ):
                if len(sentence) <= _LONGEST_SENTENCE and not sentence.startswith("|"):
                    yield Quotation(op, place, sentence)


def _flat(text: str) -> str:
    return " ".join(text.split())


def _score(sentence: Quotation, terms: Sequence[Term], cause: Cause) -> float:
    text = sentence.text
    if _IDLE.search(text) or len(text.split()) < 6:
        return 0
    is_choice_refused = cause.manner != "answer" and all(it.kind == "attribute" for it in terms)
    if _LISTS_CHOICES.search(text) and not is_choice_refused:
        return 0  # it shows that a choice exists, and not what it means
    scores = {it: _score_of_term(sentence, it) for it in terms}
    # Where the fault needs unusual data, a sentence on an attribute alone does not decide it.
    unusual = [it for it in terms if _is_of_unusual_data(it)]
    if max([scores[it] for it in unusual or terms], default=0) < _DECISIVE:
        return 0
    is_of_shapes = cause.symptom == "shape" and _has("shape|size|dimension", sentence)
    return sum(scores.values()) + 0.5 * is_of_shapes


def _is_of_unusual_data(term: Term) -> bool:
    return term.value == "empty" or (term.kind == "values" and term.value != "negative")


def _score_of_term(sentence: Quotation, term: Term) -> float:
    owner = sentence.place.partition(" ")[2]
    is_own = owner == term.subject != ""
    if term.kind == "attribute" and ((owner and not is_own) or _is_default(sentence.op, term)):
        return 0
    # In the text, "input" and "X" stand everywhere.
    is_common = len(term.subject) < 3 or term.subject in ("input", "output", "data", "rank")
    is_named = not is_common and _has(rf"\b{re.escape(term.subject)}\b", sentence)
    wording, is_rare = _wording_of(term)
    if wording and _has(wording, sentence) and (is_own or is_named or is_rare):
        return _DECISIVE + 1.5 * is_own + (term.value in _WORDINGS)
    return (is_own or is_named) * (term.kind in ("attribute", "input", "output"))


def _is_default(op: OpVersion, term: Term) -> bool:
    """Another value may avoid the fault, but the default's meaning is seldom what is disputed."""
    return term.value == str(op.defaults.get(term.subject))


def _wording_of(term: Term) -> tuple[str, bool]:
    if term.subject == "rank":
        return _SCALAR * (term.value == "0"), True
    if term.value.startswith(_LARGE_VALUES):
        return _LIMIT, term.value.startswith("INT")
    if term.value in _WORDINGS or term.kind != "attribute" or term.value == "given":
        return _WORDINGS.get(term.value, ("", False))
    if term.value in ("0", "1"):
        said = "1|true" if term.value == "1" else "0|false"
        return rf"\b(if|when) (\S+ )?((is )?set to |is |= ?)?[`'\"]?({said})\b", False
    return rf"(?<![\w.-]){re.escape(term.value)}(?![\w-])", "_" in term.value


def _has(pattern: str, sentence: Quotation) -> bool:
    return re.search(pattern, sentence.text, re.IGNORECASE) is not None
