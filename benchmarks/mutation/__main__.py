"""Plant faults in the reference, and count how many the `standard` profile catches."""

from __future__ import annotations

import argparse
import os
import re
import sys
import tomllib
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from onnx_conformance.ir import schemas
from onnx_conformance.runner.job import digest
from onnx_conformance.selection import Selection

from .hunt import Mutant, hunt

TARGET = 0.99
EXCUSES = tomllib.loads(Path(__file__).with_name("excused.toml").read_text(encoding="utf-8"))


def excused(mutant: Mutant) -> Mutant:
    """A survivor that changes only answers which the specification does not fix."""
    patterns = (pattern for entry in EXCUSES.get("excuse", ()) for pattern in entry["mutants"])
    names = mutant.name, mutant.name.partition(":")[0]
    if mutant.fate == "survived" and any(fnmatchcase(it, p) for p in patterns for it in names):
        return replace(mutant, fate="excused")
    return mutant


def print_survivors(mutants: list[Mutant]) -> None:
    groups: dict[tuple[str, str], list[Mutant]] = defaultdict(list)
    for mutant in mutants:
        if mutant.fate == "survived":
            groups[re.sub(r"/.*", "", mutant.op), mutant.fault].append(mutant)
    for (name, fault), group in groups.items():
        versions = ",".join(dict.fromkeys(it.op.partition("/")[2] for it in group))
        scopes = list(dict.fromkeys(it.scope for it in group))
        where = "everywhere" if "" in scopes else " ".join(scopes)
        print(f"{name}/{versions}/{fault}: {len(group)} survive, {where}\n    {group[0].evidence}")


def print_table(mutants: list[Mutant]) -> float:
    counts = Counter((rule, it.fate) for it in mutants for rule in (it.rule, "all"))
    fates = ("killed", "survived", "excused", "harmless")
    print(f"{'':<20}" + "".join(f"{fate:>10}" for fate in fates))
    share = 1.0
    for rule in [*sorted({it.rule for it in mutants}), "all"]:
        killed, survived = counts[rule, "killed"], counts[rule, "survived"]
        share = killed / (killed + survived) if killed + survived else 1.0
        cells = "".join(f"{counts[rule, fate]:>10,}" for fate in fates)
        print(f"{rule:<20}{cells}{share:>9.2%}")
    return share


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ops", nargs="*", metavar="OP[/VERSION]")
    parser.add_argument("--sample", type=int, default=1, metavar="N", help="one version in N")
    parser.add_argument("-n", "--jobs", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    ops = [
        op
        for op in Selection.parse(arguments.ops).op_versions()
        if op.name in schemas.operators()
        and not op.deprecated
        and digest(str(op)) % arguments.sample == 0
    ]
    with ProcessPoolExecutor(arguments.jobs) as pool:
        found = pool.map(hunt, [op.name for op in ops], [op.version for op in ops])
        mutants = [excused(mutant) for of_one_op in found for mutant in of_one_op]
    print_survivors(mutants)
    print(f"\n{len(ops)} operator versions")
    return 0 if mutants and print_table(mutants) >= TARGET else 1


if __name__ == "__main__":
    sys.exit(main())
