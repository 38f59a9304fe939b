"""Where in the source something is registered, for the `where` command."""

from __future__ import annotations

import inspect


def declaring_line() -> str:
    """FILE:LINE of the module-level statement that is being run, through any helpers."""
    frame = inspect.currentframe()
    while frame is not None and frame.f_code.co_name != "<module>":
        frame = frame.f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno}" if frame else ""
