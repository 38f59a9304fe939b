"""What the examination of a model, and those of its subgraphs and functions, all use."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

from tqdm import tqdm

from onnx_conformance.backends.channel import PAST_A_LIMIT
from onnx_conformance.backends.questions import Reply
from onnx_conformance.debug.ledger import Ledger
from onnx_conformance.debug.limits import Limits
from onnx_conformance.debug.network import Network
from onnx_conformance.debug.values import Shelf
from onnx_conformance.ir.messages import words_of
from onnx_conformance.judging.examiner import Examiner
from onnx_conformance.judging.trials import Trial
from onnx_conformance.results.verdicts import FAILURES

_LAYOUT = "{desc} {percentage:3.0f}%|{bar}| {n_fmt}/{total_fmt} nodes [{elapsed}<{remaining}]"


@dataclass
class Workshop:
    examiner: Examiner
    limits: Limits
    shelf: Shelf
    ledger: Ledger = field(default_factory=Ledger)

    def ask(self, trial: Trial) -> Reply:
        """To pass one of our own limits is no fault of the backend's."""
        reply = self.examiner.reply_to(trial)
        if reply.status == "crash" and any(it in reply.message for it in PAST_A_LIMIT):
            return replace(reply, status="not-run")
        if reply.status == "ok" and len(reply.outputs) != len(trial.outputs):
            message = f"it gave {len(reply.outputs)} outputs, and not {len(trial.outputs)}"
            return replace(reply, status="error", message=message)
        return reply

    def progress(self, network: Network, step: str) -> tqdm[Any]:
        is_quiet = True if network.path else None  # None leaves it to whether stderr is a terminal
        total = len(network.nodes)
        return tqdm(desc=step, total=total, bar_format=_LAYOUT, leave=False, disable=is_quiet)


def has_failed(reply: Reply) -> bool:
    return reply.status in FAILURES


def fail_alike(first: Reply, second: Reply) -> bool:
    words = {words_of(it.message, "") for it in (first, second)}
    return has_failed(first) and first.status == second.status and len(words) == 1
