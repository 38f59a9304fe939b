"""The backend's end of the protocol, for adapters written in Python."""

from __future__ import annotations

import gc
import importlib
import io
import os
import sys
import traceback
from fnmatch import fnmatchcase
from itertools import islice
from types import TracebackType
from typing import IO, Any, Callable, Dict, Iterator, List, Tuple

from onnx_conformance.backends import wire
from onnx_conformance.backends.adapter import Adapter, NotRun, Request, Unsupported
from onnx_conformance.backends.adapters.common import load_named
from onnx_conformance.backends.reruns import run_in_turn, run_until_different
from onnx_conformance.backends.supervisor import fork_servers
from onnx_conformance.ir.json_lines import loads
from onnx_conformance.systems.forking import IS_FORK_SAFE

_Message = Tuple[Dict[str, Any], io.BytesIO]
_Runs = List[Dict[str, Any]]  # the inputs of each


def load_adapter(path: str) -> type[Adapter]:
    module, _, name = path.partition(":")
    return _as_adapter(getattr(importlib.import_module(module), name), path)


def _as_adapter(found: Any, path: str) -> type[Adapter]:
    if not (isinstance(found, type) and issubclass(found, Adapter)):
        raise TypeError(f"{path} is not a subclass of onnx_conformance.backends.adapter.Adapter")
    return found


def serve(adapter_path: str) -> None:
    requests, reply = _take_standard_streams()
    messages = messages_in(requests)
    hello, _ = next(messages)
    adapter, greeting = start(adapter_path, hello["options"])
    reply(wire.frame(greeting))
    if adapter is None:
        return
    gc.freeze()  # the backend's modules live on, and scanning them again and again is dear
    if greeting["can_fork"]:
        fork_servers(requests, reply)
    tracebacks = hello.get("tracebacks", True)
    for header, request, further_runs in _requests(messages):
        child = os.fork() if header.get("fork") else 0
        if child:
            if os.waitpid(child, 0)[1]:
                os._exit(1)  # the suite waits for a reply, so the child's death must show
            continue
        reply(answer(adapter, header, request, further_runs, tracebacks=tracebacks))
        if header.get("fork"):
            os._exit(0)


def _take_standard_streams() -> tuple[IO[bytes], Callable[[bytes], None]]:
    """Keep the pipes for the protocol. What the backend prints goes to stderr."""
    requests, replies, chatter = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb"), os.dup(2)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]

    def reply(message: bytes) -> None:
        os.write(chatter, wire.END_OF_CHATTER)
        replies.write(message)
        replies.flush()

    return requests, reply


def messages_in(stream: IO[bytes]) -> Iterator[_Message]:
    for line in stream:
        if line.startswith(wire.MARKER):
            header = loads(line[len(wire.MARKER) :])
            yield header, io.BytesIO(stream.read(header["bytes"]))


def _requests(messages: Iterator[_Message]) -> Iterator[tuple[dict[str, Any], Request, _Runs]]:
    """Those that were queued together are decoded together, while the caches are warm."""
    for first in messages:
        queued = [first, *islice(messages, first[0].get("followed_by", 0))]
        yield from [(header, *request_in(header, payload)) for header, payload in queued]


def start(path: str, options: dict[str, str]) -> tuple[Adapter | None, dict[str, Any]]:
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
            "with_threads": adapter.with_threads,
            "features": _features(adapter),
            "can_fork": adapter.can_fork and IS_FORK_SAFE,
            "rewrites": adapter.rewrites,
        }
    except ImportError as error:
        hint = f". Install it with: {install}" if install else ""
        return None, {"status": "error", "message": str(error).rstrip(".") + hint}
    except Exception as error:
        return None, {"status": "error", "message": _message(error)}


def _features(adapter: Adapter) -> list[str]:
    offered = {
        # A method named `load` beside a `run` may be anything, and that `run` must not be skipped.
        wire.RUNS: type(adapter).run is Adapter.run,
        wire.FILES: adapter.reads_files,
        wire.OVERRIDES: adapter.overrides_initializers,
    }
    return [name for name, is_offered in offered.items() if is_offered]


def _check_options(options: dict[str, str], adapter_class: type[Adapter]) -> None:
    """The suite cannot, for a class that loads only beside the backend."""
    known = [*adapter_class.options, *adapter_class.without_optimizer, *adapter_class.with_threads]
    for key in options:
        if not any(fnmatchcase(key, name) for name in known):
            raise ValueError(f"no option {key!r}. It has: {', '.join(known) or 'none'}")


def request_in(header: dict[str, Any], payload: io.BytesIO) -> tuple[Request, _Runs]:
    def values(described: list[dict[str, Any]]) -> dict[str, Any]:
        return {it["name"]: wire.decode(it.get("value"), payload) for it in described}

    request = Request(
        id=header["id"],
        model=payload.read(header["model"]),
        inputs=values(header["inputs"]),
        input_types={it["name"]: it["type"] for it in header["inputs"]},
        output_types={it["name"]: it["type"] for it in header["outputs"]},
        input_shapes={it["name"]: it["shape"] for it in header["inputs"] if "shape" in it},
        files={it["name"]: payload.read(it["bytes"]) for it in header.get("files", ())},
    )
    return request, [values(inputs) for inputs in header.get("further_runs", ())]


def answer(
    adapter: Adapter,
    header: dict[str, Any],
    request: Request,
    further_runs: _Runs,
    show: Callable[[Exception], None] = lambda error: None,
    *,
    tracebacks: bool = True,
) -> bytes:
    """`show` is given each exception that comes from the backend."""
    chunks: list[bytes] = []
    reply: dict[str, Any] = {"status": "ok"}
    try:
        if header["request"] == "infer":
            reply["outputs"] = [inferred.to_json() for inferred in adapter.infer(request)]
        elif further_runs or ("repeats" in header and wire.RUNS in _features(adapter)):
            loaded = adapter.load(request)
            if further_runs:
                runs, changed = run_in_turn(loaded, [request.inputs, *further_runs])
            else:
                runs, changed = run_until_different(loaded, request.inputs, header["repeats"]), ""
            first, *others = [[wire.encode(value, chunks) for value in it] for it in runs]
            reply.update(outputs=first, further_outputs=others, changed=changed)
        else:
            reply["outputs"] = [wire.encode(value, chunks) for value in adapter.run(request)]
    except Exception as error:
        if isinstance(error, NotRun):
            status = "not-run"
        elif isinstance(error, Unsupported) or adapter.is_unsupported(error):
            status = "unsupported"
        else:
            status = "error"
        stage = vars(error).get("conformance_stage", "")
        refusal = {"status": status, "stage": stage, "message": _message(error)}
        if status == "error" and tracebacks:
            refusal["traceback"] = _traceback(error)
        if status != "not-run":
            show(error)
        return wire.frame(refusal)
    return wire.frame(reply, chunks)


def _traceback(error: Exception) -> str:
    """From the adapter's call of the backend. The frames above that are the same for every case."""
    start = error.__traceback__
    while start and start.tb_next and _is_ours(start.tb_next):
        start = start.tb_next
    return "".join(traceback.format_exception(type(error), error, start))


def _is_ours(entry: TracebackType) -> bool:
    module = entry.tb_frame.f_globals.get("__name__", "")
    return bool(module == "contextlib" or module.startswith("onnx_conformance."))


def _message(error: Exception) -> str:
    is_ours = isinstance(error, (NotRun, Unsupported))
    message = str(error) if is_ours else f"{type(error).__name__}: {error}"
    number = vars(error).get("conformance_run", 1)
    return message if number == 1 else f"in run {number}: {message}"
