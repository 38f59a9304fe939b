"""Joins the shards of one run."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from onnx_conformance.errors import UsageError
from onnx_conformance.results.causes import Diagnoses
from onnx_conformance.results.runs import Run, difference
from onnx_conformance.runner.job import digest
from onnx_conformance.runner.recorder import Recorder

_LINES_AT_ONCE = 1000


def merge_shards(shards: Sequence[Run], out: Path) -> Run:
    _check_shards(shards, out)
    first = shards[0].info
    info = replace(
        first,
        shard=None,
        complete=False,
        gate=None,
        times={},
        started=min(shard.info.started for shard in shards),
        seconds=max(shard.info.seconds for shard in shards),
    )
    versions = {
        "suite": first.suite_version,
        "onnx": first.onnx_version,
        "backend": first.backend_version,
    }
    with Recorder(out, info) as recorder:
        for shard in shards:
            recorder.add_times(shard.info.times)
            results = shard.results()
            while part := list(islice(results, _LINES_AT_ONCE)):
                lines = "".join(f"{result.to_line()}\n" for result in part)
                recorder.append(versions, lines, [digest(result.id) for result in part])
        if diagnosed := [it for shard in shards if (it := Diagnoses.read(shard.folder))]:
            Diagnoses.joined(diagnosed).write(out)
        return recorder.finish(
            complete=all(shard.info.complete for shard in shards),
            left_out=sum(shard.info.left_out for shard in shards),
        )


def _check_shards(shards: Sequence[Run], out: Path) -> None:
    first = shards[0]
    by_number: dict[int, Run] = {}
    count = first.info.shard[1] if first.info.shard else 0
    for shard in shards:
        folder, info = shard.folder, shard.info
        if info.shard is None:
            raise UsageError(f"{folder} is not a shard: it was run without --shard.")
        if folder.resolve() == out.resolve():
            raise UsageError(f"{folder} is one of the shards. Choose another --out.")
        number = info.shard[0]
        if info.shard[1] != count:
            raise UsageError(
                f"{folder} is one of {info.shard[1]} shards, {first.folder} of {count}."
            )
        if found := difference(first.info, info, ignoring=("shard",)):
            raise UsageError(f"{first.folder} does not match {folder}: {found}.")
        if number in by_number:
            other = by_number[number].folder
            raise UsageError(f"Shard {number}/{count} is given twice: {other} and {folder}.")
        if info.was_stopped:
            raise UsageError(f"Shard {number}/{count} in {folder} is unfinished. --resume it.")
        by_number[number] = shard
    if missing := [f"{it}/{count}" for it in range(1, count + 1) if it not in by_number]:
        raise UsageError(f"Missing shards: {', '.join(missing)}.")
