"""What the experiments claim must be knowable, and must include what users rely on."""

import numpy as np
import pytest
from onnx import parser

from onnx_conformance.graphs.graph import Graph
from onnx_conformance.judging.knowable import knowable_shapes


def ones(*shape):
    return np.ones(shape, np.float32)


def knowable(inputs, body, constants="", **feeds):
    model = parser.parse_model(
        f'<ir_version: 8, opset_import: ["": 18]> g ({inputs}) => (y) <{constants}> {{ {body} }}'
    )
    (known,) = knowable_shapes(Graph.of_model(model, feeds))
    return known and ["|".join(sorted(it)) if isinstance(it, frozenset) else it for it in known]


def test_reshape_forwards_the_symbols_that_it_copies():
    constants = "int64[4] s = {0, 0, 12, 64}"
    found = knowable("float[B,S,768] x", "y = Reshape(x, s)", constants, x=ones(2, 3, 768))
    assert found == ["B", "S", 12, 64]


def test_a_product_or_an_unnamed_size_is_not_asked_for():
    assert knowable("float[B,S,4] x", "y = Flatten<axis=2>(x)", x=ones(2, 1, 4)) == [None, 4]
    assert knowable("float[?,3] x", "y = Transpose(x)", x=ones(2, 3)) == [3, None]


def test_sizes_that_must_agree_have_either_name():
    found = knowable(
        "float[A,1] a, float[B,2] b", "y = Concat<axis=1>(a, b)", a=ones(5, 1), b=ones(5, 2)
    )
    assert found == ["A|B", 3]


@pytest.mark.parametrize(("first", "second"), [(3, 3), (3, 1), (1, 1)])
def test_two_symbols_may_broadcast_either_way(first, second):
    assert knowable("float[A] a, float[B] b", "y = Add(a, b)", a=ones(first), b=ones(second)) == [
        None
    ]


@pytest.mark.parametrize(("end", "size"), [(1, None), (100, None), (10**7, None), (2**63 - 1, "N")])
def test_a_slice_forwards_a_size_only_if_it_has_no_end(end, size):
    constants = f"int64[1] s = {{0}}, int64[1] e = {{{end}}}"
    assert knowable("float[N] x", "y = Slice(x, s, e)", constants, x=ones(3)) == [size]


def test_a_shape_that_is_fed_settles_no_size():
    # Every other shape that is tried is invalid, or gives the same result.
    found = knowable(
        "float[2,3] x, int64[2] s", "y = Reshape(x, s)", x=ones(2, 3), s=np.array([0, 3])
    )
    assert found in (None, [None, None])
    assert knowable("int64[2] s", "y = ConstantOfShape(s)", s=np.array([2, 3])) == [None, None]


def test_a_rank_may_depend_on_an_open_size():
    assert knowable("int64[N] s", "y = ConstantOfShape(s)", s=np.array([2, 3])) is None
    assert knowable("float[N,3] x", "y = Squeeze(x)", x=ones(2, 3)) is None
    assert knowable("float[1,3] x", "y = Squeeze(x)", x=ones(1, 3)) == [3]


def test_values_of_data_do_not_hide_a_shape():
    assert knowable("float[N,3] x", "y = Neg(x)", x=ones(0, 3)) == ["N", 3]
