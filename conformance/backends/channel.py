"""A child process, and messages to and from it under limits of time and memory."""

from __future__ import annotations

import os
import subprocess
import time
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import psutil

from onnx_conformance.backends import wire
from onnx_conformance.ir.json_lines import loads
from onnx_conformance.ir.messages import shortened
from onnx_conformance.systems.endings import manner_of_end
from onnx_conformance.systems.machine import memory_of
from onnx_conformance.systems.native import Family, Pipes

STDERR_KEPT = 4000
LARGEST_REPLY = 256 * 2**20
LONGEST_LINE = 32 * 2**20
# A death with these words is for one of the limits here, which a large model can pass.
_TOO_MUCH_MEMORY, _TOO_LONG_A_REPLY = PAST_A_LIMIT = (
    "stopped for using over",
    "`bytes` must be a number up to",
)
_CHECK_SECONDS = 0.5
_LONGEST_NAP = 0.03
_SEARCH_SECONDS = 2.0
_READ_SIZE = 2**16


class Died(Exception):
    """The process ended, broke the protocol or passed a limit."""


class ChildDied(Died):
    """Only the supervisor's child ended, and the channel can be used again."""


class TimedOut(Exception):
    pass


@dataclass(slots=True)
class Message:
    header: dict[str, Any]
    payload: bytes
    chatter: str  # in brief, what the process printed while it worked on this


