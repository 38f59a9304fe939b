"""The text of a model, as evidence and `show` give it."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper, parser, printer

from onnx_conformance.ir.types import ELEMENTS
from onnx_conformance.judging.evidence import model_text

NARROW_FLOATS = [name for name, it in ELEMENTS.items() if it.family == "float" and it.bits <= 16]


def model_of(nodes=(), initializers=(), **fields):
    return helper.make_model(helper.make_graph(nodes, "g", [], [], initializers), **fields)


def tensor(type_name, values, name="w"):
    return numpy_helper.from_array(np.array(values).astype(ELEMENTS[type_name].dtype), name)


def listed(text):
    return text.partition("=  {")[2].partition("}")[0].split(",")


@pytest.mark.parametrize("is_raw", [True, False])
@pytest.mark.parametrize("name", NARROW_FLOATS)
def test_narrow_floats_are_numbers(name, is_raw):
    values = [[0.5, 1], [2, 4]]
    typed = helper.make_tensor("w", ELEMENTS[name].code, (2, 2), np.ravel(values))
    model = model_of(initializers=[tensor(name, values) if is_raw else typed])
    before = model.SerializeToString()
    text = model_text(model)
    assert f"<{name}[2,2] w =" in text
    assert list(map(float, listed(text))) == [0.5, 1, 2, 4]
    assert text.endswith(f"# Constants of {name} are shown as numbers, which is not ONNX's syntax.")
    assert model.SerializeToString() == before


@pytest.mark.parametrize(
    ("name", "values", "shown"),
    [
        ("int4", [-8, 7, 1], ["-8", "7", "1"]),
        ("uint2", [3, 0, 1], ["3", "0", "1"]),
        ("complex64", [1 + 2j], ["(1+2j)"]),
        ("float16", [-0.0, np.nan, -np.inf], ["-0.0", "nan", "-inf"]),
        ("float16", 1.5, ["1.5"]),
    ],
)
def test_other_constants_that_the_printer_hides(name, values, shown):
    assert listed(model_text(model_of(initializers=[tensor(name, values)]))) == shown


def test_constants_are_found_wherever_they_are():
    def constant(value):
        return helper.make_node("Constant", [], ["c"], value=tensor("float16", [value], ""))

    branch = helper.make_graph([constant(1.5)], "b", [], [], [tensor("float16", [2.5])])
    function = helper.make_function("local", "f", [], ["c"], [constant(3.5)], [])
    nodes = [helper.make_node("If", ["c"], ["y"], then_branch=branch), constant(4.5)]
    text = model_text(model_of(nodes, functions=[function]))
    assert all(f"{{{value}}}" in text for value in (1.5, 2.5, 3.5, 4.5))


@pytest.mark.parametrize("name", ["a, b", 'int64[1] {7} "\n', "x" * 50])
def test_any_name_is_kept(name):
    model = model_of(initializers=[tensor("float16", [1.5], name)])
    assert model_text(model).startswith(printer.to_text(model).replace("15872", "1.5"))


def test_other_models_are_as_the_printer_writes_them():
    model = parser.parse_model("""
        <ir_version: 10, opset_import: ["" : 21]>
        g (float16[2] x) => (float16[2] y) <int64[1] s = {2}, string t = {"float16[1] {15872}..."}>
        { y = Reshape(x, s) }""")
    assert model_text(model) == printer.to_text(model)


def test_data_that_cannot_be_read_is_left_to_the_printer():
    short = helper.make_tensor("w", TensorProto.FLOAT16, [2], [1, 2])
    elsewhere = tensor("float16", [1, 2])
    short.dims[0] = 3
    elsewhere.data_location = TensorProto.EXTERNAL
    elsewhere.external_data.add(key="location", value="...")
    model = model_of(initializers=[short, elsewhere])
    assert model_text(model) == printer.to_text(model)


def test_a_long_model_keeps_every_node_and_name():
    names = [f"v{number}" for number in range(300)]
    nodes = [helper.make_node("Relu", ["x"], [name]) for name in names]
    model = model_of([*nodes, helper.make_node("Sum", names, ["y"])])
    assert model_text(model) == printer.to_text(model)


def test_a_long_model_loses_only_the_middles_of_its_data():
    words = [f"word, {number}" for number in range(1000)]
    node = helper.make_node("Op", ["x"], ["y"], ints=range(1000), long="ab" * 5000, words=words)
    initializers = [tensor("float32", range(10_000)), tensor("int64", [7], "last")]
    text = model_text(model_of([node], initializers))
    assert "float[10000] w =  {0.0,1.0,2.0,3.0,4.0,5.0,6.0,7.0, ... 9984 more ..., 9992.0," in text
    assert "9999.0}, int64[1] last =  {7}>" in text
    assert "[0,1,2,3,4,5,6,7, ... 984 more ..., 992,993,994,995,996,997,998,999]" in text
    assert '"word, 7", ... 984 more ..., "word, 992"' in text
    assert '"word, 999"]> (x)' in text
    assert len(text) < 1000
    assert text.endswith("stands for a part left out, and is not ONNX's syntax.")
