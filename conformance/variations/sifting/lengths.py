"""The rules for `sizes`, `resizes` and `threads`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import cycle, islice

from onnx_conformance.generators.planning.case import Case
from onnx_conformance.ir.schemas import PATTERN_DOMAIN
from onnx_conformance.judging.trials import Trial
from onnx_conformance.reference.engine.ruling import ruling_on
from onnx_conformance.variations.draft import original_of
from onnx_conformance.variations.filling import FILLINGS
from onnx_conformance.variations.sifting import measures
from onnx_conformance.variations.sifting.dimensions import dimensions_of
from onnx_conformance.variations.sifting.sieve import (
    MOST_ELEMENTS,
    MOST_SECONDS,
    Sieve,
    Test,
    shows_faults,
)
from onnx_conformance.variations.sizes import axes_in, spell_dimensions
from onnx_conformance.variations.threads import COUNTED
from onnx_conformance.variations.varied import Varied

# Of vector registers, and of the blocks into which kernels cut their work.
WIDTHS = (16, 64, 8, 32, 128, 256)
LARGE = (1031, 521, 2053)
# onnxruntime splits even its cheapest kernels across threads at this many elements.
THREADED_ELEMENTS = 300_000
_THREADED_SECONDS = 0.06
# A bound is tight within this many steps of the type, or within a few times the original's.
_TIGHT_STEPS = 1000
_TIGHT_GROWTH = 4
_ROUNDED_ONCE = 0.5


def around(*widths: int) -> list[int]:
    return [width + step for width in widths for step in (-1, 0, 1)]


def tightest(
    sieve: Sieve, original: Case, variation: str, seconds: float, **choice: object
) -> tuple[Varied, Trial] | None:
    """With the first filling that keeps the bound tight."""
    usual = measures.looseness(ruling_on(original_of(original).graph).answers or ())
    is_coarse = not {"float16", "bfloat16"}.isdisjoint(original.types.values())
    limit = max(8 if is_coarse else _TIGHT_STEPS, usual * (1.5 if is_coarse else _TIGHT_GROWTH))
    for filled in [choice["filled"]] if "filled" in choice else FILLINGS:
        params = {name: str(it) for name, it in (choice | {"filled": filled}).items()}
        case = Varied(original, variation, params)
        trial = sieve.tried(case, seconds)
        if trial is None or not shows_faults(case, trial):
            continue
        # A sum of whole numbers has no bound, and needs one once a fusion has scaled its terms.
        must_be_exact = sieve.op.domain == PATTERN_DOMAIN and filled in ("whole", "sparse")
        looseness = max(measures.looseness(run.expected or ()) for run in trial.runs)
        if looseness <= (_ROUNDED_ONCE if must_be_exact else limit):
            return case, trial
    return None


def offer_size(
    sieve: Sieve, original: Case, dimension: str, usual: int, length: int, test: Test = shows_faults
) -> Trial | None:
    """Where an attribute must divide the length, the next multiple of the usual one stands in."""
    for extent in dict.fromkeys([length, -(-length // usual) * usual]):
        found = extent != usual and tightest(
            sieve, original, "sizes", MOST_SECONDS, dimension=dimension, extent=extent
        )
        if found:
            case, trial = found
            # A window longer than its image gives nothing, which says nothing of that length.
            has_results = not length or all(
                it.size for it in measures.tensors_in(trial.all_expected)
            )
            is_kept = has_results and measures.largest_tensor(trial) <= MOST_ELEMENTS
            return trial if is_kept and test(case, trial) and sieve.keep(case, trial) else None
    return None


def _each_dimension(case: Case) -> Iterator[tuple[str, int]]:
    return ((spell_dimensions([axes]), usual) for axes, usual in dimensions_of(case))


def _with_dimensions(sieve: Sieve) -> Iterator[Case]:
    return filter(dimensions_of, sieve.originals)


def choose_sizes(sieve: Sieve, *, is_deep: bool) -> None:
    """The plainest recipe's dimensions each take many lengths, and the others' a few, in turn."""
    originals = list(islice(_with_dimensions(sieve), 8 if is_deep else 3))
    widths, large = cycle(WIDTHS), cycle(LARGE)
    in_turn = cycle([17, 64, 257, 1, 33, 16, 1031, 0, 128, 9, 521, 32, 65])
    for rank, original in enumerate(originals):
        for position, (dimension, usual) in enumerate(_each_dimension(original)):
            lengths: Sequence[int] = list(islice(in_turn, 2 if rank < 3 else 1))
            if rank == 0 and is_deep:
                lengths = [0, 1, *around(*islice(widths, 1 if position else 4)), next(large)]
            for length in lengths:
                offer_size(sieve, original, dimension, usual, length)
        _all_at_once(sieve, original, [(33, 17, 9, 5), (32, 16, 8, 4)][rank % 2])


def choose_items(sieve: Sieve) -> None:
    for length in (1, *around(16), 64, 259):
        for axis in ("last", "sequence"):
            sieve.on_plainest("items", resized_axis=axis, extent=length)


def _all_at_once(sieve: Sieve, original: Case, lengths: Sequence[int]) -> None:
    """Kernels have a path for when each of several dimensions fills a block."""
    dimensions = [axes for axes, _ in dimensions_of(original)][:4]
    is_apart = len({it for axes in dimensions for it in axes}) == sum(map(len, dimensions))
    if len(dimensions) > 1 and is_apart:
        for length in (it for it in lengths if it ** len(dimensions) <= MOST_ELEMENTS):
            if offer_size(sieve, original, spell_dimensions(dimensions), length - 1, length):
                return


def choose_resizes(sieve: Sieve, count: int) -> None:
    """Each dimension of the plainest recipe, and one of each other, until there are enough."""
    for rank, plain in enumerate(islice(_with_dimensions(sieve), 6)):
        original = sieve.changed(plain, dims="symbolic")
        dimensions = list(_each_dimension(plain))
        for dimension, _ in dimensions if rank == 0 else [dimensions[rank % len(dimensions)]]:
            found = (
                original
                and count
                and tightest(sieve, original, "resizes", MOST_SECONDS, dimension=dimension)
            )
            if found and measures.largest_tensor(found[1]) <= MOST_ELEMENTS:
                count -= sieve.keep(*found)


def choose_threads(sieve: Sieve) -> None:
    """Kernels split the first axis of an operand, or the last. Each mode may have a kernel."""
    modes: set[tuple[str, bytes]] = set()
    for rank, original in enumerate(_with_dimensions(sieve)):
        nodes = original_of(original).graph.nodes
        own = {(it.name, it.s) for node in nodes for it in node.attribute if it.s}
        if rank and (own <= modes or len(modes) > 6):
            continue
        modes |= own
        dimensions = list(_each_dimension(original))
        leading = [it for it in dimensions if any(axis == 0 for _, axis in axes_in(it[0]))]
        for dimension, usual in dict.fromkeys([*leading[:2], *dimensions[: not rank]]):
            _offer_threads(sieve, original, usual, dimension=dimension)
    if not any(it.variation == "threads" for it in sieve.kept.values()):
        for case in [it for it in sieve.kept.values() if it.variation == "counts"][:1]:
            counted = case.choice["counted"]
            _offer_threads(sieve, case.original, 1, dimension=counted, filled=COUNTED)


def _offer_threads(sieve: Sieve, original: Case, usual: int, **choice: str) -> None:
    """The length grows by steps, so that the reference is never asked for far too much."""
    best, length = None, 32 * usual
    while found := tightest(sieve, original, "threads", _THREADED_SECONDS, extent=length, **choice):
        elements = measures.largest_tensor(found[1])
        if elements > 1.5 * THREADED_ELEMENTS:
            break
        best, growth = found, min(6, THREADED_ELEMENTS / max(elements, 1))
        if growth < 1.2 or length * growth >= 10**6:
            break
        # An odd multiple, which no count of threads divides evenly.
        length = (int(length * growth / usual) | 1) * usual
    if best:
        sieve.keep(*best)
