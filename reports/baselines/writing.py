"""Makes a baseline from a run, or brings one up to date."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from onnx_conformance.errors import UsageError
from onnx_conformance.reports.analysis.scores import is_sampled, narrowings
from onnx_conformance.reports.analysis.tables import IndexedRun
from onnx_conformance.reports.baselines.cases_file import CasesFile
from onnx_conformance.reports.baselines.checking import Baseline, Matcher, digests
from onnx_conformance.reports.baselines.exploring import add_findings, is_explored
from onnx_conformance.reports.baselines.file import (
    FOUND_UNSTABLE,
    STORED,
    UNSTABLE,
    BaselineFile,
    Entry,
    ListedFinding,
    joined,
)
from onnx_conformance.reports.baselines.listing import (
    Earlier,
    count_cases,
    drafts_of,
    hand_on_notes,
)
from onnx_conformance.reports.baselines.needs import needs_of
from onnx_conformance.results.causes import lasting_id
from onnx_conformance.results.verdicts import FATAL, is_regression

_RETIRED = "# No longer needed: "
_OLDER_ENTRIES = "Entries of an older baseline, which a whole run will sort into findings"


@dataclass(frozen=True)
class Written:
    file: BaselineFile
    added: int  # findings
    removed: int
    retired: int  # findings and queries that are gone, and whose notes now end the file


def write_baseline(index: IndexedRun, path: Path) -> Written:
    baseline = Baseline.load(path) if path.exists() else Baseline(BaselineFile(), None)
    file, before = baseline.file, {it.id for it in baseline.file.findings}
    file.cases = file.cases or f"{path.stem}.cases"
    if file.cases == path.name:
        file.cases += ".known"
    CasesFile.read(path.parent / file.cases)  # refuses a file of the user's

    if not is_explored(index):
        cases, retired = _accept(index, baseline)
    elif baseline.cases and file.format < 3:
        raise UsageError(f"{path} lists no findings yet. Run `baseline` on a `run` first.")
    else:
        cases, retired = baseline.cases or CasesFile(), 0
        add_findings(index, file, cases)
    path.parent.mkdir(parents=True, exist_ok=True)
    cases.write(path.parent / file.cases)
    file.write(path)
    now = {it.id for it in file.findings}
    return Written(file, len(now - before), len(before - now), retired)


def _accept(index: IndexedRun, baseline: Baseline) -> tuple[CasesFile, int]:
    """Changes the baseline's file. Returns its new cases, and how many notes it has retired."""
    file, matcher, info = baseline.file, Matcher(index), index.run.info
    is_partial = bool(narrowings(info) or is_sampled(info))
    earlier = list(_earlier_findings(baseline, matcher, is_partial))
    own = [it for it in file.entries if not _is_generated(it, baseline)]
    kept = [it for it in own if _still_holds(it, matcher)]
    lines_kept = {it.line for it in kept}
    dropped = {it.line: it for it in own if it.line not in lines_kept}
    earlier += [_as_earlier(it, matcher) for it in dropped.values()]
    needs = list(needs_of(index, matcher, [*kept, *(it for old in earlier for it in old.kept)]))
    drafts = drafts_of(index, needs, earlier, is_partial=is_partial)
    count_cases(drafts, earlier, matcher, is_partial=is_partial)
    retired = list(hand_on_notes(earlier, drafts))
    for old in retired:
        gone = dropped.get(old.listed.line, old.listed)
        file.closing += [*gone.above, _RETIRED + gone.to_toml()]

    file.findings = [it.listed for it in drafts]
    file.entries = _without_twins([*kept, *_unstable_generators(index)])
    cases = CasesFile(baseline.cases.known) if baseline.cases and is_partial else CasesFile()
    cases.entries = {it.listed.id: it.entries for it in drafts}
    cases.causes = {it.listed.id: list(it.causes) for it in drafts if it.causes}
    cases.known.add({it.op: [digest for _, digest in digests(it, it.judged)] for it in index})
    return cases, len(retired)


def _is_generated(entry: Entry, baseline: Baseline) -> bool:
    """Whether `baseline` wrote it when it listed queries, and nobody has touched it since."""
    is_older = baseline.file.format < 3 and baseline.cases is not None
    if not is_older or entry.section == UNSTABLE or entry.above:
        return False
    return entry.beside == FOUND_UNSTABLE or not (entry.beside or entry.is_list)


def _earlier_findings(baseline: Baseline, matcher: Matcher, is_partial: bool) -> Iterator[Earlier]:
    """After a partial run, their entries stay wherever they hold or were not reached.

    Any run of generated cases is partial as to stored ones.
    """
    file = baseline.file
    listed = [(it, baseline.entries_of(it)) for it in file.findings]
    if generated := [it for it in file.entries if _is_generated(it, baseline)]:
        listed.append((ListedFinding(lasting_id(_OLDER_ENTRIES), _OLDER_ENTRIES), generated))
    for finding, entries in listed:
        causes = baseline.cases.causes.get(finding.id, []) if baseline.cases else []
        may_stay = (it for it in entries if is_partial or it.section == STORED)
        kept = [it for it in may_stay if _still_holds(it, matcher)]
        yield Earlier(finding, matcher.unchanged(entries), causes, entries, kept)


def _as_earlier(entry: Entry, matcher: Matcher) -> Earlier:
    """Its comments go to the findings that now have its failures."""
    beside = "" if entry.beside == FOUND_UNSTABLE else entry.beside
    notes = ListedFinding(entry.query, line=entry.line, above=entry.above, beside=beside)
    return Earlier(notes, {} if entry.section == UNSTABLE else matcher.unchanged([entry]))


def _still_holds(entry: Entry, matcher: Matcher) -> bool:
    """An entry whose cases the run did not reach is kept."""
    verdicts = matcher.by_verdict([entry])
    if not verdicts or entry.section == UNSTABLE:
        return not matcher.is_obsolete(entry)
    if entry.beside == FOUND_UNSTABLE:
        return False
    others = verdicts.keys() - set(entry.verdicts)
    too_wide = any(is_regression(it, expected) for it in others for expected in entry.verdicts)
    return len(others) < len(verdicts) and not too_wide


def _unstable_generators(index: IndexedRun) -> Iterator[Entry]:
    for table in index:
        for path, verdicts in table.unstable_generators().items() if table.has_queries else ():
            yield Entry(UNSTABLE, path, verdicts, is_list=True)


def _without_twins(entries: list[Entry]) -> list[Entry]:
    """TOML allows a key once in a table."""
    unique: dict[tuple[str, str], Entry] = {}
    for entry in entries:
        twin = unique.setdefault((entry.section, entry.query), entry)
        if twin is not entry:
            # Alone, either of these excuses the other, and what is milder too.
            if not (twin.expected in FATAL and entry.expected in FATAL):
                twin.verdicts = tuple(dict.fromkeys(twin.verdicts + entry.verdicts))
            twin.above += entry.above
            twin.beside = joined(twin.beside, entry.beside, "  ")
    return list(unique.values())
