"""Profiles, forms, ids and data."""

import hashlib
from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import numpy_helper

from onnx_conformance.cases.preparing import prepare
from onnx_conformance.cases.selection import find_case
from onnx_conformance.errors import UsageError
from onnx_conformance.generators.recipes.covering import Cover, Space
from onnx_conformance.generators.recipes.stream import Stream
from onnx_conformance.ids import WORD, Query, format_id
from onnx_conformance.ir.packing import pack, unpack
from onnx_conformance.ir.protos import make_tensor, read_tensor
from onnx_conformance.ir.types import ELEMENTS
from support.cases import unvaried

quick = settings(max_examples=60, derandomize=True, database=None, deadline=None)
words = st.text("abcXY019_.+-", min_size=1, max_size=6)


def cases(query, profile="standard"):
    return unvaried(query, profile=profile)


def tuples_in(rows, size):
    return {group for row in rows for group in combinations(sorted(row.items()), size)}


@pytest.mark.parametrize("strength", [2, 3])
@quick
@given(sizes=st.lists(st.integers(1, 4), min_size=3, max_size=5), data=st.data())
def test_a_cover_holds_every_possible_combination_and_no_conflict(strength, sizes, data):
    axes = {f"axis{number}": tuple(range(size)) for number, size in enumerate(sizes)}
    choices = [(axis, value) for axis, values in axes.items() for value in values]
    pairs = [pair for pair in combinations(choices, 2) if pair[0][0] != pair[1][0]]
    space = Space(axes, data.draw(st.lists(st.sampled_from(pairs), max_size=3)))
    rows = [row for _, row in Cover(strength).complete([space])]
    assert all(map(space.allows, rows))
    assert tuples_in(rows, strength) == tuples_in(space.product({}, list(axes)), strength)


@pytest.mark.parametrize("query", ["Slice/13", "Pad/2", "Tile", "Identity/1"])
def test_each_profile_holds_the_one_above(query):
    smoke, standard, full = (
        {it.id for it in cases(query, p)} for p in ("smoke", "standard", "full")
    )
    assert smoke < standard < full


def test_standard_pairs_every_type_with_every_attribute_and_form():
    rows = [case.params for case in cases("DepthToSpace/13/blocks")]
    for axis in ("mode", "blocksize", "operands", "dims", "encoding", "defaults"):
        wanted = product({row["T"] for row in rows}, {row[axis] for row in rows})
        assert {(row["T"], row[axis]) for row in rows} == set(wanted)


@pytest.mark.parametrize(
    ("query", "kind"),
    [
        ("Reshape/14:target=copied_zero,allowzero=0,operands=constant,defaults=omitted", "valid"),
        ("Reshape/14:target=copied_zero,allowzero=0,operands=nodes,defaults=written", "valid"),
        ("Reshape/14:target=literal_zero,allowzero=1,operands=initializers", "valid"),
        ("Reshape/14:target=inferred,allowzero=1", "valid"),
        ("Reshape/5/attention_heads:dims=symbolic,operands=initializers", "valid"),
        ("Reshape/1:target=copied_zero", "valid"),
        ("Reshape/14:target=two_inferred", "invalid"),
        ("Reshape/14:target=zero_and_inferred,allowzero=1", "invalid"),
        ("Reshape/14:target=wrong_count", "invalid"),
        ("ConstantOfShape/9:T2=bool,encoding=typed", "valid"),
        ("ConstantOfShape/9:T2=bool,encoding=raw", "valid"),
        ("Slice/13:T=bool,operands=constant,encoding=typed", "valid"),
        ("Slice/13:T=bool,operands=constant,encoding=raw", "valid"),
    ],
)
def test_standard_holds_the_cases_that_backends_have_failed(query, kind):
    assert {case.kind for case in cases(query)} == {kind}


def slice_in(**changes):
    form = {
        "absent": "short",
        "dims": "static",
        "encoding": "raw",
        "operands": "inputs",
        "opset": 13,
    }
    params = {"T": "float32", "Tind": "int64", "range": "inner"} | form | changes
    return prepare(find_case(format_id("Slice", 13, "forward", params)))


def test_forms_change_how_a_model_is_written_and_not_its_answer():
    plain = slice_in()
    assert list(plain.inputs) == ["data", "starts", "ends", "axes"]
    nodes = slice_in(operands="nodes", absent="empty", dims="symbolic", opset=20)
    assert [node.op_type for node in nodes.model.graph.node] == ["Constant"] * 3 + ["Slice"]
    assert nodes.model.graph.node[-1].input[-1] == ""
    assert nodes.model.graph.input[0].type.tensor_type.shape.dim[0].dim_param
    assert nodes.model.opset_import[0].version == 20
    constant = slice_in(operands="constant", encoding="typed")
    assert not constant.inputs
    assert constant.model.graph.initializer[0].float_data
    for other in (nodes, constant):
        assert np.array_equal(other.expected[0], plain.expected[0])


@pytest.mark.parametrize(
    ("query", "ir_version"),
    [
        ("Reshape/5:operands=inputs,opset=7", 3),
        ("Reshape/5:operands=initializers,opset=7", 4),
        ("Reshape/14:opset=14", 7),
        ("Reshape/25:T=int2,opset=25", 13),
    ],
)
def test_a_model_has_the_lowest_ir_version_that_will_do(query, ir_version):
    assert prepare(cases(query)[0]).model.ir_version == ir_version


def test_data_is_the_same_everywhere():
    digest = hashlib.shake_128(b"seed#1").digest(8)
    assert Stream("seed").bits(()) == int.from_bytes(digest, "little")
    assert (
        hashlib.sha256(slice_in().inputs["data"].tobytes()).hexdigest()[:16] == "ad764d87b875405b"
    )


@quick
@given(
    op=words, generator=words, params=st.dictionaries(words.map(str.lower), words), data=st.data()
)
def test_an_id_is_matched_by_any_part_of_itself(op, generator, params, data):
    case_id = format_id(op, 7, generator, params)
    assert Query.parse(case_id) == Query(op, 7, generator, params)
    kept = {name: value for name, value in params.items() if data.draw(st.booleans())}
    path = [part if data.draw(st.booleans()) else None for part in (op, 7, generator)]
    query = Query(*path, kept)
    assert Query.parse(str(query)) == query
    assert Query.parse(str(query).swapcase()).matches(case_id)
    assert not Query(*path, {**kept, "absent_name": "1"}).matches(case_id)


@quick
@given(st.text("Ab1/:=,* ;$", max_size=12))
def test_any_text_is_a_harmless_query_or_a_usage_error(text):
    try:
        query = Query.parse(text)
    except UsageError as error:
        assert "Bad query" in str(error)
    else:
        assert all(WORD.fullmatch(word) for pair in query.params.items() for word in pair)


@pytest.mark.parametrize("name", [name for name in ELEMENTS if name != "string"])
@settings(quick, max_examples=10)
@given(count=st.integers(0, 9), seed=words)
def test_every_type_survives_both_encodings(name, count, seed):
    element = ELEMENTS[name]
    size = element.dtype.itemsize
    codes = Stream(seed).integers(
        (count * size,), 0, 1 if name == "bool" else 2 ** min(element.bits, 6) - 1
    )
    array = codes.astype(np.uint8).view(element.dtype)
    packed = pack(array, element.bits)
    assert packed == numpy_helper.from_array(array).raw_data
    assert unpack(packed, element.bits, element.dtype, (count,)).tobytes() == array.tobytes()
    for raw in (True, False):
        assert read_tensor(make_tensor(array, raw=raw)).tobytes() == array.tobytes()
