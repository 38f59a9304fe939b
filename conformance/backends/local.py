"""A Python backend in the suite's own process, where a debugger can reach it."""

from __future__ import annotations

import faulthandler
import io
import pdb
import traceback
from collections.abc import Iterator, Sequence

from onnx_conformance.backends import serve
from onnx_conformance.backends.adapter import Adapter
from onnx_conformance.backends.catalog import Backend
from onnx_conformance.backends.channel import Message
from onnx_conformance.backends.process import BackendProcess, read_reply
from onnx_conformance.backends.questions import Question, Reply
from onnx_conformance.errors import RunError


class LocalProcess(BackendProcess):
    """Nothing limits a case's time or memory, and a crash ends the run."""

    def __init__(self, backend: Backend, *, post_mortem: bool = False) -> None:
        super().__init__(backend)
        self._post_mortem = post_mortem
        self._adapter: Adapter | None = None

    def start(self) -> None:
        if self._adapter is None:
            faulthandler.enable(file=2)
            self._adapter, greeting = serve.start(self.backend.adapter, self.backend.options)
            if self._adapter is None:
                name = self.backend.name
                raise RunError(f"The backend {name} did not start: {greeting['message']}")
            self._take(greeting)

    def ask_in_turns(self, questions: Sequence[Question]) -> Iterator[list[Reply]]:
        self.start()
        assert self._adapter is not None
        for question in questions:
            asked = serve.request_in(question.header, io.BytesIO(b"".join(question.chunks)))
            answer = serve.answer(self._adapter, question.header, *asked, self._show)
            header, payload = next(serve.messages_in(io.BytesIO(answer)))
            yield [read_reply(question, Message(header, payload.read(), ""), had_company=True)]

    def _show(self, error: Exception) -> None:
        traceback.print_exception(error)
        if self._post_mortem:
            pdb.post_mortem(error.__traceback__)
