"""Reads why a compiler program that is built on LLVM has failed."""

from __future__ import annotations

import re
from typing import Sequence

from onnx_conformance.backends.adapter import Unsupported
from onnx_conformance.backends.adapters.common import declines
from onnx_conformance.ir.messages import diagnostic
from onnx_conformance.systems.endings import manner_of_end

# A line of LLVM's stack dump: #4 0x00007f70bd899a06 mlir::Type::getContext() const Types.cpp:0:0
_FRAME = re.compile(r"^ *#\d+ 0x\w+ (?:\(anonymous namespace\)::)?([\w:~]+)", re.MULTILINE)
_OF_THE_DUMP_ITSELF = ("llvm::sys::", "SignalHandler")
# Before an assertion's own words: PROGRAM: /path/file.cpp:12: SIGNATURE: Assertion
_ASSERTION_PLACE = re.compile(r"^\S+: (?:\S*/)?(\S+:\d+): .*?: (?=Assertion )", re.MULTILINE)


def compiler_failure(status: int, printed: str, refusals: Sequence[str]) -> Exception:
    """`printed` is its stderr, and `refusals` are its own words for a lack of support."""
    # An abort may follow the refusal, with other words.
    for line in printed.splitlines():
        if any(words in line for words in refusals):
            return Unsupported(line.strip())
    cause = _cause(printed)
    if declines(cause):
        return Unsupported(cause)
    ending = f"compiler {manner_of_end(status)}"
    return RuntimeError(f"{cause} ({ending})" if cause else f"{ending}, and printed no cause")


def _cause(printed: str) -> str:
    words, _, dump = printed.partition("Stack dump:")
    # LLVM prints the reason on the line before it says where.
    reason = words.partition("\nUNREACHABLE executed")[0]
    line = diagnostic(_ASSERTION_PLACE.sub(r"\1: ", reason))
    if line:
        return line
    lines = [it.strip() for it in reason.splitlines() if it.strip() and "backtrace" not in it]
    if lines:
        return lines[-1]
    frames = [it for it in _FRAME.findall(dump) if not it.startswith(_OF_THE_DUMP_ITSELF)]
    return f"a crash in {frames[0]}" if frames else ""
