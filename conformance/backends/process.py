"""The suite's end of the protocol: a backend process that is restarted when it fails."""

from __future__ import annotations

import io
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from onnx_conformance.backends import wire
from onnx_conformance.backends.catalog import Backend
from onnx_conformance.backends.channel import Channel, Died, TimedOut
from onnx_conformance.errors import RunError

START_SECONDS = 120
DEFAULT_TIMEOUT = 60.0
DEFAULT_MEMORY_MB = 4096
MESSAGE_KEPT = 2000
_REFUSALS = ("unsupported", "error", "not-run")
# Workers already fill the cores, so a backend's thread pools would only fight over them.
_DEFAULT_ENV = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
_FORCED_ENV = {"ORT_DISABLE_TELEMETRY": "1", "PYTHONUNBUFFERED": "1"}


@dataclass(frozen=True)
class Reply:
    status: str  # "ok", "crash", "timeout" or a refusal; "wrong" for a broken rewritten model
    outputs: Sequence[Any] = ()
    message: str = ""
    stage: str = ""
    stderr: str = ""
    inferred: Sequence[wire.Inferred] | None = None  # in place of `outputs`, from `infer`
    rewritten: str = ""  # as text, the model that a rewriter returned


class BackendProcess:
    def __init__(
        self, backend: Backend, timeout: float = DEFAULT_TIMEOUT, memory_mb: int = DEFAULT_MEMORY_MB
    ) -> None:
        self.backend = backend
        self.version = ""
        self.without_optimizer: dict[str, str] = {}  # the options that turn it off, if any do
        self.rewrites = False  # whether it answers with another model, and not with values
        self.cases_run = 0  # by the present process
        self._can_fork = False
        self._isolated = False
        self._timeout = timeout
        self._memory_mb = memory_mb
        self._channel: Channel | None = None

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> Channel:
        """Start the process unless it is running. Raises RunError if it does not come up."""
        if self._channel is not None:
            return self._channel
        env = {**_DEFAULT_ENV, **os.environ, **_FORCED_ENV}
        hello = {"request": "hello", "protocol": wire.PROTOCOL, "options": self.backend.options}
        try:
            self._channel = Channel(self.backend.command(), env, self._memory_mb << 20)
            greeting, _ = self._channel.exchange(wire.frame(hello), START_SECONDS)
        except (OSError, Died, TimedOut) as error:
            last_words = self._channel.chatter().splitlines()[-1:] if self._channel else []
            greeting = {"message": ": ".join([str(error), *last_words])}
        if greeting.get("status") != "ok":
            self.stop()
            cause = greeting.get("message")
            raise RunError(f"The backend {self.backend.name} did not start: {cause}")
        self.version = str(greeting.get("version", "unknown"))
        self.without_optimizer = dict(greeting.get("without_optimizer") or {})
        self.rewrites = bool(greeting.get("rewrites"))
        self._can_fork = bool(greeting.get("can_fork"))
        assert self._channel is not None
        return self._channel

    def isolate_next(self) -> None:
        """Have the next case run in a process that has run no other."""
        if self.cases_run:
            self.stop()
        self._isolated = True

    def stop(self) -> None:
        if self._channel is not None:
            self._channel.close()
            self._channel = None
        self.cases_run = 0

    def run(
        self,
        case_id: str,
        model: bytes,
        inputs: Sequence[tuple[str, str, Any]],
        outputs: Sequence[tuple[str, str]],
    ) -> Reply:
        """`inputs` are names, types and values; `outputs` are names and types."""
        chunks = [model]
        request = {
            "request": "run",
            "id": case_id,
            "model": len(model),
            "inputs": [
                {"name": name, "type": type_name, "value": wire.encode(value, chunks)}
                for name, type_name, value in inputs
            ],
            "outputs": [{"name": name, "type": type_name} for name, type_name in outputs],
        }
        return self._ask(request, chunks)

    def infer(
        self,
        case_id: str,
        model: bytes,
        inputs: Sequence[tuple[str, str, Any]],
        outputs: Sequence[tuple[str, str]],
    ) -> Reply:
        """Like `run`, but `inputs` hold declared shapes and the reply holds inferred types."""
        request = {
            "request": "infer",
            "id": case_id,
            "model": len(model),
            "inputs": [{"name": name, "type": kind, "shape": dims} for name, kind, dims in inputs],
            "outputs": [{"name": name, "type": kind} for name, kind in outputs],
        }
        return self._ask(request, [model])

    def _ask(self, request: dict[str, Any], chunks: Sequence[bytes]) -> Reply:
        channel = self.start()
        if self._isolated and self._can_fork:
            request["fork"] = True
        else:
            self.cases_run += 1
        self._isolated = False
        try:
            header, payload = channel.exchange(wire.frame(request, chunks), self._timeout)
            return _reply(request["request"], header, payload, channel.chatter())
        except (Died, TimedOut) as error:
            self.stop()
            status = "timeout" if isinstance(error, TimedOut) else "crash"
            return Reply(status, message=str(error), stderr=channel.chatter())


def _reply(kind: str, header: dict[str, Any], payload: bytes, stderr: str) -> Reply:
    status = header.get("status")
    if status in _REFUSALS:
        message = str(header.get("message", "")).strip()[:MESSAGE_KEPT]
        return Reply(status, (), message, str(header.get("stage", "")), stderr)
    if status != "ok":
        raise Died(f"broke the protocol: there is no status {status!r}")
    stream = io.BytesIO(payload)
    try:
        if kind == "infer":
            inferred = [wire.Inferred.from_json(it) for it in header["outputs"]]
            return Reply("ok", stderr=stderr, inferred=inferred)
        outputs = [wire.with_arrays(wire.decode(it, stream)) for it in header["outputs"]]
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise Died(f"broke the protocol: bad outputs: {error!r}") from None
    return Reply("ok", outputs, stderr=stderr)
