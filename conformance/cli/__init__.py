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

# By job: each command's module in this package, and its function there.
_JOBS = {
    "Test a backend": {
        "run": "run:run",
        "explore": "explore:explore",
        "self-test": "self_test:self_test",
        "backends": "backends:backends",
    },
    "Use a run's results": {
        "repro": "repro:repro",
        "scope": "reports:scope",
        "report": "reports:report",
        "audit": "reports:audit",
    },
    "Gate your CI": {
        "baseline": "reports:baseline",
        "diff": "reports:diff",
        "merge": "run:merge",
        "nightly": "nightly:nightly",
    },
    "Debug a model": {
        "check": "check:check",
        "debug": "debug:debug",
    },
    "Look at the cases": {
        "list": "cases:list_cases",
        "show": "cases:show",
        "export": "cases:export",
        "coverage": "cases:coverage",
        "where": "where:where",
    },
}
_COMMANDS = {name: place for job in _JOBS.values() for name, place in job.items()}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        module, _, function = _COMMANDS[match_name(cmd_name, _COMMANDS, "command")].partition(":")
        return getattr(importlib.import_module(f"{__name__}.{module}"), function)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, _COMMANDS))
        for job, names in _JOBS.items():
            summaries = (self.get_command(ctx, it).get_short_help_str(limit=200) for it in names)
            with formatter.section(job):
                formatter.write_dl(
                    list(zip((it.ljust(width) for it in names), summaries, strict=True))
                )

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
    """Test an ONNX backend against the specification.

    \b
    Examples:
      onnx-conformance run --op Reshape
      onnx-conformance run --help
    """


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
