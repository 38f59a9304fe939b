"""The command line. A command imports what it needs when it runs, so that `--help` is quick."""

from __future__ import annotations

import importlib
import os
import sys
from collections import Counter

import click

from onnx_conformance import __version__
from onnx_conformance.cli.options import warn_of_repeats
from onnx_conformance.errors import RunError, UsageError, match_name
from onnx_conformance.runner.garbage import collect_seldom
from onnx_conformance.systems.native import prepare_command

# Each command's module in this package, and its function there.
_COMMANDS = {
    "run": "run:run",
    "explore": "explore:explore",
    "check": "check:check",
    "debug": "debug:debug",
    "list": "cases:list_cases",
    "show": "cases:show",
    "where": "where:where",
    "export": "cases:export",
    "coverage": "cases:coverage",
    "report": "reports:report",
    "diff": "reports:diff",
    "audit": "reports:audit",
    "baseline": "reports:baseline",
    "scope": "reports:scope",
    "repro": "repro:repro",
    "nightly": "nightly:nightly",
    "merge": "run:merge",
    "backends": "backends:backends",
    "self-test": "self_test:self_test",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        module, _, function = _COMMANDS[match_name(cmd_name, _COMMANDS, "command")].partition(":")
        return getattr(importlib.import_module(f"{__name__}.{module}"), function)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        """click keeps the last value of an option that takes one, and says nothing."""
        name, command, rest = super().resolve_command(ctx, args)
        given = Counter(argument.partition("=")[0] for argument in rest)
        warn_of_repeats(
            option.opts[-1]
            for option in (command.params if command else ())
            if isinstance(option, click.Option) and not (option.multiple or option.is_flag)
            if sum(given[spelling] for spelling in option.opts) > 1
        )
        return name, command, rest


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def commands() -> None:
    """Test an ONNX backend against the specification."""


def main() -> None:
    # The arrays are small and the workers fill the cores, so BLAS threads would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    collect_seldom()
    prepare_command()
    sys.exit(_status(sys.argv[1:]))


def _status(arguments: list[str]) -> int:
    try:
        return (
            commands.main(arguments or ["--help"], "onnx-conformance", standalone_mode=False) or 0
        )
    except click.ClickException as error:
        return _complain(error.format_message(), 2)
    except UsageError as error:
        return _complain(str(error), 2)
    except RunError as error:
        return _complain(str(error), 3)
    except OSError as error:
        return _complain(
            f"{error.filename}: {error.strerror}." if error.filename else str(error), 3
        )
    except click.Abort:
        return _complain("Interrupted.", 130)


def _complain(message: str, status: int) -> int:
    line = "".join(it if it.isprintable() else " " for it in message)
    click.echo(f"error: {line}", err=True)
    return status
