"""Plant faults in the reference, and count how many the `standard` profile catches."""

from __future__ import annotations

import argparse
import os
import sys
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor

from onnx_conformance.cases.selection import Selection
from onnx_conformance.errors import UsageError
from onnx_conformance.ir import schemas
from onnx_conformance.runner.job import digest

from .excuses import PATTERNS, excuse
from .hunt import Mutant, hunt

FATES = ("killed", "survived", "excused", "dormant")


def hunt_standard(name: str, version: int) -> list[Mutant]:
    return hunt(Selection().cases_of(schemas.at_opset(name, version)))


def print_mutants(mutants: list[Mutant], fate: str) -> None:
    groups: dict[tuple[str, str], list[Mutant]] = defaultdict(list)
    for mutant in mutants:
        if mutant.fate == fate:
            groups[mutant.op.partition("/")[0], mutant.fault].append(mutant)
    for (name, fault), group in groups.items():
        versions = ",".join(dict.fromkeys(it.op.partition("/")[2] for it in group))
        scopes = list(dict.fromkeys(it.scope for it in group))
        where = "everywhere" if "" in scopes else " ".join(scopes)
        print(f"{name}/{versions}/{fault}: {len(group)} {fate}, {where}")
        if group[0].evidence:
            print(f"    {group[0].evidence}")


def print_table(mutants: list[Mutant]) -> float:
    """Returns the share of all that were killed."""
    counts = Counter((rule, it.fate) for it in mutants for rule in (it.rule, "all"))
    print(f"{'':<20}" + "".join(f"{fate:>10}" for fate in FATES))
    share = 1.0
    for rule in [*sorted({it.rule for it in mutants}), "all"]:
        killed, survived = counts[rule, "killed"], counts[rule, "survived"]
        share = killed / (killed + survived) if killed + survived else 1.0
        cells = "".join(f"{counts[rule, fate]:>10,}" for fate in FATES)
        print(f"{rule:<20}{cells}{share:>9.2%}")
    return share


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.mutation", description=__doc__)
    parser.add_argument("ops", nargs="*", metavar="OP[/VERSION]")
    parser.add_argument("--sample", type=positive, default=1, metavar="N", help="one version in N")
    parser.add_argument("--newest", action="store_true", help="one version of each operator")
    parser.add_argument("--list", choices=FATES, default="survived", help="which mutants to print")
    parser.add_argument("--fail-under", type=float, default=99, metavar="PERCENT")
    parser.add_argument("-n", "--jobs", type=positive, default=os.cpu_count())
    arguments = parser.parse_args()
    try:
        selection = Selection.parse(arguments.ops)
    except UsageError as error:
        parser.error(str(error))
    # Patterns of several nodes are not operators, and a deprecated version has no valid case.
    ops = [op for op in selection.op_versions() if op.name in schemas.operators()]
    ops = [op for op in ops if not op.deprecated]
    if arguments.newest:
        ops = list({op.name: op for op in ops}.values())
    ops = [op for op in ops if digest(str(op)) % arguments.sample == 0]
    if not ops:
        parser.error("no operator version is selected")

    with ProcessPoolExecutor(arguments.jobs) as pool:
        found = pool.map(hunt_standard, [op.name for op in ops], [op.version for op in ops])
        mutants, unused = excuse([mutant for of_one_op in found for mutant in of_one_op], PATTERNS)
    print_mutants(mutants, arguments.list)
    print(f"\n{len(ops)} operator versions")
    share = print_table(mutants)
    is_whole = not (arguments.ops or arguments.newest or arguments.sample > 1)
    stale = unused if is_whole else []
    for pattern in stale:
        print(f"excused.toml: {pattern} matches no survivor")
    return 0 if 100 * share >= arguments.fail_under and not stale else 1


if __name__ == "__main__":
    sys.exit(main())
