"""How many variations of which kinds an operator version gets."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import cycle, islice, product

import numpy as np
from onnx import AttributeProto

from onnx_conformance.generators.planning.case import Case
from onnx_conformance.generators.recipes.registry import is_lead_version, is_main_version
from onnx_conformance.ids import WORD, spell
from onnx_conformance.ir.protos import read_attribute
from onnx_conformance.ir.schemas import PATTERN_DOMAIN, OpVersion
from onnx_conformance.ir.values import Value, type_of
from onnx_conformance.judging.trials import Trial
from onnx_conformance.variations.constants import CONTENTS, SHAPES
from onnx_conformance.variations.draft import original_of
from onnx_conformance.variations.functions import CALLS
from onnx_conformance.variations.neighbours import NEIGHBOURS
from onnx_conformance.variations.quantized import LAYOUTS, ZERO_POINTS
from onnx_conformance.variations.sifting import hard_data, lengths, measures, shapes, small_errors
from onnx_conformance.variations.sifting.quotas import within_quotas
from onnx_conformance.variations.sifting.sieve import Sieve, shows_faults
from onnx_conformance.variations.sifting.types_and_forms import fill_every_type_and_form
from onnx_conformance.variations.storing import NAMES
from onnx_conformance.variations.subgraphs import SUBGRAPHS
from onnx_conformance.variations.varied import Varied
from onnx_conformance.variations.wiring import WIRINGS


def choose(op: OpVersion) -> list[Varied]:
    sieve = Sieve(op)
    is_operator = op.domain != PATTERN_DOMAIN
    if is_operator:
        small_errors.show_in_16_bits(sieve)
    elif op.version >= 13:
        _forms_of_a_pattern(sieve)
    if is_main_version(op):
        if is_operator:
            hard_data.fill_every_operand(sieve)
            lengths.choose_items(sieve)
            shapes.choose_counts(sieve)
            shapes.choose_ranks(sieve)
            shapes.choose_broadcasts(sieve)
            _twice(sieve)
        is_deep = is_operator and is_lead_version(op)
        lengths.choose_sizes(sieve, is_deep=is_deep)
        lengths.choose_resizes(sieve, 4 if is_deep else 2)
        _neighbours(sieve, is_deep=is_deep)
        _runs(sieve)
        _constants(sieve)
    # These hardly depend on what another version adds.
    if is_lead_version(op):
        if is_operator:
            _quantized(sieve)
            lengths.choose_threads(sieve)
        for rule in (_wirings, _contexts, _storage):
            rule(sieve)
    if is_operator:
        fill_every_type_and_form(sieve)
    return within_quotas(list(sieve.kept.values()))


def _runs(sieve: Sieve) -> None:
    sieve.on_plainest("reruns", placed="among_nodes") or sieve.on_plainest("reruns", placed="alone")
    sieve.on_plainest("reruns", placed="inputs_are_outputs")
    sieve.on_plainest("reruns", {"operands": "inputs"}, placed="alone")
    sieve.on_next("reruns", placed="among_nodes")
    sieve.on_next("reruns", placed="constants_are_outputs")
    # A backend without a kernel for 16 bits converts, and may keep what it has converted.
    for original in sieve.originals[:1]:
        halves = {param: "float16" for param, name in original.types.items() if name == "float32"}
        sieve.on_plainest("reruns", halves, placed="among_nodes")
    changing: set[str] = set()

    def changes_another_input(case: Varied, trial: Trial) -> bool:
        first, *others = (run.inputs for run in trial.runs)
        names = {name for run in others for name in run if _differ(first[name], run[name])}
        is_new = not names <= changing and shows_faults(case, trial)
        changing.update(names if is_new else ())
        return is_new

    for rank, original in enumerate(sieve.originals):
        fed = sieve.changed(original, operands="inputs")
        with_open_sizes = sieve.changed(original, operands="inputs", dims="unknown") or fed
        sieve.offer(with_open_sizes, "parameters", changes_another_input if rank else shows_faults)
        if rank:
            sieve.offer(fed, "reruns", changes_another_input, placed="alone")


def _differ(first: Value, second: Value) -> bool:
    before, after = (
        [it.tolist() for it in measures.tensors_in([value])] for value in (first, second)
    )
    return before != after


def _neighbours(sieve: Sieve, *, is_deep: bool) -> None:
    for turn, beside in enumerate(NEIGHBOURS if is_deep else ("Identity", "Transpose", "Reshape")):
        sieve.on_plainest("neighbours", beside=beside, computed="data") or sieve.on_plainest(
            "neighbours", beside=beside, computed="none"
        )
        if is_deep and len(sieve.originals) > turn:
            sieve.on_next("neighbours", beside=beside, computed="data")
    # Fed, a parameter is computed at run time. Constant, it is folded.
    exact = ("Reshape", "Identity", "Concat", "Cast", "Gather", "Slice", "Neg", "Unsqueeze")
    for beside, operands in zip(exact if is_deep else exact[:2], cycle(("inputs", "nodes"))):
        sieve.on_plainest(
            "neighbours", {"operands": operands}, beside=beside, computed="parameters"
        )
    sieve.on_plainest("neighbours", {"operands": "inputs"}, beside="Transpose", computed="all")


def _wirings(sieve: Sieve) -> None:
    for wired in WIRINGS:
        if wired != "inputs_are_outputs":  # which `reruns` has
            sieve.on_plainest("wiring", wired=wired)
    sieve.on_plainest("wiring", {"operands": "inputs"}, wired="one_value_twice")
    for wired in ("one_value_twice", "chained", "input_read_again", "last_output_only"):
        if len(sieve.originals) > 3:
            sieve.on_next("wiring", wired=wired)


def _twice(sieve: Sieve) -> None:
    """For each attribute, a second node with a value that gives another answer."""
    sieve.on_plainest("twice", differing="none", copy_has="none")
    telling = []
    for name, values in _values_of_attributes(sieve).items():
        having = [it for it in sieve.recipes if name in it.template.written_attributes("omitted")]
        pairs = [*product(having[:30], ["omitted"]), *islice(product(sieve.originals, values), 60)]
        for original, value in pairs:
            if sieve.offer(original, "twice", _answers_differ, differing=name, copy_has=value):
                telling += [original] * (value == "omitted")
                break
    # Here an attribute that a function fails to pass down changes the answer.
    for original in telling[:1]:
        sieve.offer(original, "function", called="once")


def _values_of_attributes(sieve: Sieve) -> dict[str, list[str]]:
    values: dict[str, dict[str, None]] = defaultdict(dict)
    for case in sieve.recipes:
        for attribute in original_of(case).graph.nodes[-1].attribute:
            if attribute.type != AttributeProto.GRAPH:
                value = read_attribute(attribute)
                text = "changed" if isinstance(value, np.ndarray) else spell(value)
                values[attribute.name][
                    text if WORD.fullmatch(text) and len(text) < 24 else "changed"
                ] = None
    return {name: [*list(spelled)[:4], "changed", "omitted"] for name, spelled in values.items()}


def _answers_differ(case: Varied, trial: Trial) -> bool:
    results = [it.tolist() for it in measures.tensors_in(trial.expected or ())]
    is_finite = all(map(measures.is_finite, measures.tensors_in(trial.expected or ())))
    half, types = len(results) // 2, [name for _, name in trial.outputs]
    return is_finite and (results[:half], types[:half]) != (results[half:], types[half:])


def _quantized(sieve: Sieve) -> None:
    for turn, (nodes, levels) in enumerate(product(LAYOUTS, ZERO_POINTS)):
        # Without a zero point, levels are quantized to uint8.
        is_given = (nodes, levels) not in (("DQ_node", "int8"), ("node_Q", "uint8"))
        choose_original = sieve.on_next if turn in (3, 4, 6) else sieve.on_plainest
        choose_original("quantized", nodes=nodes, levels=levels, zero_point_given=int(is_given))
    sieve.on_plainest("quantized", nodes="DQ_node_Q", levels="uint8", zero_point_given=0)
    sieve.on_plainest(
        "quantized", {"operands": "constant"}, nodes="DQ_node", levels="int8", zero_point_given=0
    )


def _constants(sieve: Sieve) -> None:
    """Each constant of the data's type is shaped otherwise, and given contents that seem idle."""
    is_pattern = sieve.op.domain == PATTERN_DOMAIN
    contents = cycle([it for it in CONTENTS if it != "same"])
    for rank, original in enumerate(sieve.originals[: 3 if is_pattern else 2]):
        for name in islice(_constants_like_the_data(original), 4):
            is_broadcast = [
                sieve.offer(original, "constants", operand=name, contents="same", shaped=shaped)
                for shaped in (SHAPES if rank == 0 else ["wider"])
            ]
            many = len(CONTENTS) - 1 if rank == 0 and not is_pattern and any(is_broadcast) else 2
            for content in islice(contents, many):
                shapes = ("same", "wider") if content in ("zeros", "ones") else ("same",)
                for shaped in shapes:
                    sieve.offer(
                        original, "constants", operand=name, contents=content, shaped=shaped
                    )


