"""Any module, class or instance with the `onnx.backend` interface."""

from __future__ import annotations

import ast
import inspect
import sys
from collections.abc import Iterator
from typing import Any, Callable, ClassVar
from unittest import SkipTest

from onnx_conformance.backends.adapter import Adapter, Loaded, Request, Unsupported, stage
from onnx_conformance.backends.adapters.common import declines, load_named
from onnx_conformance.backends.wire import with_arrays

# All other options go to `prepare`.
_OWN_OPTIONS = ("module", "device", "unsupported")


class BackendModule(Adapter):
    options: ClassVar[dict[str, str]] = {
        "device": "the device to prepare for (default: CPU)",
        "unsupported": "more words that mark a refusal, with | between phrases",
        "*": "any other is a keyword argument of prepare",
    }

    def __init__(self, options: dict[str, str]) -> None:
        import onnx

        self._load = onnx.load_model_from_string
        self._name = options["module"]
        self._backend = load_named(self._name)
        self._device = options.get("device", "CPU")
        phrases = options.get("unsupported", "").lower().split("|")
        self._refusals = [it.strip() for it in phrases if it.strip()]
        self._keywords = keywords_of(options)
        self._check_prepare()
        supports_device = getattr(self._backend, "supports_device", None)
        if supports_device is not None and not supports_device(self._device):
            raise ValueError(
                f"{self._name} does not support the device {self._device}."
                " Name another with --option device=NAME"
            )

    def _check_prepare(self) -> None:
        """A mistake is reported here, and not as an error in every case."""
        backend, name = self._backend, self._name
        if isinstance(backend, type) and issubclass(backend, Adapter):
            raise ValueError(f"{name} is an Adapter. Name it as adapter:{name}")
        if not hasattr(backend, "prepare"):
            raise ValueError(f"{name} has no `prepare`, as onnx.backend requires.{self._hint()}")
        prepare = backend.prepare
        if inspect.isfunction(prepare) and "self" in inspect.signature(prepare).parameters:
            raise ValueError(f"{name}.prepare needs an instance. Name one in place of the class")
        if not _takes(prepare, "model", self._device, **self._keywords):
            wanted = ", ".join(["model", "device", *(f"{key}=..." for key in self._keywords)])
            raise ValueError(f"{name} cannot be called as prepare({wanted})")

    def _hint(self) -> str:
        names = [
            name
            for name, member in vars(self._backend).items()
            if getattr(member, "__module__", None) == self._name and hasattr(member, "prepare")
        ]
        return f" Did you mean module:{self._name}:{names[0]}?" if names else ""

    def version(self) -> str:
        module = self._name.partition(":")[0]
        owners = (self._backend, sys.modules[module], sys.modules[module.partition(".")[0]])
        return next((str(it.__version__) for it in owners if hasattr(it, "__version__")), "unknown")

    def is_unsupported(self, error: Exception) -> bool:
        # onnx.backend's own way to decline a model, BackendIsNotSupposedToImplementIt, is a skip.
        if isinstance(error, SkipTest) or type(error).__name__ == "NotImplemented":
            return True
        message = f"{type(error).__name__}: {error}".lower()
        return declines(error) or any(phrase in message for phrase in self._refusals)

    def load(self, request: Request) -> Loaded:
        model = self._load(request.model)
        with stage("compile"):
            if not self._is_compatible(model):
                raise Unsupported("is_compatible returned False")
            prepared = self._backend.prepare(model, self._device, **self._keywords)

        @stage("run")
        def run(inputs: dict[str, Any]) -> list[Any]:
            outputs = prepared.run([with_arrays(value) for value in inputs.values()])
            if isinstance(outputs, dict):
                return [outputs[name] for name in request.output_types]
            return list(outputs) if isinstance(outputs, (list, tuple, Iterator)) else [outputs]

        return run

    def _is_compatible(self, model: Any) -> bool:
        """onnx's runner passes only the model, though its base class takes the device too."""
        ask = getattr(self._backend, "is_compatible", None)
        if ask is None:
            return True
        return ask(model, self._device) if _takes(ask, model, self._device) else ask(model)


def keywords_of(options: dict[str, str]) -> dict[str, Any]:
    return {key: _literal(text) for key, text in options.items() if key not in _OWN_OPTIONS}


def _takes(function: Callable[..., Any], *arguments: Any, **keywords: Any) -> bool:
    try:
        inspect.signature(function).bind(*arguments, **keywords)
    except TypeError:
        return False
    except ValueError:
        pass  # a compiled function has no signature to read
    return True


def _literal(text: str) -> Any:
    """`4` is a number and `true` a truth value, as they would be in onnx's `test_kwargs`."""
    try:
        return ast.literal_eval(text.title() if text.lower() in ("true", "false") else text)
    except (ValueError, SyntaxError):
        return text
