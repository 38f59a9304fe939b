"""What several adapters need."""

from __future__ import annotations

import os
import re
import shutil
import sys
import tempfile
from contextlib import contextmanager, suppress
from importlib import import_module
from operator import attrgetter
from typing import Any, Callable, Iterable, Iterator, Sequence, TypeVar

from onnx_conformance.backends.adapter import NotRun, Request, Unsupported
from onnx_conformance.backends.wire import is_narrow

CHECK_HELP = "values (default), or shapes to judge the types and shapes that it infers"
THREADS_HELP = "how many threads a case gets (default: 1, and 4 for the cases named threads)"
FOUR_THREADS = {"threads": "4"}

_Model = TypeVar("_Model")
_unremoved: list[str] = []
_DECLINES = re.compile(
    r"not (currently |yet |been )?(support|implement)|un(supported|implemented)"
    r"|(doesn't|don't) (currently |yet )?support|only (\w+ )?supports?\b|supports? only"
    r"|\bonly\b[^.\n]* (is|are) (currently )?(supported|implemented)",
    re.IGNORECASE,
)
# Python's own words for a programming error.
_PYTHON_ERRORS = re.compile(
    r"unsupported (operand|format)|not supported between|does(n't| not) support item"
    r"|not supported for the input types"
)


def declines(error: Exception | str, *own_words: str) -> bool:
    """Whether an error declares a lack of support, in common words or in the backend's own."""
    text = str(error)
    if isinstance(error, NotImplementedError) or any(words in text for words in own_words):
        return True
    return bool(_DECLINES.search(_PYTHON_ERRORS.sub("", text)))


def choice(options: dict[str, str], name: str, allowed: Sequence[str]) -> str:
    """An option's value. The first that is allowed is the default."""
    value = options.get(name, allowed[0]).lower()
    if value not in allowed:
        raise ValueError(f"{name} is one of {', '.join(allowed)}, not {value!r}")
    return value


def prefixed(options: dict[str, str], prefix: str) -> dict[str, str]:
    """The options of one family, such as `session.*`, without the prefix."""
    return {key[len(prefix) :]: value for key, value in options.items() if key.startswith(prefix)}


def load_named(path: str) -> Any:
    """What MODULE or MODULE:NAME names in the user's own code.

    The working directory joins the path only here, so that it never shadows a built-in backend.
    """
    sys.path.insert(0, os.getcwd())
    module, _, name = path.partition(":")
    return attrgetter(name)(import_module(module)) if name else import_module(module)


def log_of(attempt: Callable[[], object]) -> str:
    """What a backend prints while it fails once more.

    Capturing the first attempt would lose the last words of a crash.
    """
    originals = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
    with tempfile.TemporaryFile() as log:
        try:
            for descriptor in originals:
                os.dup2(log.fileno(), descriptor)
            with suppress(Exception):
                attempt()
        finally:
            for descriptor, original in originals.items():
                os.dup2(original, descriptor)
                os.close(original)
        log.seek(0)
        return log.read().decode(errors="replace")


@contextmanager
def model_file(request: Request) -> Iterator[str]:
    """The model's path, beside its external data in a folder that is removed afterwards."""
    folder = tempfile.mkdtemp(prefix="onnx-conformance-")
    try:
        for name, data in {**request.files, "model.onnx": request.model}.items():
            path = os.path.join(folder, name)
            os.makedirs(os.path.dirname(path), exist_ok=True)
            with open(path, "wb") as file:
                file.write(data)
        yield os.path.join(folder, "model.onnx")
    finally:
        _remove(folder)


def _remove(folder: str) -> None:
    """Windows keeps a file for as long as a loaded model has it mapped, so that one waits."""
    waiting = [*_unremoved, folder]
    for path in waiting:
        shutil.rmtree(path, ignore_errors=True)
    _unremoved[:] = filter(os.path.exists, waiting)


def load_by_bytes_or_path(request: Request, load: Callable[[Any], _Model]) -> _Model:
    """For a backend that takes either. It needs the path only to find external data."""
    if not request.files:
        return load(request.model)
    with model_file(request) as path:
        return load(path)


def thread_count(options: dict[str, str]) -> int:
    text = options.get("threads", "1")
    if not re.fullmatch(r"[1-9][0-9]{0,3}", text):
        raise ValueError(f"threads is a number from 1 up, not {text!r}")
    return int(text)


def types_of(request: Request) -> list[str]:
    return [*request.input_types.values(), *request.output_types.values()]


def require_numeric_tensors(type_names: Iterable[str], *, narrow: bool = False) -> None:
    """Raise NotRun unless all are real or bool tensors, of NumPy's own types unless `narrow`.

    Call it after the backend has seen the model, so that its own refusal comes first.
    """
    for name in type_names:
        is_other = "." in name or name == "string" or name.startswith("complex")
        if is_other or (is_narrow(name) and not narrow):
            raise NotRun(f"the backend's Python API cannot carry {name}")


def require_known_opset(model: Any) -> None:
    """onnx reads a newer opset as its own newest, which may give an operator an old meaning."""
    import onnx

    newest = onnx.defs.onnx_opset_version()
    for entry in model.opset_import:
        if entry.domain in ("", "ai.onnx") and entry.version > newest:
            raise Unsupported(f"onnx {onnx.__version__} has opsets up to {newest}")
