"""Plans inside a region, where a filter would only cut a sample and leave holes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import count, product

from onnx_conformance.cases.region import Region
from onnx_conformance.generators.planning.case import Case
from onnx_conformance.generators.planning.profiles import choices_of
from onnx_conformance.generators.planning.spaces import allowed_opsets
from onnx_conformance.generators.planning.template import Template
from onnx_conformance.generators.recipes.covering import Row, Space
from onnx_conformance.generators.recipes.registry import generators_for, stand_in_for
from onnx_conformance.ir.schemas import OpVersion
from onnx_conformance.variations.draft import Inapplicable
from onnx_conformance.variations.listing import listed_variations, rebuild_varied
from onnx_conformance.variations.varied import Varied

# An opset, and a type parameter with its type. Each part is None where any will do.
Cell = tuple[int | None, tuple[str, str] | None]
# A recipe is tried in so many choices of its other types. A scope seldom refuses the first.
_TYPE_TRIES = 3


class Placing:
    """Of one operator version. `is_wanted` holds a case to the user's queries."""

    def __init__(self, op: OpVersion, region: Region, is_wanted: Callable[[Case], bool]) -> None:
        self._op, self._region, self._is_wanted = op, region, is_wanted
        self._opsets = region.opsets_of(op)
        self._turns = count()
        self._recipes = {
            template: (generator.name, space)
            for generator in generators_for(op)
            if generator.planning != "retired"
            for template, space in choices_of(op, generator, full=False)
        }

    def inside(self, planned: Iterable[Case]) -> list[Case]:
        """The planned cases at the region's opsets, and one of each recipe that loses them all."""
        placed: dict[str, Case] = {}
        recipes: dict[Template, None] = {}
        for case in planned:
            if (moved := self._at_an_opset_inside(case)) and self._admits(moved):
                placed[moved.id] = moved
            if case.template in self._recipes and case.kind == "valid":
                recipes[case.template] = None
        for case in placed.values():
            if not isinstance(case, Varied):
                recipes.pop(case.template, None)
        rescued = (self._first_case([template], (None, None)) for template in recipes)
        return [*placed.values(), *filter(None, rescued)]

    def borrowed_variations(self) -> Iterator[Case]:
        """One version has the variations of all that are like it. It may lie outside the region."""
        op, main = self._op, stand_in_for(self._op)
        if main is op or stand_in_for(op, lambda it: bool(self._region.opsets_of(it))) is not op:
            return
        own = {it.name: it for it in generators_for(op)}
        for generator in (it for it in generators_for(main) if it.name in own):
            for case in listed_variations(main, generator):
                params = {**case.params, "opset": str(self._opsets[0])}
                if self._region.admits_types(op, self._opsets[0], case.types):
                    found = rebuild_varied(op, own[generator.name], case.variation, params)
                    if found and found.kind == "valid":
                        yield found

    def filled(self, cases: Sequence[Case], *, by_opset: bool, by_type: bool) -> list[Case]:
        """With a valid case for each opset and type that has none."""
        valid = [template for template in self._recipes if template.kind == "valid"]
        met = {cell for case in cases for cell in _cells_of(case)}
        typings = [
            (param, name)
            for param, names in self._op.type_params.items()
            for name in names
            if self._region.is_chosen(name)
        ]
        found = list(cases)
        cells: Iterable[Cell] = product(
            self._opsets if by_opset else [None], [*(typings if by_type else ()), None]
        )
        for cell in cells:
            if cell not in met and (case := self._first_case(valid, cell)):
                found.append(case)
                met.update(_cells_of(case))
        return found

    def _admits(self, case: Case) -> bool:
        return self._is_wanted(case) and self._region.admits(case)

    def _at_an_opset_inside(self, case: Case) -> Case | None:
        if case.form.opset in self._opsets:
            return case
        original = case.original if isinstance(case, Varied) else case
        opsets = _writable_in(original.template, original.params, self._opsets)
        if not opsets or not self._region.admits_types(self._op, opsets[0], case.types):
            return None
        opset = str(opsets[next(self._turns) % len(opsets)])
        moved = Case(original.template, original.generator, {**original.params, "opset": opset})
        if not isinstance(case, Varied):
            return moved
        varied = Varied(moved, case.variation, case.choice)
        try:
            if varied.adds_nodes:  # which have other versions there, or none
                varied.trial()
        except Inapplicable:
            return None
        return varied

    def _first_case(self, templates: Iterable[Template], cell: Cell) -> Case | None:
        opset, typing = cell
        opsets = self._opsets if opset is None else [opset]
        scope = self._region.scope
        if (
            typing
            and scope
            and not any(scope.admits_use(self._op.name, it, dict([typing])) for it in opsets)
        ):
            return None
        for template in templates:
            generator, space = self._recipes[template]
            for row in self._rows(template, space, opsets, typing):
                if self._admits(case := Case(template, generator, row)):
                    return case
        return None

    def _rows(
        self, template: Template, space: Space, opsets: list[int], typing: tuple[str, str] | None
    ) -> Iterator[Row]:
        """The plainest first. Of the form, a limit can demand only constant operands."""
        axes = dict(template.types)
        if typing:
            if typing[1] not in axes.get(typing[0], ()):
                return
            # Most backends run two parameters only in the same type.
            axes = {it: tuple(sorted(names, key=typing[1].__ne__)) for it, names in axes.items()}
            axes[typing[0]] = typing[1:]
        plain = {axis: values[0] for axis, values in space.axes.items()}
        tries = 0
        for names in product(*axes.values()):
            types = dict(zip(axes, names, strict=True))
            fitting = [it for it in opsets if self._region.admits_types(self._op, it, types)]
            for operands in space.axes["operands"] if fitting else ():
                row: Row = plain | types | {"operands": operands}
                for opset in _writable_in(template, row, fitting)[:1]:
                    if space.allows(row := row | {"opset": str(opset)}):
                        yield row
            if (tries := tries + bool(fitting)) == _TYPE_TRIES:
                return


def _writable_in(template: Template, row: Mapping[str, str], opsets: Sequence[int]) -> list[int]:
    return [it for it in allowed_opsets(template, dict(row)) if it in opsets and template.fits(it)]


def _cells_of(case: Case) -> Iterator[Cell]:
    """A variation that adds nodes fills none: a backend may refuse it for those."""
    if case.kind == "valid" and not (isinstance(case, Varied) and case.adds_nodes):
        yield from product((None, case.form.opset), (None, *case.types.items()))
