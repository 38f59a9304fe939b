"""How a process ended, from `subprocess`'s return code. For Python 3.7 and later."""

from __future__ import annotations

import signal

# Windows has no signals. A process that crashes exits with the code of its exception.
_LEAST_EXCEPTION = 0x80000000
_FAILED_CHECK = "an abort or a failed security check"
_EXCEPTIONS = {
    0x80000002: "a misaligned access",
    0x80000003: "a breakpoint",
    0xC0000005: "an access violation",
    0xC0000006: "a page that could not be read",
    0xC0000017: "a lack of memory",
    0xC000001D: "an illegal instruction",
    0xC000008E: "a float division by zero",
    0xC0000090: "an invalid float operation",
    0xC0000094: "an integer division by zero",
    0xC0000095: "an integer overflow",
    0xC00000FD: "a stack overflow",
    0xC0000135: "a missing DLL",
    0xC0000139: "a DLL that lacks a function",
    0xC000013A: "Ctrl-C",
    0xC0000142: "a DLL that did not start",
    0xC0000374: "heap corruption",
    0xC0000409: _FAILED_CHECK,
    0xC0000417: "an invalid argument to the C runtime",
    0xC0000602: _FAILED_CHECK,
    0xE06D7363: "an uncaught C++ exception",
}


def was_killed(status: int) -> bool:
    """As opposed to having exited."""
    return status < 0 or status in _EXCEPTIONS


def manner_of_end(status: int) -> str:
    if status in _EXCEPTIONS:
        return f"killed by {_EXCEPTIONS[status]} (0x{status:08X})"
    if status >= _LEAST_EXCEPTION:
        return f"exited with status 0x{status:08X}"
    if status >= 0:
        return f"exited with status {status}"
    name = next((it.name for it in signal.Signals if it == -status), f"signal {-status}")
    return f"killed by {name}"
