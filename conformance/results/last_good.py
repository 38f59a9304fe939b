"""Finds another version of a backend on which a case passed."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from onnx_conformance.results.runs import Run


@dataclass(frozen=True)
class GoodVersion:
    version: str
    is_later: bool  # than the one that fails, so that the fault is mended, and no regression


def last_good(
    runs: Iterable[Run], case_id: str, backend: str, options: Mapping[str, str], version: str
) -> GoodVersion | None:
    """The latest version before this one, or failing that, the first after it."""
    others = [
        run
        for run in runs
        if (run.info.backend, run.info.options) == (backend, options)
        if run.info.backend_version != version and not run.info.widened
    ]
    others.sort(key=lambda it: (_release(it.info.backend_version), it.info.started))
    earlier = [it for it in others if _release(it.info.backend_version) <= _release(version)]
    for run in [*reversed(earlier), *others[len(earlier) :]]:
        results = run.results(containing=json.dumps(case_id))
        if any(it.id == case_id and it.verdict == "pass" and not it.unstable for it in results):
            return GoodVersion(run.info.backend_version, is_later=run not in earlier)
    return None


def _release(version: str) -> list[int]:
    """Builds of one release, such as 0.5.1+ec744fe6d, are in the order of their runs."""
    found = re.search(r"[0-9]{1,9}(\.[0-9]{1,9})*", version)
    return list(map(int, found[0].split("."))) if found else []