class Channel:
    def __init__(self, command: Sequence[str], env: Mapping[str, str], memory_limit: int) -> None:
        self._pipes = pipes = Pipes()
        try:
            self._family = Family(command, env, pipes.childs_ends)
        except BaseException:
            pipes.close()
            raise
        finally:
            for descriptor in pipes.childs_ends:
                os.close(descriptor)
        self._in, self._out, self._err = pipes.stdin, pipes.stdout, pipes.stderr
        self._memory_limit = memory_limit
        self._next_check = time.monotonic() + _CHECK_SECONDS
        self._unsent = memoryview(b"")
        self._received = bytearray()
        self._header: dict[str, Any] | None = None
        self._chatter = deque([bytearray()])  # for the next reply, and for each one after it
        self._awaited = 0
        self._nap = 0.0
        self._has_ended = False
        self._preamble = b""
        self._watched: list[psutil.Process] = []
        self._next_search = 0.0

    def send(self, messages: Sequence[bytes], nap: float = 0.0) -> None:
        """Queue messages. Each one's reply must be received before more are sent.

        Waking for each reply is dear beside a fast case, so `receive` sleeps `nap` seconds for
        each that is still to come.
        """
        self._nap = nap
        self._awaited = len(messages)
        self._chatter = deque([bytearray()])
        self._unsent, self._preamble = memoryview(b"".join([self._preamble, *messages])), b""
        self._write()

    def receive(self, timeout: float) -> Message:
        """The next reply. A failure belongs to the message that this reply would have answered."""
        began = time.monotonic()
        reply = self._take_reply()
        if reply is None and self._awaited > 1 and not (self._received or self._unsent):
            time.sleep(min(self._nap * self._awaited, _LONGEST_NAP))
        while reply is None:
            if self._has_ended and not self._read(self._out):
                raise self._death()
            if not self._has_ended:
                self._wait(min(began + timeout - time.monotonic(), _CHECK_SECONDS))
            reply, now = self._take_reply(), time.monotonic()
            if reply is None and now >= began + timeout:
                raise TimedOut(f"no answer in {timeout:g} seconds")
            # With this reply in hand, the process may already be at work on a later message.
            if now >= self._next_check and (reply is None or self._awaited == 1):
                self._check_health(is_slow=now - began >= _CHECK_SECONDS)
        self._awaited -= 1
        if len(self._chatter) == 1:
            self._read(self._err)
        if reply[0].get("status") == wire.CHILD_ENDED:
            raise self._child_death(reply[0])
        if not self._awaited and self._has_another_reply():
            raise Died("broke the protocol: it replied twice to one request")
        chatter = self.chatter()
        if len(self._chatter) > 1:
            self._chatter.popleft()
        return Message(*reply, chatter)

    def chatter(self) -> str:
        """In brief, what the process has printed for the reply that is next."""
        return _abridged(self._chatter[0]).strip()

    def close(self) -> None:
        """End the process and all that it started."""
        self._family.end()
        self._pipes.close()

    def _has_another_reply(self) -> bool:
        """It would be taken for the next request's. A child's death needs no request."""
        rest = b"\n" + self._received
        return b"\n" + wire.MARKER in rest and wire.CHILD_ENDED.encode() not in rest

    def _wait(self, seconds: float) -> None:
        for stream in self._pipes.wait(max(seconds, 0), bool(self._unsent)):
            if stream == self._in:
                self._write()
            else:
                self._read(stream)

    def _write(self) -> None:
        try:
            self._unsent = self._unsent[self._pipes.write(self._unsent) :]
        except BrokenPipeError:
            self._has_ended = True

    def _read(self, stream: int) -> bool:
        """Whether there was anything to read."""
        data = self._pipes.read(stream, _READ_SIZE)
        if data is None:
            return False
        if stream == self._out:
            self._received += data
            self._has_ended |= not data
        elif data:
            self._note(data)
        return bool(data)

    def _note(self, text: bytes | bytearray) -> None:
        for part in (self._chatter.pop() + text).split(wire.END_OF_CHATTER):
            is_flood = len(part) > 2 * _READ_SIZE
            self._chatter.append(bytearray(_abridged(part).encode()) if is_flood else part)

    def _take_reply(self) -> tuple[dict[str, Any], bytes] | None:
        while self._header is None:
            if self._received.startswith(b"\n"):
                del self._received[0]
            end = self._received.find(b"\n") + 1
            if not end:
                if len(self._received) > LONGEST_LINE:
                    raise Died(f"wrote a line of over {LONGEST_LINE >> 20} MB")
                return None
            line = self._received[:end]
            del self._received[:end]
            if line.startswith(wire.MARKER):
                self._header = _parse_header(line[len(wire.MARKER) :])
            elif line.strip():
                self._note(line)
        size = self._header["bytes"]
        if len(self._received) < size:
            return None
        reply = self._header, bytes(self._received[:size])
        del self._received[:size]
        self._header = None
        return reply

    def _check_health(self, is_slow: bool) -> None:
        self._next_check = time.monotonic() + _CHECK_SECONDS
        # A child that holds the pipes open would otherwise hide its parent's death.
        self._has_ended |= self._family.leader.poll() is not None
        if is_slow or time.monotonic() >= self._next_search:
            self._next_search = time.monotonic() + _SEARCH_SECONDS
            self._watched = self._family.members()
        if memory_of(self._watched) > self._memory_limit:
            raise Died(f"{_TOO_MUCH_MEMORY} {self._memory_limit >> 20} MB of memory")

    def _death(self) -> Died:
        try:
            status = self._family.leader.wait(2)
        except subprocess.TimeoutExpired:
            return Died("closed its pipes")
        self._read(self._err)
        return Died(manner_of_end(status))

    def _child_death(self, header: dict[str, Any]) -> Died:
        code, token = header.get("code"), header.get("token")
        if not isinstance(code, int):
            return Died(f"broke the protocol: there is no status {wire.CHILD_ENDED!r}")
        if not self._family.is_leader_alone():
            return Died(manner_of_end(code))  # closing the channel ends what the child left
        self._preamble, self._next_search = f"\n{token}\n".encode(), 0.0
        return ChildDied(manner_of_end(code))


def _abridged(printed: bytearray) -> str:
    return shortened(printed.decode(errors="replace").replace("\r\n", "\n"), STDERR_KEPT)


def _parse_header(line: bytearray) -> dict[str, Any]:
    try:
        header = loads(line)
    except (ValueError, RecursionError) as error:
        raise Died(f"broke the protocol: the header is not JSON: {error}") from None
    if not isinstance(header, dict):
        raise Died("broke the protocol: the header is not a JSON object")
    size = header.setdefault("bytes", 0)
    if type(size) is not int or not 0 <= size <= LARGEST_REPLY:
        raise Died(f"broke the protocol: {_TOO_LONG_A_REPLY} {LARGEST_REPLY}")
    return header
