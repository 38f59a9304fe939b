"""A pool of worker processes that is the same on every system."""

from __future__ import annotations

import multiprocessing
import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor

_MOST_ON_WINDOWS = 61  # ProcessPoolExecutor refuses more


def worker_pool(workers: int, prepare: Callable[[], None]) -> ProcessPoolExecutor:
    """Each worker is a new interpreter, calls `prepare` first, and ends if we are killed."""
    count = min(workers, _MOST_ON_WINDOWS) if sys.platform == "win32" else workers
    return ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _start, (prepare,))


def _start(prepare: Callable[[], None]) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    prepare()


def _end_with_parent() -> None:
    """Left to itself, a worker would wait for work for ever, and keep its backend."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
