"""What there is to say about one run, in any format."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from onnx_conformance.reports.analysis.changes import Changes
from onnx_conformance.reports.analysis.findings import Finding, find, top_lines
from onnx_conformance.reports.analysis.gate import Gate, unfinished
from onnx_conformance.reports.analysis.levels import LevelScore, level_scores
from onnx_conformance.reports.analysis.scores import (
    Scores,
    backend_label,
    caveats,
    chosen_options,
    operator_scores,
    pattern_scores,
)
from onnx_conformance.reports.analysis.tables import IndexedRun
from onnx_conformance.reports.baselines.checking import Check
from onnx_conformance.reports.text import listing, one_line, percent, plural
from onnx_conformance.results.result import BROKEN_CASE_STAGE, SUITE_FAULT, Result
from onnx_conformance.results.runs import Run, RunInfo
from onnx_conformance.systems.shells import join_command

FINDINGS_IN_TERMINAL = 5
# Without this, a rerun of one case would take the place of the run that it came from.
RERUN_FOLDER = "conformance-results/rerun"


@dataclass(frozen=True)
class Summary:
    index: IndexedRun
    changes: Changes | Check | None = None  # with an earlier run or a baseline
    gate: Gate | None = None

    @classmethod
    def gated(
        cls, index: IndexedRun, changes: Changes | Check | None, least: float | None
    ) -> Summary:
        """`least` is the score that `--fail-under` asks for."""
        objections = changes.objections if changes else unfinished([index.run])
        score = operator_scores(index).score
        if least is not None and not (score is not None and score >= least):
            reached = "nothing was scored" if score is None else f"the score is {score:.2f}%"
            objections.append(f"{reached}, and --fail-under asks for {least:g}%")
        return cls(index, changes, Gate([*objections, *_unsoundness(index)]))

    @classmethod
    def as_stored(cls, index: IndexedRun) -> Summary:
        """With the decision that was taken when the run ended, if a gate was asked for."""
        stored = index.run.info.gate
        if stored is None:
            return cls(index)
        objections = stored.get("objections")
        if not isinstance(objections, list):
            objections = ["the run ended before the gate was judged"]
        return cls(index, gate=Gate([str(it) for it in objections]))

    @property
    def info(self) -> RunInfo:
        return self.index.run.info

    @property
    def label(self) -> str:
        return backend_label(self.info)

    @property
    def caveats(self) -> list[str]:
        return caveats(self.info)

    @cached_property
    def scores(self) -> Scores:
        return operator_scores(self.index)

    @cached_property
    def patterns(self) -> Scores | None:
        return pattern_scores(self.index)

    @cached_property
    def levels(self) -> list[LevelScore]:
        return level_scores(self.index)

    @property
    def core(self) -> LevelScore | None:
        return self.levels[0] if self.levels and self.levels[0].operators else None

    @cached_property
    def broken_claims(self) -> int | None:
        """How many valid cases inside the run's scope are unsupported. None without a scope."""
        if not self.info.selection.get("scope"):
            return None
        return sum(table.having(["unsupported"]).bit_count() for table in self.index)

    @property
    def claim(self) -> str:
        if not self.broken_claims:
            return ""
        cases = plural(self.broken_claims, "case")
        return f"Broken claims: the backend refuses {cases} inside the scope as unsupported."

    @cached_property
    def findings(self) -> list[Finding]:
        return find(self.index)

    @property
    def score(self) -> float | None:
        """The headline percentage, or None if no operator's case was scored."""
        return self.scores.score

    def score_lines(self) -> list[str]:
        lines = [self.label]
        if self.exploration:
            notes = [f"  Note: {it}" for it in self.caveats]
            return [
                *lines,
                f"Graphs: {describe_counts(self.scores.counts)}",
                self.exploration,
                *notes,
            ]
        for noun, scores in (("operator", self.scores), ("pattern", self.patterns)):
            if scores and (scores.counts or not self.patterns):
                lines += [
                    f"Score {percent(scores.score)} on {plural(scores.operators, noun)}"
                    f" (support {percent(scores.support)},"
                    f" correctness {percent(scores.correctness)})",
                    f"  Valid cases: {describe_counts(scores.counts)}",
                ]
        if levels := [f"{it.name} {percent(it.score)}" for it in self.levels if it.operators]:
            lines.append(f"Levels: {', '.join(levels)}")
        if self.core and self.core.obstacles:
            names = listing([it.op for it in self.core.obstacles])
            failing = f"{len(self.core.obstacles)} of {plural(self.core.operators, 'operator')}"
            lines.append(f"  Short of core in {failing}: {names}")
        return lines + [self.claim] * bool(self.claim) + [f"  Note: {it}" for it in self.caveats]

    @property
    def exploration(self) -> str:
        """A sentence on what `explore` covered, if this is its run."""
        if not self.info.explored:
            return ""
        count = defaultdict(int, self.info.explored)
        common = count["common_operators"]
        return (
            f"Judged {count['operators']} of {plural(count['operators_in_scope'], 'operator')},"
            f" in {plural(count['pairs'], 'ordered pair')}"
            f" and {plural(count['triples'], 'triple')}."
            f" Among the {common} common ones: {count['common_pairs']:,} of {common**2:,} pairs"
            f" and {count['common_triples']:,} of {common**3:,} triples. Not all can meet."
        )

    @cached_property
    def instability(self) -> str:
        """A sentence on the cases that give another result when they are run again, if any do."""
        counts = {table.op: table.unstable.bit_count() for table in self.index if table.unstable}
        if not counts:
            return ""
        cases, names = plural(sum(counts.values()), "case"), listing(list(counts))
        return one_line(f"Unstable when run again: {cases}, of {names}.", 300)

    def lines(self) -> list[str]:
        lines = self.score_lines() + [f"  {self.instability}"] * bool(self.instability)
        if not self.findings:
            return [*lines, "No findings."]
        heading = f"{plural(len(self.findings), 'finding')}:"
        lines += [heading, *top_lines(self.findings, FINDINGS_IN_TERMINAL)]
        return lines + [self.undiagnosed] * bool(self.undiagnosed)

    @property
    def undiagnosed(self) -> str:
        """A sentence on the failures that diagnosis did not reach, if there are any."""
        found = self.index.diagnoses
        if not (found and found.unreached):
            return ""
        cases = plural(found.unreached, "failing case")
        return (
            f"Diagnosis did not reach {cases} in {found.seconds:.0f} s. --diagnose gives it longer."
        )


