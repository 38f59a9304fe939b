"""What matters in an operand's values: that one is negative, tied, infinite, beyond 2^53..."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import pairwise

import numpy as np

from onnx_conformance.experiments.specimen import Specimen
from onnx_conformance.experiments.traits.plain_data import SPREADS, plain_data
from onnx_conformance.experiments.traits.trait import (
    Input,
    Naming,
    Trait,
    all_inputs,
    rank_of,
    with_the_same_answer,
)
from onnx_conformance.ir.types import BY_DTYPE, Element
from onnx_conformance.ir.values import Array

_LARGE = 16


@dataclass(frozen=True)
class _Class:
    name: str
    holds: Callable[[Array], Array]  # of each element
    # Milder values to try, before plain ones. Each keeps its element's sign.
    milder: Sequence[float | int] = ()


def _size(tensor: Array) -> Array:
    return np.abs(tensor.astype(np.float64))


def _between(least: float, bound: float) -> Callable[[Array], Array]:
    return lambda tensor: (_size(tensor) >= least) & (_size(tensor) < bound)


def repeats_in(tensor: Array) -> Array:
    flat = tensor.ravel() if tensor.dtype.kind in "iuO" else tensor.astype(np.float64).ravel()
    repeats = np.ones(flat.size, bool)
    repeats[np.unique(flat, return_index=True)[1]] = False
    return repeats.reshape(tensor.shape)


def _of_floats(element: Element) -> list[_Class]:
    normal = float(element.finfo.smallest_normal) if element.bits >= 16 else 0.0
    return [
        _Class("NaN", lambda it: np.isnan(_size(it))),
        _Class("infinity", lambda it: np.isinf(_size(it))),
        _Class("a huge value", _between(2**24, np.inf), [100]),
        _Class("a large value", _between(_LARGE, 2**24)),
        _Class("a subnormal", lambda it: (_size(it) > 0) & (_size(it) < normal), [2**-12]),
        _Class("a tiny value", _between(max(normal, 1e-320), 2**-7)),
        _Class("-0", lambda it: (_size(it) == 0) & np.signbit(it.astype(np.float64))),
        _Class("a half-integer", lambda it: _size(it) % 1 == 0.5),
    ]


def _of_integers(element: Element) -> list[_Class]:
    least, greatest = element.limits
    steps = [it + 1 for it in (2**53, 2**31, 2**24) if it < greatest]
    bounds = [np.inf, *steps, _LARGE]

    def is_inner(tensor: Array) -> Array:
        exact = tensor.astype(object)
        return np.asarray((exact != greatest) & ((exact != least) | (least == 0)), bool)

    classes = [
        _Class(f"{element.name.upper()}_MAX", lambda it: it == greatest, steps[:1]),
        _Class(f"{element.name.upper()}_MIN", lambda it: (it == least) & (least < 0), steps[:1]),
    ]
    for at, (bound, step) in enumerate(pairwise(bounds)):
        name = (
            f"a value beyond 2^{int(step).bit_length() - 1}" if step in steps else "a large value"
        )
        within = _between(step - (step in steps), bound - 1)
        classes.append(_Class(name, lambda it, f=within: f(it) & is_inner(it), steps[at + 1 :][:1]))  # type: ignore[misc]
    return classes if element.bits >= 8 else classes[:2]


def _each_text(holds: Callable[[str], bool]) -> Callable[[Array], Array]:
    return np.vectorize(holds, otypes=[bool])


_OF_STRINGS = [
    _Class("an empty string", _each_text(lambda it: not it)),
    _Class("non-ASCII text", _each_text(lambda it: not it.isascii())),
]
_ZERO = _Class("zero", lambda it: _size(it) == 0)
_TIE = _Class("a tie", repeats_in)


@cache
def _classes(element: Element, steers: bool) -> list[_Class]:
    if element.family == "float":
        return [*_of_floats(element), _ZERO, _TIE]
    if element.is_integer:
        extremes = [it for it in _of_integers(element) if not (steers and "large" in it.name)]
        return [*extremes, _ZERO, _TIE]
    return [*_OF_STRINGS, _TIE] if element.family == "string" else []


@np.errstate(all="ignore")
def _present(reader: Input) -> list[_Class]:
    tensors = [it for it in reader.tensors if it.size]
    if not tensors:
        return []
    classes = _classes(BY_DTYPE[tensors[0].dtype], reader.steers)
    return [it for it in classes if any(np.count_nonzero(it.holds(own)) for own in tensors)]


def traits(specimen: Specimen) -> Iterator[Trait]:
    for reader in all_inputs(specimen):
        if any(it.size for it in reader.tensors):
            yield from _Values(specimen, reader).traits()


class _Values:
    def __init__(self, specimen: Specimen, reader: Input) -> None:
        self._specimen, self._reader = specimen, reader
        self._name = reader.name

    def traits(self) -> Iterator[Trait]:
        reader = self._reader
        is_plain = reader.steers or all(map(self._is_plain, reader.tensors))
        particular = reader.term("values", "particular", "certain values of {subject}")
        if not is_plain:
            yield Trait(particular, self._all_plain, naming=Naming.NEVER)
        for found in _present(reader):
            term = reader.term("values", found.name, "{value} in {subject}")
            yield Trait(
                term, partial(self._without, found), naming=Naming.only_if(self._may_name(found))
            )
        with np.errstate(all="ignore"):
            numbers = [it for it in reader.tensors if BY_DTYPE[it.dtype].family in ("float", "int")]
            is_negative = any((it.astype(np.float64) < 0).any() for it in numbers)
            is_fine = any(
                it.dtype == np.float64 and (np.abs(_narrowed(it) - it) > 0).any() for it in numbers
            )
        if is_negative:
            yield Trait(reader.term("values", "negative", "negative {subject}"), self._not_negative)
        if is_fine:
            wording = "{subject} too fine for float32"
            yield Trait(reader.term("values", "fine", wording), lambda: self._each([_narrowed]))
        if not is_plain:
            yield Trait(particular, self._all_plain, naming=Naming.IF_NOTHING_ELSE)

    def _may_name(self, found: _Class) -> bool:
        """A zero or a repeat is ordinary in most lists of axes, starts or pads."""
        if self._name not in self._specimen.operands:
            return False
        if not self._reader.steers or found not in (_ZERO, _TIE):
            return True
        return self._reader.formal.name in (
            ("shape", "sizes", "split", "K") if found is _ZERO else ("indices",)
        )

    def _plain(self, tensor: Array, spread: str = "positive") -> Array:
        return plain_data(self._name, tensor.shape, tensor.dtype, spread)

    def _is_plain(self, tensor: Array) -> bool:
        return any(np.array_equal(tensor, self._plain(tensor, it)) for it in SPREADS)

    def _each(self, changes: Sequence[Callable[[Array], Array]]) -> Iterator[Specimen]:
        for change in changes if self._name in self._specimen.operands else ():
            with np.errstate(all="ignore"):
                changed = self._specimen.with_tensors([self._name], change)
            yield changed

    def _all_plain(self) -> Iterator[Specimen]:
        return self._each([partial(self._plain, spread=it) for it in SPREADS])

    def _without(self, found: _Class) -> Iterator[Specimen]:
        if not self._may_name(found):
            return
        changes = [partial(self._replaced, found, it) for it in (None, *found.milder)]
        if found is _TIE:
            changes.insert(0, _nudged)  # type: ignore[arg-type]
        if found is _ZERO and self._reader.steers:
            changes.insert(0, self._sizes_written_out)  # type: ignore[arg-type]
        for changed in self._each(changes):
            value = changed.operands[self._name].value
            after = Input(self._reader.call, 0, self._reader.formal, self._name, value)
            if found.name not in [it.name for it in _present(after)]:
                yield changed

    def _sizes_written_out(self, tensor: Array) -> Array:
        """A zero in a shape may stand for a size, which the result shows."""
        sizes = getattr(next(iter(self._reader.call.made.values()), None), "shape", ())
        if tensor.shape != (len(sizes),):
            return tensor
        return np.where(tensor == 0, np.array(sizes, tensor.dtype), tensor)

    def _replaced(self, found: _Class, milder: float | None, tensor: Array) -> Array:
        if not tensor.size:
            return tensor
        others = (
            self._plain(tensor)
            if milder is None
            else np.full(tensor.shape, milder).astype(tensor.dtype)
        )
        if BY_DTYPE[tensor.dtype].family in ("float", "int"):
            others = np.where(tensor.astype(np.float64) < 0, _negated(others), others)
        return np.where(found.holds(tensor), others, tensor)

    def _not_negative(self) -> Iterator[Specimen]:
        """An axis or index that counts from the back is counted from the front."""
        if self._reader.steers:
            call = self._reader.call
            values = [*call.read.values(), *call.made.values()]
            lengths = {*map(rank_of, values), *getattr(values[0], "shape", ())}
            counted = self._each([partial(_from_the_front, it) for it in sorted(lengths)])
            if alike := next(with_the_same_answer(self._specimen, counted), None):
                return iter([alike])
        return self._each([_positive])


def _from_the_front(length: int, tensor: Array) -> Array:
    return np.where(tensor < 0, np.maximum(tensor + length, 0), tensor)


def _negated(tensor: Array) -> Array:
    wide = np.int64 if BY_DTYPE[tensor.dtype].is_integer else np.float64
    return np.asarray(-tensor.astype(wide)).astype(tensor.dtype)


def _positive(tensor: Array) -> Array:
    element, flipped = BY_DTYPE[tensor.dtype], _negated(tensor)
    if element.is_integer:
        flipped = np.where(
            tensor == element.limits[0], np.array(element.limits[1], tensor.dtype), flipped
        )
    return np.where(tensor.astype(np.float64) < 0, flipped, tensor)


def _narrowed(tensor: Array) -> Array:
    """What is too large or too small for float32 stays as it is."""
    narrow = tensor.astype(np.float32).astype(tensor.dtype)
    return np.where(np.isfinite(narrow) & (narrow != 0), narrow, tensor)


def _nudged(tensor: Array) -> Array:
    if BY_DTYPE[tensor.dtype].family != "float":
        return tensor
    steps = np.cumsum(repeats_in(tensor)).reshape(tensor.shape) * repeats_in(tensor)
    return np.asarray(tensor.astype(np.float64) + steps / 32).astype(tensor.dtype)
