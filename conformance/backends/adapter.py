"""What a backend's adapter implements. Public API, for Python 3.7 and later."""

from __future__ import annotations

from contextlib import ContextDecorator
from dataclasses import dataclass, field
from typing import Any, Callable, ClassVar, Dict, List

from onnx_conformance.backends.wire import Inferred, RawTensor

__all__ = [
    "Adapter",
    "Inferred",
    "Loaded",
    "NotRun",
    "RawTensor",
    "Request",
    "Unsupported",
    "stage",
]

# A model that is ready to run: from its inputs by name, to its outputs in graph order.
Loaded = Callable[[Dict[str, Any]], List[Any]]


class Unsupported(Exception):
    """The backend says that it lacks this operator, type, attribute or opset."""


class NotRun(Exception):
    """The adapter cannot carry this case. It is never counted against the backend."""


@dataclass(frozen=True)
class Request:
    """One model, and the inputs of its first run.

    A value is a NumPy array, a RawTensor where NumPy lacks the type, a list (sequence), a dict
    (map) or None (empty optional). Types are named as in ids. Every dict is in graph order.
    """

    id: str
    model: bytes
    inputs: dict[str, Any]
    input_types: dict[str, str]
    output_types: dict[str, str]
    # Only for `infer`: each input's declared sizes and symbols, or None if its rank is unknown.
    input_shapes: dict[str, list[int | str | None] | None] = field(default_factory=dict)
    # The model's external data, by file name. Only an adapter that `reads_files` is given any.
    files: dict[str, bytes] = field(default_factory=dict)


class Adapter:
    """Import the backend in `__init__`: the class itself is loaded where the backend is not."""

    # The names that `--option` accepts, each with a line of help.
    options: ClassVar[dict[str, str]] = {}
    # How to get the backend, shown when it cannot be imported.
    install: ClassVar[str] = ""
    # The options that turn the backend's optimizer off. A failure is run again with them.
    without_optimizer: ClassVar[dict[str, str]] = {}
    # The options that give the backend several threads. The cases named `threads` run with them.
    with_threads: ClassVar[dict[str, str]] = {}
    # Whether it saves `request.files` beside the model, and loads that by its path.
    reads_files: ClassVar[bool] = False
    # Whether it feeds inputs by name, and so can feed one that overrides an initializer.
    overrides_initializers: ClassVar[bool] = False
    # Whether the backend works in a child forked after `__init__`, which is cheaper than a start.
    can_fork: bool = False
    # Whether `run` returns, as one uint8 array, a serialized model that should mean the same.
    rewrites: ClassVar[bool] = False

    def __init__(self, options: dict[str, str]) -> None:
        """Raise ValueError for a bad option value."""

    def version(self) -> str:
        raise NotImplementedError

    def load(self, request: Request) -> Loaded:
        """Load the model once, for any number of runs. Implement this or `run`, not both.

        Here and in a run, raise Unsupported or NotRun; anything else is an error.
        """
        raise NotImplementedError

    def run(self, request: Request) -> list[Any]:
        """The outputs in graph order. With a `run` of its own, an adapter gets no second run."""
        return self.load(request)(request.inputs)

    def infer(self, request: Request) -> list[Inferred]:
        """What the backend infers of each output. Called in place of `run` for `check=shapes`.

        The model's outputs have no shapes, and every value in `request.inputs` is None.
        """
        raise NotRun("this adapter does not report inferred shapes")

    def is_unsupported(self, error: Exception) -> bool:
        """Whether an exception of the backend's own declares a lack of support."""
        return isinstance(error, NotImplementedError)


class stage(ContextDecorator):
    """Name the stage that an exception comes from: "import", "compile" or "run"."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if isinstance(error, Exception):
            vars(error).setdefault("conformance_stage", self._name)
