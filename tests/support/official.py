"""onnx's official node cases, which it builds in memory."""

import os
import pickle
import warnings
from dataclasses import dataclass

import numpy as np
import onnx

from onnx_conformance.ir.protos import read_tensor, read_type
from onnx_conformance.ir.values import from_plain


@dataclass
class OfficialCase:
    name: str
    op: str
    model: onnx.ModelProto
    inputs: dict
    outputs: list
    rtol: float
    atol: float


def _plain(value):
    if isinstance(value, onnx.TensorProto):
        return read_tensor(value)
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if value is None or isinstance(value, dict):
        return value
    array = np.asarray(value)
    if array.dtype.kind in "OUS":
        texts = [it.decode() if isinstance(it, bytes) else str(it) for it in array.flat]
        return np.array(texts, object).reshape(array.shape)
    return array


def _values(declared, given):
    return [
        from_plain(_plain(it), read_type(info.type))
        for info, it in zip(declared, given, strict=True)
    ]


def _collect():
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        collected = collect_testcases(None)
    for case in collected:
        graph = case.model.graph
        if len(graph.node) == 1:
            ((inputs, outputs),) = case.data_sets
            names = [info.name for info in graph.input]
            feeds = dict(zip(names, _values(graph.input, inputs), strict=True))
            op = graph.node[0].op_type
            expected = _values(graph.output, outputs)
            yield OfficialCase(case.name, op, case.model, feeds, expected, case.rtol, case.atol)


def single_node_cases(cache_folder):
    """Building them takes many seconds, so they are kept between runs."""
    path = cache_folder / f"onnx-{onnx.__version__}-numpy-{np.__version__}.pickle"
    if not path.exists():
        draft = path.with_suffix(f".{os.getpid()}")
        draft.write_bytes(pickle.dumps(list(_collect())))
        draft.replace(path)
    return pickle.loads(path.read_bytes())
