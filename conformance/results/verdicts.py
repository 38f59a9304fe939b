"""What each verdict counts for."""

from __future__ import annotations

from collections.abc import Iterable

from onnx_conformance.results.result import SUITE_FAULT

# In the order of findings: silent wrong answers first.
FAILURES = ("wrong", "crash", "timeout", "error", "imprecise", "unsupported")
FATAL = ("crash", "timeout")
ANSWERS = ("pass", "imprecise", "wrong")
# Never the backend's fault.
UNSCORED = ("not-run", SUITE_FAULT)

_HARM = {"pass": 0, "imprecise": 1, "unsupported": 2, "error": 3}


def standing(kind: str, verdict: str) -> str | None:
    """The verdict that a gate sees. Only a crash or a hang fails a case that is not valid."""
    if verdict in UNSCORED:
        return None
    return verdict if kind == "valid" or verdict in FATAL else "pass"


def standings(kind: str, verdicts: Iterable[str]) -> tuple[str, ...]:
    """Of an unstable case, in a fixed order."""
    seen = {standing(kind, verdict) for verdict in verdicts}
    return tuple(it for it in ("pass", *FAILURES) if it in seen)


def is_regression(before: str, now: str) -> bool:
    """Any move to a wrong answer, a crash or a hang is one, as is a move to a worse refusal."""
    if before == now or (before in FATAL and now in FATAL):
        return False
    return now not in _HARM or _HARM[now] > _HARM.get(before, len(_HARM))
