"""Which cases each profile holds.

Each generator is planned alone, so adding one changes no other's cases. A profile holds the
profiles before it.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache

from onnx_conformance.generators.planning.case import Case
from onnx_conformance.generators.planning.spaces import (
    OTHER_OPSET,
    allowed_opsets,
    plain_opset,
    space_of,
)
from onnx_conformance.generators.planning.template import Template
from onnx_conformance.generators.planning.thinning import thinned
from onnx_conformance.generators.recipes.covering import Choice, Cover, Row, Space
from onnx_conformance.generators.recipes.operator import Op
from onnx_conformance.generators.recipes.recipe import Fill
from onnx_conformance.generators.recipes.registry import Generator, generators_for, is_main_version
from onnx_conformance.graphs.forms import FORM_AXES
from onnx_conformance.ids import spell
from onnx_conformance.ir.schemas import PATTERN_DOMAIN, OpVersion

# `quick` is chosen from the cases of `standard`, variations included.
PROFILES = ("smoke", "quick", "standard", "full")
# `full` takes a generator's whole product when it has no more rows than this.
SMALL_PRODUCT = 200

Choices = list[tuple[Template, Space]]
Chosen = Iterator[tuple[Template, Row]]


def plan(op: OpVersion, generator: Generator, profile: str) -> list[Case]:
    """A retired generator has cases too, for a query that names it."""
    is_paired = generator.planning == "paired"
    if not is_paired and profile == "smoke":
        return []
    choices = choices_of(op, generator, full=False)
    if profile == "smoke":
        rows = [(template, _plain_row(space)) for template, space in choices[:1]]
    elif generator.planning == "plain":
        rows = list(_plain_rows(choices))
    elif is_paired:
        rows = list(_leading_rows(choices))
        leading = len(rows)
        rows += _paired_rows(choices, rows)
    else:
        rows = list(_thin_rows(choices))
    opsets = _OpsetCycle(op)
    cases = [opsets.case(template, generator.name, row) for template, row in rows]
    if profile != "smoke" and is_paired:
        cases += opsets.unvisited(cases)
        if not is_main_version(op) and profile != "full":
            cases = thinned(cases, leading=leading)
        elif is_main_version(op) and op.domain != PATTERN_DOMAIN:
            triples = _triple_rows(choices, choices_of(op, generator, full=True))
            cases += [opsets.case(template, generator.name, row) for template, row in triples]
    if profile == "full" and is_paired:
        further = _full_rows(choices_of(op, generator, full=True), [row for _, row in rows])
        cases += [opsets.case(template, generator.name, row) for template, row in further]
    return list({case.id: case for case in cases}.values())


def rebuild(op: OpVersion, generator: Generator, params: Mapping[str, str]) -> Case | None:
    """The case that has exactly these parameters, in any letter case, whatever profile holds it."""
    wanted = {name.lower(): value.lower() for name, value in params.items()}
    for full in (False, True):
        for template, space in choices_of(op, generator, full=full):
            if not wanted.items() >= template.lower_case_params:
                continue
            axes = {**space.axes, "opset": [str(opset) for opset in op.opsets]}
            if {axis.lower() for axis in axes} != wanted.keys():
                break  # `full` may have more parameters
            row = {
                axis: str(value)
                for axis, values in axes.items()
                for value in values
                if str(value).lower() == wanted[axis.lower()]
            }
            complete = len(row) == len(axes) and space.allows(row)
            if complete and int(row["opset"]) in allowed_opsets(template, row):
                is_writable = template.fits(int(row["opset"]))
                return Case(template, generator.name, row) if is_writable else None
    return None


def siblings_of(case: Case) -> Iterator[Case]:
    """The generator's other valid recipes in the same types and form, from the next one on."""
    generator = next(it for it in generators_for(case.op) if it.name == case.generator)
    choices = choices_of(case.op, generator, full=False)
    rows = [(it, {**case.params, **_own_params(it, space)}) for it, space in choices]
    start = next((at for at, (_, row) in enumerate(rows) if row == case.params), 0)
    for template, row in rows[start + 1 :] + rows[:start]:
        has_types = template.types.keys() == case.types.keys() and all(
            name in template.types[param] for param, name in case.types.items()
        )
        if template.kind == "valid" and has_types and template.fits(case.form.opset):
            yield Case(template, generator.name, row)


def _own_params(template: Template, space: Space) -> Row:
    """Those that name the recipe."""
    shared = {*template.types, *FORM_AXES, "opset"}
    return {axis: values[0] for axis, values in space.axes.items() if axis not in shared}


@lru_cache(maxsize=64)  # `rebuild` asks once for each id
def choices_of(op: OpVersion, generator: Generator, *, full: bool) -> Choices:
    templates = [Template(op, recipe) for recipe in generator.recipes(Op(op, full))]
    templates = [template for template in templates if all(template.types.values())]
    # All of a generator's ids have the same parameters, so an id as a query selects one case.
    names = {name for template in templates for name in (*template.params, *template.types)}
    unset = {name: spell(op.defaults.get(name)) for name in sorted(names)}
    choices: Choices = []
    alike: dict[tuple[str, ...], list[Template]] = defaultdict(list)
    for template in templates:
        if reserved := template.params.keys() & {*FORM_AXES, "opset", *op.type_params}:
            raise ValueError(f"{op}/{generator.name}: {sorted(reserved)} cannot be tags")
        params = unset | template.params
        namesakes = alike[tuple(params.values())]
        if any(_share_types(template, other) for other in namesakes):
            raise ValueError(f"{op}/{generator.name}: two recipes have the parameters {params}")
        namesakes.append(template)
        choices.append((template, space_of(template, params)))
    return choices


