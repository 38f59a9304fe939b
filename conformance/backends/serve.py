"""The backend's end of the protocol, for adapters written in Python."""

from __future__ import annotations

import gc
import importlib
import io
import os
from fnmatch import fnmatchcase
from itertools import islice
from typing import IO, Any, Callable, Dict, Iterator, Tuple

from onnx_conformance.backends import wire
from onnx_conformance.backends.adapter import Adapter, NotRun, Request, Unsupported
from onnx_conformance.backends.adapters.common import load_named
from onnx_conformance.backends.supervisor import fork_servers
from onnx_conformance.ir.json_lines import loads

_Message = Tuple[Dict[str, Any], io.BytesIO]


def load_adapter(path: str) -> type[Adapter]:
    module, _, name = path.partition(":")
    return _as_adapter(getattr(importlib.import_module(module), name), path)


def _as_adapter(found: Any, path: str) -> type[Adapter]:
    if not (isinstance(found, type) and issubclass(found, Adapter)):
        raise TypeError(f"{path} is not a subclass of onnx_conformance.backends.adapter.Adapter")
    return found


def serve(adapter_path: str) -> None:
    requests, reply = _take_standard_streams()
    messages = _messages(requests)
    hello, _ = next(messages)
    adapter, greeting = _start(adapter_path, hello["options"])
    reply(wire.frame(greeting))
    if adapter is None:
        return
    gc.freeze()  # the backend's modules live on, and scanning them again and again is dear
    if adapter.can_fork:
        fork_servers(requests, reply)
    for header, request in _requests(messages):
        child = os.fork() if header.get("fork") else 0
        if child:
            if os.waitpid(child, 0)[1]:
                os._exit(1)  # the suite waits for a reply, so the child's death must show
            continue
        reply(_answer(adapter, header["request"], request))
        if header.get("fork"):
            os._exit(0)


def _take_standard_streams() -> tuple[IO[bytes], Callable[[bytes], None]]:
    """Keep the pipes for the protocol. What the backend prints goes to stderr."""
    requests, replies, chatter = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb"), os.dup(2)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)

    def reply(message: bytes) -> None:
        os.write(chatter, wire.END_OF_CHATTER)
        replies.write(message)
        replies.flush()

    return requests, reply


def _messages(stream: IO[bytes]) -> Iterator[_Message]:
    for line in stream:
        if line.startswith(wire.MARKER):
            header = loads(line[len(wire.MARKER) :])
            yield header, io.BytesIO(stream.read(header["bytes"]))


def _requests(messages: Iterator[_Message]) -> Iterator[tuple[dict[str, Any], Request]]:
    """Those that were queued together are decoded together, while the caches are warm."""
    for first in messages:
        queued = [first, *islice(messages, first[0].get("followed_by", 0))]
        yield from [(header, _request(header, payload)) for header, payload in queued]


def _start(path: str, options: dict[str, str]) -> tuple[Adapter | None, dict[str, Any]]:
    install = ""
    try:
        is_ours = path.startswith("onnx_conformance.")
        adapter_class = load_adapter(path) if is_ours else _as_adapter(load_named(path), path)
        install = adapter_class.install
        if not is_ours:
            _check_options(options, adapter_class)
        adapter = adapter_class(options)
        return adapter, {
            "status": "ok",
            "protocol": wire.PROTOCOL,
            "version": adapter.version(),
            "without_optimizer": adapter.without_optimizer,
            "can_fork": adapter.can_fork,
            "rewrites": adapter.rewrites,
        }
    except ImportError as error:
        hint = f". Install it with: {install}" if install else ""
        return None, {"status": "error", "message": str(error).rstrip(".") + hint}
    except Exception as error:
        return None, {"status": "error", "message": _message(error)}


def _check_options(options: dict[str, str], adapter_class: type[Adapter]) -> None:
    """The suite cannot, for a class that loads only beside the backend."""
    known = [*adapter_class.options, *adapter_class.without_optimizer]
    for key in options:
        if not any(fnmatchcase(key, name) for name in known):
            raise ValueError(f"no option {key!r}. It has: {', '.join(known) or 'none'}")


def _request(header: dict[str, Any], payload: io.BytesIO) -> Request:
    model = payload.read(header["model"])
    inputs, input_types, input_shapes = {}, {}, {}
    for described in header["inputs"]:
        name = described["name"]
        inputs[name] = wire.decode(described.get("value"), payload)
        input_types[name] = described["type"]
        if "shape" in described:
            input_shapes[name] = described["shape"]
    output_types = {it["name"]: it["type"] for it in header["outputs"]}
    return Request(header["id"], model, inputs, input_types, output_types, input_shapes)


def _answer(adapter: Adapter, kind: str, request: Request) -> bytes:
    chunks: list[bytes] = []
    try:
        if kind == "infer":
            outputs = [inferred.to_json() for inferred in adapter.infer(request)]
        else:
            outputs = [wire.encode(value, chunks) for value in adapter.run(request)]
    except Exception as error:
        if isinstance(error, NotRun):
            status = "not-run"
        elif isinstance(error, Unsupported) or adapter.is_unsupported(error):
            status = "unsupported"
        else:
            status = "error"
        stage = vars(error).get("conformance_stage", "")
        return wire.frame({"status": status, "stage": stage, "message": _message(error)})
    return wire.frame({"status": "ok", "outputs": outputs}, chunks)


def _message(error: Exception) -> str:
    if isinstance(error, (NotRun, Unsupported)):
        return str(error)
    return f"{type(error).__name__}: {error}"
