"""The reference against onnx's official single-node cases, through `run --cases`."""

import json
import warnings

import numpy as np
import onnx
import pytest
from onnx.backend.test.case.node import collect_testcases

from onnx_conformance.ir import value_files
from onnx_conformance.ir.protos import read_type
from onnx_conformance.ir.values import from_plain
from support import exceptions
from support.commands import call, results


def plain(value):
    if isinstance(value, list):
        return [plain(item) for item in value]
    if value is None or isinstance(value, dict):
        return value
    array = np.asarray(value)
    if array.dtype.kind in "OUS":
        texts = [it.decode() if isinstance(it, bytes) else str(it) for it in array.flat]
        return np.array(texts, object).reshape(array.shape)
    return array


def serialized(value, declared):
    if isinstance(value, onnx.TensorProto):
        return value.SerializeToString()
    return value_files.serialize(from_plain(plain(value), read_type(declared.type)), declared.name)


def write_case(case, folder):
    data_set = folder / "test_data_set_0"
    data_set.mkdir(parents=True)
    onnx.save(case.model, folder / "model.onnx")
    (folder / "data.json").write_text(json.dumps({"rtol": case.rtol, "atol": case.atol}))
    graph, ((inputs, outputs),) = case.model.graph, case.data_sets
    for role, given, declared in (
        ("input", inputs, graph.input),
        ("output", outputs, graph.output),
    ):
        for position, value in enumerate(given):
            (data_set / f"{role}_{position}.pb").write_bytes(serialized(value, declared[position]))


@pytest.mark.slow
def test_the_reference_passes_all_but_the_listed_exceptions(tmp_path):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = [case for case in collect_testcases(None) if len(case.model.graph.node) == 1]
    for case in cases:
        write_case(case, tmp_path / "cases" / case.name)

    call(
        "run",
        "--backend=reference",
        "--cases",
        tmp_path / "cases",
        "-n1",
        "--out",
        tmp_path / "run",
    )
    found = results(tmp_path / "run")
    assert len(found) == len(cases) >= 1575
    failed = {name: it["detail"] for name, it in found.items() if it["verdict"] != "pass"}
    assert {name: failed[name] for name in failed.keys() - exceptions.OFFICIAL.keys()} == {}
    assert exceptions.OFFICIAL.keys() <= failed.keys(), "an exception is no longer needed"
