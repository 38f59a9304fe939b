"""The `explore` command."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING

import click

from onnx_conformance.cli.gates import Demands, exit_status, judge_and_publish
from onnx_conformance.cli.options import with_backend, with_memory, with_timeout
from onnx_conformance.cli.run import default_folder, require_sound
from onnx_conformance.errors import UsageError

if TYPE_CHECKING:
    from onnx_conformance.backends.catalog import Backend

_MOST_NODES = 100


@click.command()
@with_backend
@click.option(
    "--seed",
    type=click.IntRange(0, 2**63),
    default=0,
    show_default=True,
    metavar="N",
    help="Another gives other graphs.",
)
@click.option(
    "--budget",
    type=click.FloatRange(0, 1e9, min_open=True),
    default=10,
    show_default=True,
    metavar="MINUTES",
    help="Stop after so long.",
)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="The run's folder.  [default: conformance-results/BACKEND-explored]",
)
@click.option("--op", "ops", multiple=True, metavar="NAME,...", help="Each graph has one of these.")
@click.option("--opset", "opsets", multiple=True, metavar="N[-M],...", help="Only these opsets.")
@click.option("--scope", metavar="FILE|LEVEL", help="A scope, or core, extended or complete.")
@click.option("--nodes", default="2-30", show_default=True, metavar="N[-M]", help="In a graph.")
@click.option("--graphs", type=click.IntRange(1), metavar="N", help="Stop after about so many.")
@click.option("-n", "--jobs", type=click.IntRange(0), help="Local workers.  [default: one a core]")
@click.option("--tx", "hosts", multiple=True, metavar="SPEC", help="A worker on another host.")
@with_timeout
@with_memory
@click.option("--widen", multiple=True, metavar="OP:TYPE=FACTOR", help="Widen the error bounds.")
@click.option(
    "--baseline", type=click.Path(path_type=Path), help="Exit 1 on a finding that it does not list."
)
def explore(
    backend: Backend,
    seed: int,
    budget: float,
    out: Path | None,
    ops: tuple[str, ...],
    opsets: tuple[str, ...],
    scope: str | None,
    nodes: str,
    graphs: int | None,
    jobs: int | None,
    hosts: tuple[str, ...],
    timeout: float,
    memory: int,
    widen: tuple[str, ...],
    baseline: Path | None,
) -> int:
    """Test a backend on random graphs.

    It joins operators at random, judges each graph by the reference, and shrinks what fails.

    \b
    Example:
      onnx-conformance explore --backend tract --scope core --budget 20
    """
    from onnx_conformance.cases.selection import Selection
    from onnx_conformance.explore.plan import LANES, Exploration
    from onnx_conformance.generators.recipes.registry import all_histories
    from onnx_conformance.judging.widening import Widening
    from onnx_conformance.runner.exploring import explore_job
    from onnx_conformance.runner.job import Job

    job = Job(
        backend,
        Selection.parse(ops=ops, opsets=opsets, scope=scope),
        timeout=timeout,
        memory_mb=memory,
        widened=tuple(Widening.parse(widen, all_histories()).texts),
    )
    least, most = _node_counts(nodes)
    graphs_a_lane = graphs and -(-graphs // LANES)
    plan = Exploration(seed, 60 * budget, LANES, least, most, graphs_a_lane)
    out = out or default_folder(f"{backend.name}-explored")
    demands = Demands.of(baseline, None)
    finished, outcome = explore_job(job, plan, out, jobs=jobs, hosts=hosts, gate=demands.to_json())
    for spec in outcome.lost_workers:
        click.echo(f"warning: the worker {spec} was lost. Its graphs were drawn again.", err=True)
    if outcome.error is not None:
        raise outcome.error
    summary = judge_and_publish(finished, demands, out)
    require_sound(summary, outcome)
    return exit_status(summary, demands)


def _node_counts(text: str) -> tuple[int, int]:
    found = re.fullmatch(r" *([0-9]{1,9})(?: *- *([0-9]{1,9}))? *", text)
    if not found or not 2 <= int(found[1]) <= int(found[2] or found[1]) <= _MOST_NODES:
        raise UsageError(
            f"Bad --nodes {text!r}: expected a number or a range, such as 2-30, from 2 to"
            f" {_MOST_NODES}."
        )
    return int(found[1]), int(found[2] or found[1])
