"""Finds a failure's cause: it shrinks the model, and then changes one trait at a time."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from onnx import printer

from onnx_conformance.experiments.bench import Bench, Exhausted, symptom_of
from onnx_conformance.experiments.disputes import dispute_over
from onnx_conformance.experiments.doubts import confirmed_terms
from onnx_conformance.experiments.idle_cures import without_idle_cures
from onnx_conformance.experiments.implications import is_about_the_node, without_the_implied
from onnx_conformance.experiments.opsets import failing_opsets
from onnx_conformance.experiments.resemblances import ignored_by, lost_digits, narrowing_of
from onnx_conformance.experiments.search import Search
from onnx_conformance.experiments.shrinking import ANY_NODE
from onnx_conformance.experiments.specimen import Specimen
from onnx_conformance.experiments.traits import traits_of
from onnx_conformance.experiments.traits.trait import all_inputs
from onnx_conformance.graphs.edits import names_read
from onnx_conformance.graphs.graph import all_nodes, subgraphs_of
from onnx_conformance.ir.values import type_of
from onnx_conformance.judging.examiner import Examination, Examiner
from onnx_conformance.judging.trials import Label, Trial
from onnx_conformance.reference.engine.registry import implementations
from onnx_conformance.results.causes import OPTIMIZER, Cause, Term
from onnx_conformance.results.result import Result
from onnx_conformance.results.titles import title_of

_OPTIMIZED = Term("", OPTIMIZER, "optimizer", "on", "with the optimizer on")
# The subject says so. This keeps the cause apart from one of the node alone.
_BESIDE_A_NODE = Term("", "graph", "neighbour", "any", "")
_IN_A_FUNCTION = Term("", "writing", "node", "in a function", "a local function")
_LONGEST_CHAIN = 9
# What stands in a subgraph when all else has been taken out.
_STAND_INS = ("Identity", "Constant")


@dataclass(frozen=True)
class Diagnosis:
    specimen: Specimen
    trial: Trial
    result: Result
    cause: Cause
    is_complete: bool  # if not, the model is only partly shrunk, and the cause may lack terms

    @property
    def title(self) -> str:
        return title_of([self.cause])


def diagnose(
    examiner: Examiner,
    trial: Trial,
    result: Result,
    seconds: float,
    adjust: Callable[[Trial], Trial] = lambda trial: trial,
    *,
    only_nodes: bool = False,
) -> Diagnosis | None:
    """None if the failure of this valid trial does not recur once its model is written anew.

    `only_nodes` stops when the graph is as small as can be, and names no trait.
    """
    bench = Bench(examiner, result, seconds, adjust)
    specimen = Specimen.of(trial)
    terms: list[Term] | None = None
    revisions: list[list[Term]] = []  # of the terms, after each further look
    untested: list[Term] = []
    opsets = ""
    try:
        if not bench.keep(specimen):
            return None
    except Exhausted:
        return None
    search = Search(bench, specimen)
    with suppress(Exhausted):
        search.shrink_graph()
        if not only_nodes:
            search.shrink()
            terms = search.named_terms
            untested = search.untested_terms
            opsets = failing_opsets(bench, search.specimen)
            revisions.append(confirmed := confirmed_terms(bench, search))
            if (proven := without_idle_cures(bench, search.specimen, confirmed)) != confirmed:
                revisions.append(proven)
    is_complete = terms is not None
    terms = search.terms_so_far() if terms is None else terms
    found = _diagnosis(bench, search.specimen, result, terms, revisions, is_complete)
    found.cause.opsets = opsets
    found.cause.untested = tuple(it for it in untested if it not in found.cause.terms)
    return found


def _diagnosis(
    bench: Bench,
    specimen: Specimen,
    failure: Result,
    cures: list[Term],
    revisions: list[list[Term]],
    is_complete: bool,
) -> Diagnosis:
    assert specimen.trial is not None
    trial = bench.adjust(specimen.trial)
    values = [it.value for it in specimen.operands.values()]
    trial.label = Label.of_model(failure.id, trial.model, values)
    examination = bench.examiner.examine(trial)
    result = examination.result
    setting = []
    if any(it.doc_string == ANY_NODE for it in specimen.nodes):
        setting.append(_BESIDE_A_NODE)
    if specimen.functions and is_complete:
        setting.append(_IN_A_FUNCTION)
    is_a_race = trial.has_threads and failure.unstable  # which may stay away by chance
    if not is_a_race and bench.is_cured_unoptimized(trial):
        setting.append(_OPTIMIZED)
    cause = Cause(
        operators=_operators(specimen),
        subject=_subject(specimen),
        terms=tuple(without_the_implied([*cures, *setting])),
        verdict=failure.verdict,
        symptom=symptom_of(failure),
        detail=result.detail or failure.detail,
        family=_family(specimen),
        disputed=dispute_over(specimen, examination),
        model=printer.to_text(trial.model),
        evidence=result.evidence or {},
    )
    for terms in revisions:
        _refine(cause, [*terms, *setting], specimen, examination)
    return Diagnosis(specimen, trial, result, cause, is_complete)


def _refine(cause: Cause, terms: list[Term], specimen: Specimen, examination: Examination) -> None:
    """With what a second look at the terms and at the wrong answer has shown."""
    first_id = cause.id
    digits = lost_digits(specimen, examination)
    # Large integers that the inputs do not show: they are computed, or come from an attribute.
    if digits and digits.value != "fine" and not any(it.needs_digits for it in terms):
        terms = [*(it for it in terms if it.kind != "values"), digits]
    narrowing = narrowing_of(specimen, examination)
    if narrowing and not any(it.kind == "type" for it in terms):  # which no experiment could change
        types = (it.term for it in traits_of(specimen, "type"))
        terms += [it for it in types if it.value == narrowing.wide.__name__][:1]
    if cause.verdict == "error" and len(terms) == 1:
        terms = [_beside_the_main_type(terms[0], specimen)]
    cause.terms = tuple(without_the_implied(terms))
    cause.loses_digits = digits is not None or narrowing is not None
    cause.ignored = ignored_by(specimen, examination, terms)
    # A body must do something, if a fault of the node that holds it is to show.
    blamed = {it.op for it in cause.terms if is_about_the_node(it)} - {""}
    if len(specimen.nodes) == 1 and blamed == {specimen.nodes[0].op_type}:
        cause.subject, cause.operators = specimen.nodes[0].op_type, tuple(blamed)
    if cause.id != first_id:
        cause.former_ids += (first_id,)


def _beside_the_main_type(term: Term, specimen: Specimen) -> Term:
    """Where only a second type parameter is blamed, it may be the mixture that fails."""
    main = next((type_of(it.value) for it in all_inputs(specimen)), "")
    is_mixed = term.kind == "type" and term.subject not in ("", "input") and term.value != main
    are_floats = "float" in main and "float" in term.value
    is_said = is_mixed and are_floats
    return term._replace(wording=f"{term.wording} beside {main} inputs") if is_said else term


def _family(specimen: Specimen) -> str:
    """Operators whose meanings are written together tend to share a backend's code too."""
    calls = (it for it in specimen.calls if it.node.doc_string != ANY_NODE)
    found = (implementations()[it.op.name, it.op.version].function for it in calls)
    modules = {getattr(it, "func", it).__module__.rpartition(".")[2] for it in found}
    return " ".join(sorted(modules))