def _constants_like_the_data(original: Case) -> Iterator[str]:
    tensors = [
        it for it in original_of(original).graph.operands if isinstance(it.value, np.ndarray)
    ]
    types = {type_of(it.value) for it in tensors if not it.is_parameter}
    return (it.name for it in tensors if it.is_parameter and type_of(it.value) in types)


def _contexts(sieve: Sieve) -> None:
    """Subgraphs have initializers of their own, where the case has constants."""
    places = cycle(("outer", "inner", "folded", "inner", "inner", "outer", "inner", "outer"))
    for within, initializers in zip(SUBGRAPHS, places, strict=False):
        if not sieve.on_plainest("subgraph", within=within, initializers=initializers):
            sieve.on_plainest("subgraph", within=within, initializers="outer")
    sieve.on_plainest("subgraph", {"operands": "constant"}, within="Loop", initializers="inner")
    sieve.on_next("subgraph", within="If", initializers="inner")
    for called in CALLS:
        (sieve.on_next if called == "once" else sieve.on_plainest)("function", called=called)
    sieve.on_plainest("function", called="once")


def _storage(sieve: Sieve) -> None:
    """Few backends treat one operator's names apart, so the styles take turns among operators."""
    styles = list(NAMES)
    turn = sum(sieve.op.name.encode())
    for stored in dict.fromkeys(["colliding_names", styles[turn % (len(styles) - 1)]]):
        sieve.on_plainest("storage", stored=stored)
    for stored in ("overridable", "overridden", "external_data"):
        if not sieve.on_plainest("storage", stored=stored) and stored != "overridable":
            sieve.on_plainest("storage", {"operands": "constant"}, stored=stored)


def _forms_of_a_pattern(sieve: Sieve) -> None:
    """Once for each list of nodes, with the inputs that they have."""
    seen = set()
    for case in sieve.recipes:
        nodes = original_of(case).graph.nodes
        outline = tuple((it.op_type, *map(bool, it.input)) for it in nodes)
        if outline not in seen and case.params["middle"] == "private":
            seen.add(outline)
            for stored in ("empty_names", "defaults_written"):
                sieve.offer(case, "storage", stored=stored)