def _unsoundness(index: IndexedRun) -> list[str]:
    found = []
    if any(table.having([SUITE_FAULT], kind=None) for table in index):
        found.append("the suite itself failed on some cases")
    is_stored = index.run.info.selection.get("cases")
    if is_stored and any(index.run.results(containing=f'"stage":"{BROKEN_CASE_STAGE}"')):
        found.append("some stored cases could not be read")
    return found


def describe_counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {verdict}" for verdict, count in counts.items()) or "none"


def backend_arguments(info: RunInfo) -> list[str]:
    """The arguments that choose this run's backend again."""
    arguments = ["--backend", info.backend]
    for key, value in chosen_options(info).items():
        arguments += ["--option", f"{key}={value}"]
    return arguments + (["--python", info.python] if info.python else [])


def timeout_arguments(info: RunInfo) -> list[str]:
    return [] if info.timeout is None else ["--timeout", str(info.timeout).removesuffix(".0")]


def rerun_arguments(info: RunInfo) -> list[str]:
    widened = [part for bound in info.widened for part in ("--widen", str(bound))]
    memory = [] if info.memory_mb is None else ["--memory", str(info.memory_mb)]
    limits = [*timeout_arguments(info), *memory]
    return [*backend_arguments(info), *limits, *widened, "--out", RERUN_FOLDER]


def rerun_command(info: RunInfo, result: Result) -> str:
    stored = info.selection.get("cases")
    case = ["--cases", f"{stored}/{result.id}"] if stored else [result.id]
    return join_command(["onnx-conformance", "run", *case, *rerun_arguments(info)])


def finding_command(run: Run, finding_id: str) -> str:
    """Runs all the cases of a finding again. Stored cases have no such command."""
    if run.info.selection.get("cases"):
        return ""
    chosen = ["--failed-in", str(run.folder), "--finding", finding_id]
    return join_command(["onnx-conformance", "run", *chosen, *rerun_arguments(run.info)])
