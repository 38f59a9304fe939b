"""The suite's end of the protocol: a backend process that is restarted when it fails."""

from __future__ import annotations

import io
import os
import time
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, Self

from onnx_conformance.backends import wire
from onnx_conformance.backends.catalog import (
    DEFAULT_MEMORY_MB,
    DEFAULT_TIMEOUT,
    START_SECONDS,
    Backend,
)
from onnx_conformance.backends.channel import Channel, ChildDied, Died, Message, TimedOut
from onnx_conformance.backends.questions import Question, Reply
from onnx_conformance.errors import RunError
from onnx_conformance.ir.messages import diagnostic, shortened

MESSAGE_KEPT = 2000
_TRACEBACK_KEPT = 8000
_QUEUE_SECONDS = 0.25
_LONGEST_QUEUE = 256
_REFUSALS = ("unsupported", "error", "not-run")
_GREETING_FIELDS: Sequence[tuple[str, type, str]] = (
    ("without_optimizer", dict, "an object"),
    ("with_threads", dict, "an object"),
    ("features", list, "a list"),
)
# Workers already fill the cores, so a backend's thread pools would only fight over them.
_THREAD_COUNTS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS")
_FORCED_ENV = {"ORT_DISABLE_TELEMETRY": "1", "PYTHONUNBUFFERED": "1"}


class BackendProcess:
    def __init__(
        self,
        backend: Backend,
        timeout: float = DEFAULT_TIMEOUT,
        memory_mb: int = DEFAULT_MEMORY_MB,
        threads: int = 1,
        *,
        tracebacks: bool = True,
    ) -> None:
        """A traceback takes a Python backend longer than a small model does."""
        self.backend = backend
        self._threads = threads
        self._tracebacks = tracebacks
        self.version = ""
        self.without_optimizer: dict[str, str] = {}  # the options that turn it off, if any do
        self.with_threads: dict[str, str] = {}
        self.features: list[str] = []
        self.rewrites = False  # whether it answers with another model, and not with values
        self._cases_run = 0  # by the present process
        self._queue_length = 1
        self._seconds_a_case = 0.0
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

    def start(self) -> None:
        """Start the process unless it is running. Raises RunError if it does not come up."""
        self._open_channel()

    def _open_channel(self) -> Channel:
        if self._channel is not None:
            return self._channel
        env = {**dict.fromkeys(_THREAD_COUNTS, str(self._threads)), **os.environ, **_FORCED_ENV}
        hello = {"request": "hello", "protocol": wire.PROTOCOL, "options": self.backend.options}
        if not (self._tracebacks or self.backend.program):
            hello["tracebacks"] = False
        try:
            self._channel = Channel(self.backend.command(), env, self._memory_mb << 20)
            self._channel.send([wire.frame(hello)])
            greeting = self._channel.receive(START_SECONDS).header
            fault = _fault_in(greeting)
        except (OSError, Died, TimedOut) as error:
            printed = self._channel.chatter() if self._channel else ""
            last_words = [diagnostic(printed) or printed.splitlines()[-1]] if printed else []
            fault = ": ".join([str(error), *last_words])
        if fault:
            self.stop()
            raise RunError(f"The backend {self.backend.name} did not start: {fault}")
        self._take(greeting)
        assert self._channel is not None
        return self._channel

    def _take(self, greeting: dict[str, Any]) -> None:
        self.version = str(greeting.get("version", "unknown"))
        self.without_optimizer = dict(greeting.get("without_optimizer") or {})
        self.with_threads = dict(greeting.get("with_threads") or {})
        self.features = list(greeting.get("features") or [])
        self.rewrites = bool(greeting.get("rewrites"))
        self._can_fork = bool(greeting.get("can_fork"))

    def isolate_next(self) -> None:
        """Have the next `ask` run in a process that has run no other case."""
        if self._cases_run:
            self.stop()
        self._isolated = True

    def stop(self) -> None:
        if self._channel is not None:
            self._channel.close()
            self._channel = None
        self._cases_run, self._queue_length = 0, 1

    def ask(self, question: Question) -> Reply:
        return next(self.ask_each([question]))

    def ask_each(self, questions: Sequence[Question]) -> Iterator[Reply]:
        """A reply to each. The process is idle whenever one is handed over."""
        return chain.from_iterable(self.ask_in_turns(questions))

    def ask_in_turns(self, questions: Sequence[Question]) -> Iterator[list[Reply]]:
        """The same replies, as many at a time as were queued together."""
        done = 0
        while done < len(questions):
            replies = self._ask_together(questions[done : done + self._queue_length])
            done += len(replies)
            yield replies

    def _ask_together(self, questions: Sequence[Question]) -> list[Reply]:
        """The replies up to the first crash or time-out."""
        channel = self._open_channel()
        forks, self._isolated = self._isolated and self._can_fork, False
        first, *others = questions
        flags = {"fork": True} if forks else {"followed_by": len(others)} if others else {}
        began = time.perf_counter()  # on Windows, `monotonic` may not move in a whole queue
        messages = [wire.frame(*it) for it in [(first.header | flags, first.chunks), *others]]
        channel.send(messages, nap=0.6 * min(self._seconds_a_case, _QUEUE_SECONDS / _LONGEST_QUEUE))
        replies = []
        for question in questions:
            had_company = self._cases_run > 0
            self._cases_run += not forks
            try:
                replies.append(read_reply(question, channel.receive(self._timeout), had_company))
            except (Died, TimedOut) as error:
                if isinstance(error, ChildDied):
                    self._cases_run = 0
                else:
                    self.stop()
                status = "timeout" if isinstance(error, TimedOut) else "crash"
                printed = channel.chatter()
                last_words = diagnostic(printed) if status == "crash" else ""
                message = f"{error}: {last_words}" if last_words else str(error)
                return [*replies, Reply(status, (), message, "", printed, had_company)]
        self._pace(len(questions), time.perf_counter() - began)
        return replies

    def _pace(self, count: int, seconds: float) -> None:
        """Queue what takes a moment. The protocol promises a program one request at a time."""
        if not self.backend.program:
            self._seconds_a_case = seconds / count
            fitting = int(_QUEUE_SECONDS / self._seconds_a_case)
            self._queue_length = max(1, min(fitting, 2 * self._queue_length, _LONGEST_QUEUE))


