"""Each shortcut that speed asks for gives what the long way gives."""

import json
import pickle

import numpy as np
import pytest

from onnx_conformance.cases.preparing import label_of, prepare
from onnx_conformance.generators.data.values import every_pattern, special_floats
from onnx_conformance.generators.recipes.stream import Stream
from onnx_conformance.ir import json_lines
from onnx_conformance.ir.types import ELEMENTS, FLOATS, TENSORS
from onnx_conformance.judging.evidence import SHOWN_ELEMENTS, preview
from onnx_conformance.judging.trials import Trial
from onnx_conformance.reference.bounds.answers import Bounded, Either
from onnx_conformance.reference.bounds.numerics import ulp
from onnx_conformance.reference.engine.subnormals import allowing_flush
from onnx_conformance.reference.parts.conversion import convert
from onnx_conformance.reports.analysis.tables import Table
from onnx_conformance.results.result import Result
from support.cases import unvaried


def described(answer):
    if isinstance(answer, Either):
        return [[described(it) for it in part] for part in (answer.right, answer.imprecise)]
    if isinstance(answer, Bounded):
        parts = answer.value, answer.exact, answer.bound, answer.slack
        return [np.asarray(it, np.float64).tobytes() for it in parts]
    return answer.tobytes() if isinstance(answer, np.ndarray) else pickle.dumps(answer)


# Softplus reads its opset, MaxPool its list of outputs, and If its subgraphs.
@pytest.mark.parametrize(
    "query", ["Softplus/1", "MaxPool/12:T=float32", "If/13:V=float32", "WrittenOutSwish", "Elu/6"]
)
def test_forms_that_share_their_work_get_the_same_trials(query):
    cases = sorted(unvaried(query), key=lambda it: hash(it.data_key))
    assert len({case.data_key for case in cases}) < len(cases)
    for case in cases:
        shared, alone = prepare(case), Trial.of_graph(label_of(case), case.graph(), case.form)
        assert shared.model.SerializeToString() == alone.model.SerializeToString(), case.id
        for mine, other in (
            (shared.inputs.values(), alone.inputs.values()),
            (shared.expected or (), alone.expected or ()),
        ):
            assert list(map(described, mine)) == list(map(described, other)), case.id


@pytest.mark.parametrize("name", sorted(FLOATS))
def test_the_table_of_spacings_agrees_with_the_formula(name):
    powers = np.ldexp(1.0, np.arange(-1074, 1024))
    sizes = np.concatenate([powers, np.nextafter(powers, 0), [np.inf, np.nan]])
    numbers, dtype = np.concatenate([sizes, -sizes]), ELEMENTS[name].dtype
    np.testing.assert_array_equal(ulp(numbers, dtype), ulp(numbers.astype(np.longdouble), dtype))


@pytest.mark.parametrize("has_orjson", [True, False])
@pytest.mark.parametrize("text", ["plain", "日本語 \u2028 🙂", "lone \udc80", 'a"\\\n\0'])
def test_a_line_of_json_is_what_the_standard_library_makes(monkeypatch, has_orjson, text):
    if not has_orjson:
        monkeypatch.setattr(json_lines, "orjson", None)
    value = {"id": text, "shape": (1, 2**63), "none": None}
    line = json_lines.dumps(value)
    assert line == json.dumps(value, separators=(",", ":")).encode()
    assert json_lines.loads(line) == json.loads(line)


def test_packed_ids_come_back_in_order():
    ids = [f"Add/14/{'long' * 20}\udc80:case={number}" for number in range(1000)]
    table = Table("Add", "", has_queries=True)
    for line, case_id in enumerate(ids):
        table.add(Result(case_id, "Add", 14, 14, "valid", "pass"), line, 0)
    assert table.ids() == ids


@pytest.mark.parametrize("name", sorted(TENSORS - {"string"}))
def test_evidence_spells_elements_as_numpy_does(name):
    element = ELEMENTS[name]
    if element.bits <= 16:
        numbers = every_pattern(element)[: 2 if name == "bool" else None]
    else:
        numbers = Stream(name).bits((2400,)).view(element.dtype)
    if element.family == "float" and element.bits > 16:
        powers = (10.0 ** np.arange(-8, 20)).astype(element.dtype)
        numbers = np.concatenate([numbers, powers, special_floats(element)])
    for start in range(0, numbers.size, SHOWN_ELEMENTS):
        shown = numbers[start : start + SHOWN_ELEMENTS]
        assert preview("x", numbers, start)["values"] == [str(it) for it in shown]


@pytest.mark.parametrize("name", ["float16", "bfloat16", "float32", "float64"])
@pytest.mark.parametrize("sign", [1, -1])
def test_the_least_and_the_greatest_subnormal_are_flushed_and_no_other_number(name, sign):
    element = ELEMENTS[name]
    tiny, normal = float(element.finfo.smallest_subnormal), float(element.finfo.smallest_normal)
    for size, is_flushed in ((tiny, True), (normal - tiny, True), (normal, False), (0.0, False)):
        x = np.array([[1, 3], [sign * size, 2]]).astype(element.dtype).T
        (answer,) = allowing_flush([x], lambda values: [values["x"]], {"x": x})
        assert isinstance(answer, Either) == is_flushed


@pytest.mark.parametrize("number", [-1.5, 2.0**63 - 1024, -(2.0**63), 2.0**63, 2.0**64 + 4096])
def test_a_float_keeps_its_low_bits_on_both_sides_of_int64(number):
    assert convert(np.array([number]), ELEMENTS["uint64"]).tolist() == [int(number) % 2**64]
