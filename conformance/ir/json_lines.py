"""One line of JSON, as `json` reads and writes it, but through orjson where that can do the same.

A backend's environment may lack orjson, and orjson refuses a lone surrogate, as in a file's name.
"""

from __future__ import annotations

import json
from typing import Any

try:
    import orjson
except ImportError:
    orjson = None  # type: ignore[assignment]


def dumps(value: Any) -> bytes:
    """Compact, and in ASCII, so that no reader's locale or idea of a line break matters."""
    try:
        if orjson is not None:
            line = orjson.dumps(value)
            if line.isascii():
                return line
    except TypeError:
        pass
    return json.dumps(value, separators=(",", ":")).encode()


def loads(line: str | bytes | bytearray) -> Any:
    try:
        if orjson is not None:
            return orjson.loads(line)
    except ValueError:
        pass
    return json.loads(line)
