"""Options that several commands share."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import click

from onnx_conformance.errors import UsageError

Command = Callable[..., Any]

with_timeout = click.option(
    "--timeout",
    type=click.FloatRange(0, 1e9, min_open=True),
    default=60,
    show_default=True,
    metavar="SECONDS",
    help="For each case.",
)
with_memory = click.option(
    "--memory",
    type=click.IntRange(1),
    default=4096,
    show_default=True,
    metavar="MB",
    help="A backend that uses more has crashed.",
)
with_profile = click.option(
    "--profile",
    default="standard",
    show_default=True,
    metavar="NAME",
    help="From fewest cases to most: smoke, quick, standard or full.",
)


def with_selection(command: Command) -> Command:
    """Add the arguments that choose cases. The command receives them as `selection`."""

    @click.argument("queries", nargs=-1, metavar="[QUERY]...")
    @click.option("--op", "ops", multiple=True, metavar="NAME,...", help="Only these operators.")
    @click.option(
        "--opset",
        "opsets",
        multiple=True,
        metavar="N[-M],...",
        help="Only these opsets or ranges, such as 13 or 7-21.",
    )
    @click.option("--dtype", "dtypes", multiple=True, metavar="TYPE,...", help="Only these types.")
    @with_profile
    @click.option(
        "--scope",
        metavar="FILE|LEVEL",
        help="What the backend claims: a file, or core, extended or complete.",
    )
    @click.option("--exclude", multiple=True, metavar="QUERY", help="Leave these cases out.")
    @click.option("--ids-from", type=click.Path(path_type=Path), help="A file of ids or queries.")
    @click.option(
        "--failed-in",
        type=click.Path(file_okay=False, path_type=Path),
        metavar="RUN",
        help="Only the cases that failed in this run.",
    )
    @click.option(
        "--finding",
        metavar="ID|N",
        help="With --failed-in: only this finding's, by its id or rank.",
    )
    @functools.wraps(command)
    def selecting(
        queries: tuple[str, ...],
        ops: tuple[str, ...],
        opsets: tuple[str, ...],
        dtypes: tuple[str, ...],
        profile: str,
        scope: str | None,
        exclude: tuple[str, ...],
        ids_from: Path | None,
        failed_in: Path | None,
        finding: str | None,
        **others: Any,
    ) -> Any:
        from onnx_conformance.cases import reselecting
        from onnx_conformance.cases.selection import Selection
        from onnx_conformance.results.runs import Run

        if finding is not None and not failed_in:
            raise UsageError("--finding needs --failed-in, to say of which run.")
        if ids_from:
            queries += tuple(reselecting.queries_in(ids_from))
        selection = Selection.parse(queries, ops, opsets, dtypes, profile, scope, exclude)
        if failed_in:
            selection = reselecting.failed_in(Run.open(failed_in), finding, selection)
        return command(selection=selection, **others)

    return selecting


def with_backend(command: Command) -> Command:
    """Add the options that choose a backend. The command receives them as `backend`."""

    @click.option(
        "--backend",
        default="onnxruntime",
        metavar="NAME",
        help="One that `backends` lists, or module:NAME for your own.  [default: onnxruntime]",
    )
    @click.option(
        "--option", "options", multiple=True, metavar="KEY=VALUE", help="For the backend."
    )
    @click.option("--python", metavar="PATH", help="The interpreter that has the backend.")
    @functools.wraps(command)
    def choosing(backend: str, options: tuple[str, ...], python: str | None, **others: Any) -> Any:
        from onnx_conformance.backends.catalog import adapters, find_backend

        try:
            found = find_backend(backend, options, python)
        except UsageError as error:
            if ":" in backend or backend.casefold() in map(str.casefold, adapters()):
                raise
            raise UsageError(f"{error} For a module of yours, write module:NAME.") from None
        keys = Counter(option.partition("=")[0].casefold() for option in options)
        warn_of_repeats(f"--option {key}" for key, count in keys.items() if count > 1)
        if not (found.python or found.program):
            warn_of_clashing_builds()
        return command(backend=found, **others)

    return choosing


def warn_of_repeats(names: Iterable[str]) -> None:
    for name in names:
        click.echo(f"warning: {name} is given more than once. Only the last counts.", err=True)


def warn_of_clashing_builds() -> None:
    """Installing this package brings onnxruntime, which overwrites a build such as the GPU one."""
    from importlib.util import find_spec

    from onnx_conformance.backends.adapters.onnxruntime_providers import clash_of_builds

    spec = find_spec("onnxruntime")
    if spec and spec.origin and (clash := clash_of_builds(spec.origin)):
        click.echo(f"warning: {clash}", err=True)
