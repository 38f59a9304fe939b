"""Spares a backend that can fork its start-up after each crash, which costs hundreds of cases.

The first process only starts the backend. A forked child answers, and another replaces it.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import IO

from onnx_conformance.backends import wire


def fork_servers(requests: IO[bytes], reply: Callable[[bytes], None]) -> None:
    """Returns in each child. The parent leaves when the requests end."""
    while True:
        child = os.fork()
        if not child:
            return
        status = os.waitpid(child, 0)[1]
        code = -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
        token = os.urandom(8).hex()
        reply(wire.frame({"status": wire.CHILD_ENDED, "code": code, "token": token}))
        # What is left of the child's queue is skipped, up to the suite's echo of the token.
        if f"{token}\n".encode() not in requests:
            raise SystemExit