def _operators(specimen: Specimen) -> tuple[str, ...]:
    functions = {it.name for it in specimen.functions}
    nodes = (it for it in specimen.all_nodes if it.doc_string != ANY_NODE)
    names = [it.op_type for it in nodes if it.op_type not in functions]
    outermost = {it.op_type for it in specimen.nodes}
    telling = [it for it in names if it in outermost or it not in _STAND_INS]
    return tuple(dict.fromkeys(telling or names))


def _subject(specimen: Specimen) -> str:
    """Such as "Add -> Relu", where a node reads an earlier one, or "Gather inside Loop"."""
    operators = _operators(specimen)
    words, made = "", set[str]()
    if specimen.functions or len(specimen.nodes) > _LONGEST_CHAIN:
        ends = specimen.nodes[0].op_type, specimen.nodes[-1].op_type
        chain = f"{len(specimen.nodes)} nodes from {ends[0]} to {ends[1]}"
        return " + ".join(operators) or "A function" if specimen.functions else chain
    for node in specimen.nodes:
        if words:
            words += " -> " if made & names_read([node]) else " + "
        inside = (it.op_type for graph in subgraphs_of(node) for it in all_nodes(graph.node))
        inner = dict.fromkeys(it for it in inside if it not in _STAND_INS)
        name = ANY_NODE if node.doc_string == ANY_NODE else node.op_type
        words += f"{' + '.join(inner)} inside {name}" if inner else name
        made.update(node.output)
    words = re.sub(r"\b(\w+)( \+ \1\b)+", lambda it: f"{it[0].count('+') + 1} {it[1]}", words)
    half = words[: len(words) // 2].rstrip(" ->+")
    return f"{half}, twice" if len(specimen.nodes) > 3 and words == f"{half} -> {half}" else words