def _share_types(first: Template, second: Template) -> bool:
    return first.types.keys() == second.types.keys() and all(
        set(names) & set(second.types[param]) for param, names in first.types.items()
    )


def _plain_row(space: Space) -> Row:
    row = {axis: values[0] for axis, values in space.axes.items()}
    return row if space.allows(row) else next(space.product(row, list(space.axes)))


def _required_rows(template: Template, space: Space, is_first: bool) -> Iterator[Row]:
    """Every recipe runs in its plainest type and form, where most backends can answer it."""
    plain = _plain_row(space)
    yield plain
    if template.recipe.every_type:
        yield from space.product(plain, list(template.types))
    elif is_first and template.kind == "valid":
        # Cases that differ in one type only show at once when the type is the cause.
        for param in template.types:
            yield from space.product(plain, [param])
    if template.recipe.every_form:
        yield from space.product(plain, [axis for axis in FORM_AXES if axis in space.axes])
    elif template.kind != "valid":
        yield from space.product(plain, ["operands"])


def _leading_rows(choices: Choices) -> Chosen:
    for index, (template, space) in enumerate(choices):
        yield from ((template, row) for row in _required_rows(template, space, index == 0))
    yield from _telling_rows([it for it in choices if it[0].kind == "valid"])


def _paired_rows(
    choices: Choices, leading: list[tuple[Template, Row]]
) -> list[tuple[Template, Row]]:
    """Those that complete all pairs."""
    cover = Cover(2)
    for template, row in leading:
        if template.kind == "valid":
            cover.add(row)
    return list(_completed(cover, [it for it in choices if it[0].kind == "valid"]))


def _triple_rows(standard: Choices, full: Choices) -> Chosen:
    """The recipes that `full` adds: they complete the triples of attributes and inputs."""
    known = {tuple(template.params.items()) for template, _ in standard}
    for template, space in full:
        row = _plain_row(space)
        has_float32 = [it for it in template.types if "float32" in template.op.type_params[it]]
        is_new = template.kind == "valid" and tuple(template.params.items()) not in known
        if is_new and all(row[param] == "float32" for param in has_float32):
            yield template, row


def _plain_rows(choices: Choices) -> Chosen:
    """A kernel that packs its constant operands has another path for those that are fed."""
    for turn, (template, space) in enumerate(choices):
        row = _plain_row(space)
        yield template, row
        if turn % 3 == 2 and space.allows(fed := row | {"operands": "inputs"}):
            yield template, fed


def _thin_rows(choices: Choices) -> Chosen:
    """Each form in the commonest type, which most backends can run; then each type."""
    met: set[Choice] = set()
    for template, space in choices:
        for varied in ([*FORM_AXES, "opset"], list(template.types)):
            yield from ((template, row) for row in space.rows_for_unmet(varied, met))


def _telling_rows(choices: Choices) -> Chosen:
    """Some values say most in one type, which pairs would give them in one form only."""
    met: dict[Hashable, set[Choice]] = defaultdict(set)
    for template, space in choices:
        lazies = [(it.type, it.source) for it in template.slots if isinstance(it.source, Fill)]
        for param, name in ((param, name) for param, it in lazies for name in it.telling):
            if name in template.types.get(param, ()):
                pinned = replace(space, axes={**space.axes, param: [name]})
                varied = [*template.types, *FORM_AXES, "opset"]
                of_class = met[name, *map(spell, template.recipe.tags.values())]
                yield from ((template, row) for row in pinned.rows_for_unmet(varied, of_class))


def _full_rows(choices: Choices, standard: list[Row]) -> Chosen:
    if sum(math.prod(map(len, space.axes.values())) for _, space in choices) <= SMALL_PRODUCT:
        for template, space in choices:
            yield from ((template, row) for row in space.product({}, list(space.axes)))
        return
    cover = Cover(3)
    for index, (template, space) in enumerate(choices):
        yield from ((template, row) for row in _required_rows(template, space, index == 0))
    for row in standard:
        cover.add(row)
    yield from _completed(cover, [it for it in choices if it[0].kind == "valid"])


def _completed(cover: Cover, choices: Choices) -> Chosen:
    for index, row in cover.complete([space for _, space in choices]):
        yield choices[index][0], row


class _OpsetCycle:
    """Turns a row's class of opset into a number, taking the other opsets in turn."""

    def __init__(self, op: OpVersion) -> None:
        self._op = op
        self._plain = plain_opset(op)
        self._turn = 0

    def case(self, template: Template, generator: str, row: Row) -> Case:
        opset = self._plain
        if row["opset"] == OTHER_OPSET:
            others = [it for it in allowed_opsets(template, row) if it != self._plain] or [opset]
            opset = others[self._turn % len(others)]
            self._turn += 1
            # The turn counts every opset, so that a graph's limits change no other case's id.
            if not template.fits(opset):
                opset = max(filter(template.fits, others), default=self._plain)
        return Case(template, generator, {**row, "opset": str(opset)})

    def unvisited(self, cases: list[Case]) -> list[Case]:
        """The first valid case again, in each opset that no valid case has."""
        valid = [case for case in cases if case.kind == "valid"]
        visited = {case.params["opset"] for case in valid}
        return [
            Case(case.template, case.generator, {**case.params, "opset": str(opset)})
            for case in valid[:1]
            for opset in allowed_opsets(case.template, dict(case.params))
            if str(opset) not in visited and case.template.fits(opset)
        ]