def _fault_in(greeting: dict[str, Any]) -> str:
    """Why a reply to `hello` ends the run, or "" if it is a good one."""
    status, protocol = greeting.get("status"), greeting.get("protocol", wire.PROTOCOL)
    if status in _REFUSALS:
        return str(greeting.get("message") or f"it replied {status!r} to hello, with no message")
    if status != "ok":
        found = f"the status {status!r:.60}" if "status" in greeting else "no status"
        return f"it broke the protocol: its reply to hello has {found}, and must have ok or error"
    if str(protocol) != str(wire.PROTOCOL):
        return f"it speaks protocol {protocol!r:.60}, and this release speaks {wire.PROTOCOL}"
    for name, kind, wanted in _GREETING_FIELDS:
        if not isinstance(greeting.get(name) or kind(), kind):
            return f"it broke the protocol: {name} is {greeting[name]!r:.60}, and not {wanted}"
    return ""


def read_reply(question: Question, message: Message, had_company: bool) -> Reply:
    header, stderr = message.header, message.chatter
    status = header.get("status")
    if status in _REFUSALS:
        cause = shortened(str(header.get("message", "")).strip(), MESSAGE_KEPT)
        trace = shortened(str(header.get("traceback") or "").strip(), _TRACEBACK_KEPT)
        stage = str(header.get("stage", ""))
        return Reply(status, (), cause, stage, stderr, had_company, traceback=trace)
    if status != "ok":
        raise Died(f"broke the protocol: there is no status {status!r}")
    stream = io.BytesIO(message.payload)
    try:
        if question.header["request"] == "infer":
            inferred = [wire.Inferred.from_json(it) for it in header["outputs"]]
            return Reply("ok", stderr=stderr, had_company=had_company, inferred=inferred)
        outputs, *further = (
            [wire.with_arrays(wire.decode(it, stream)) for it in described]
            for described in (header["outputs"], *header.get("further_outputs", ()))
        )
    except Exception as error:  # whatever it is, the program's bytes have caused it
        raise Died(f"broke the protocol: bad outputs: {error!r:.300}") from None
    if stray := len(stream.read()):
        raise Died(f"broke the protocol: {stray} of its payload's bytes belong to no output")
    asked = len(question.header.get("further_runs", ()))
    if not asked <= len(further) <= asked + ("repeats" in question.header):
        raise Died(f"broke the protocol: it answered {len(further)} of {asked} further runs")
    changed = shortened(str(header.get("changed") or ""), MESSAGE_KEPT)
    return Reply(
        "ok", outputs, "", "", stderr, had_company, further_outputs=further, changed=changed
    )
