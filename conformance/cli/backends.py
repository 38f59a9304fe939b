"""The `backends` command."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor

import click

from onnx_conformance.cli.options import warn_of_clashing_builds
from onnx_conformance.errors import RunError

_OTHER_KINDS = """\
module:NAME[:CLASS]   a module, class or instance with the onnx.backend interface
adapter:NAME:CLASS    an Adapter class in a module of yours
command:CMD           a program that speaks the protocol in docs/protocol.md"""
_INDENT = 22


@click.command()
@click.argument("names", nargs=-1, metavar="[NAME]...")
@click.option("--python", metavar="PATH", help="Look in this interpreter's environment.")
def backends(names: tuple[str, ...], python: str | None) -> None:
    """List the built-in backends and their options.

    It says whether each one starts, and if not, how to install it.

    \b
    Example:
      onnx-conformance backends tvm --python tvm/bin/python
    """
    from onnx_conformance.backends.catalog import adapters

    if python is None:
        warn_of_clashing_builds()
    with ThreadPoolExecutor(4) as pool:
        entries = list(pool.map(lambda name: _entry(name, python), names or adapters()))
    click.echo("\n".join(entries if names else [*entries, _OTHER_KINDS]))


def _entry(name: str, python: str | None) -> str:
    from onnx_conformance.backends.catalog import adapter_class, find_backend
    from onnx_conformance.judging.examiner import version_of

    options: dict[str, str] = {}
    try:
        backend = find_backend(name, python=python)
        name = backend.name
        if not name.startswith(("adapter:", "command:")):
            options = adapter_class(backend.adapter).options
        state = f"installed, version {version_of(backend)}"
    except RunError as error:
        cause = str(error).split("did not start: ", 1)[-1]
        state = f"not available: {' '.join(cause.split())}"
    lines = [f"{name:<{_INDENT - 1}} {state}"]
    lines += [f"{'':<{_INDENT}}--option {key}=...  {text}" for key, text in options.items()]
    return "\n".join(lines)
