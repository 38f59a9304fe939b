"""What experiments have shown of a run's failures: `causes.json`."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from onnx_conformance.errors import UsageError
from onnx_conformance.ir.files import write
from onnx_conformance.results.result import check_field_types
from onnx_conformance.systems.paths import move

FORMAT = 1
CAUSES_FILE = "causes.json"
LARGEST_FILE = 256 * 2**20
# The kinds of term that say how a model is run, and not what is in it.
OPTIMIZER, RUNNING = "optimizer", "running"
# The value of a term for an attribute or input that is there, whatever it holds.
GIVEN = "given"


class Term(NamedTuple):
    """One trait of a model, whose change cures the failure."""

    op: str  # empty for a trait of the whole model
    kind: str  # such as "attribute", "type", "values" or "shape"
    subject: str  # the specification's name for the attribute, input or output
    value: str
    wording: str = "{subject} = {value}"

    @property
    def words(self) -> str:
        return self.wording.replace("{subject}", self.subject).replace("{value}", self.value)

    @property
    def key(self) -> tuple[str, str, str]:
        """Without the kind, as an attribute of one version is an input of the next."""
        return self.op, self.subject, self.value

    @property
    def is_weak(self) -> bool:
        """Whether the data of many a fault needs it, if that is to show at all."""
        if self.kind == "values":
            return self.value in ("negative", "zero", "particular") and "ax" not in self.subject
        return self.kind == "shape" and not self.is_telling

    @property
    def is_telling(self) -> bool:
        """Whether it is named even where its change also takes away a tie, a zero or an axis."""
        return self.value in ("long", "empty", "NaN", "infinity")

    @property
    def is_sought_by_rewrites(self) -> bool:
        """Most rewrites of a chain need constants, and some a value that two nodes read."""
        return self.value in ("constant", "shared")

    @property
    def is_far_from_1(self) -> bool:
        """Whether it is of values beyond the range of a narrower float."""
        return self.value in ("a huge value", "a tiny value", "a subnormal")

    @property
    def needs_digits(self) -> bool:
        """Whether it is of values that a narrower type would not hold."""
        is_wide = self.value.startswith("a value beyond") or self.value.endswith(("_MAX", "_MIN"))
        return self.kind == "values" and (is_wide or self.value == "fine")


@dataclass
class Cause:
    operators: tuple[str, ...]  # of the shrunk model
    subject: str  # the same in words, as in "Add -> Relu"
    terms: tuple[Term, ...]
    verdict: str
    symptom: str  # what a wrong answer gets wrong, or a message without its particulars
    detail: str = ""
    opsets: str = ""  # in words, if it works at others
    family: str = ""  # the same for operators that are much alike
    disputed: str = ""  # says which part of onnx the backend follows against the text
    model: str = ""  # as onnx.printer writes it
    evidence: dict[str, Any] = field(default_factory=dict)
    # Other values that its cases have in a term's place, as further types.
    also: tuple[Term, ...] = ()
    untested: tuple[Term, ...] = ()  # unusual traits of the model that no valid change removes
    cases: list[str] = field(default_factory=list)  # the first is the one that was shrunk
    ignored: str = ""  # an attribute or input without which the answer would be right
    loses_digits: bool = False  # whether the answer would be right in a narrower type
    # Of all the traits that cured it, before a second look cleared some. Baselines may hold these.
    former_ids: tuple[str, ...] = ()

    @property
    def id(self) -> str:
        """It depends on no count, rank, opset or wording, and so lasts across runs."""
        keys = sorted(it.key for it in self.terms)
        # With nothing else to tell two causes apart, the symptom must.
        return lasting_id(self.operators, keys, self.manner if self.is_bare else "")

    @property
    def is_bare(self) -> bool:
        """Whether it needs nothing of the node but its types."""
        return all(it.kind in ("type", OPTIMIZER) for it in self.terms)

    @property
    def manner(self) -> str:
        return "answer" if self.verdict in ("wrong", "imprecise") else self.verdict

    @property
    def needs_optimizer(self) -> bool:
        return any(it.kind == OPTIMIZER for it in self.terms)

    @property
    def is_a_rewrite(self) -> bool:
        """Of a chain of nodes."""
        return self.needs_optimizer and self.subject not in self.operators


def lasting_id(*parts: object) -> str:
    return hashlib.blake2b(json.dumps(parts).encode(), digest_size=4).hexdigest()


@dataclass
class Diagnoses:
    causes: list[Cause] = field(default_factory=list)
    seconds: float = 0.0
    unreached: int = 0  # failing cases for which the time ran out

    @classmethod
    def joined(cls, parts: Sequence[Diagnoses]) -> Diagnoses:
        """A cause that was found again keeps its first model, and gains the cases."""
        causes: dict[tuple[str, ...], Cause] = {}
        found = (it for part in parts for it in part.causes)
        for cause in sorted(found, key=lambda it: not it.model):
            key = cause.id, cause.verdict, cause.symptom, cause.opsets, cause.disputed
            if first := causes.get(key):
                also = tuple(dict.fromkeys(first.also + cause.also))
                ids = tuple(dict.fromkeys(first.former_ids + cause.former_ids))
                cause = replace(first, also=also, former_ids=ids, cases=first.cases + cause.cases)
            causes[key] = cause
        seconds = max((it.seconds for it in parts), default=0.0)
        return cls(list(causes.values()), seconds, sum(it.unreached for it in parts))

    def write(self, folder: Path) -> None:
        stored = json.dumps({"format": FORMAT, **vars(self)}, default=vars)
        write(folder / CAUSES_FILE, stored + "\n")

    @classmethod
    def read(cls, folder: Path) -> Diagnoses | None:
        """None for a run that was not diagnosed. Raises UsageError for a damaged file."""
        path = folder / CAUSES_FILE
        if not path.is_file():
            return None
        try:
            if path.stat().st_size > LARGEST_FILE:
                raise ValueError(f"it is larger than the limit of {LARGEST_FILE >> 20} MB")
            stored = json.loads(path.read_bytes())
            if stored["format"] > FORMAT:
                raise ValueError(
                    f"its format is version {stored['format']}. Upgrade onnx-conformance"
                )
            found = cls(
                list(map(cause_from_json, stored["causes"])), stored["seconds"], stored["unreached"]
            )
            check_field_types(found)
        except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
            raise UsageError(
                f"Cannot read {path}: {error}. The run can be reported without this file."
            ) from None
        return found


def move_causes(source: Path, target: Path) -> None:
    """They go with their run's results, and those of another run must not stay."""
    (target / CAUSES_FILE).unlink(missing_ok=True)
    if (source / CAUSES_FILE).exists():
        move(source / CAUSES_FILE, target / CAUSES_FILE)


def cause_from_json(stored: dict[str, Any]) -> Cause:
    cause = Cause(**{name: stored[name] for name in stored.keys() & Cause.__annotations__})
    cause.operators, cause.former_ids = tuple(cause.operators), tuple(cause.former_ids)
    lists = [tuple(map(Term._make, it)) for it in (cause.terms, cause.also, cause.untested)]
    cause.terms, cause.also, cause.untested = lists
    check_field_types(cause)
    texts = [*cause.operators, *cause.former_ids, *cause.cases]
    texts += [it for own in lists for term in own for it in term]
    if not all(isinstance(it, str) for it in texts):
        raise ValueError("a cause holds something other than text")
    return cause
