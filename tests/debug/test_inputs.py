"""The inputs of `debug`, read and made, and what it says of those that do not fit."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from onnx_conformance.debug.input_files import read_inputs
from onnx_conformance.debug.loading import open_model
from onnx_conformance.debug.made_inputs import Wishes, choices_of_inputs
from onnx_conformance.debug.values import Shelf, Spilled
from onnx_conformance.errors import UsageError
from support.debugging import model_of

MODEL = """g (int64[batch, seq] ids, float[batch, seq] mask) => (float[batch, seq] y)
    <float[3] table = {1, 2, 3}>
    { same = Identity(ids) a = Gather(table, same) y = Mul(a, mask) }"""
IDS, MASK = np.array([[0, 2]]), np.array([[1, 0]], np.float32)


@pytest.fixture
def network(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(model_of(MODEL), "m.onnx")
    return open_model(tmp_path / "m.onnx")


def made(network, given=None, **wishes):
    inputs = next(choices_of_inputs(network, given or {}, Wishes(**wishes)))
    return {name: it.value for name, it in inputs.items()}


def test_made_inputs_are_valid_and_follow_wishes(network):
    inputs = made(network)
    assert inputs["ids"].shape == (1, 16) and set(inputs["ids"].flat) == {0, 1, 2}
    assert set(inputs["mask"].flat) == {0, 1}
    assert made(network, {"ids": IDS})["mask"].shape == (1, 2)
    assert made(network, shapes={"ids": (3, 5)})["mask"].shape == (3, 5)
    assert made(network, sizes={"seq": 4}, ranges={"ids": (2, 2)})["ids"].tolist() == [[2] * 4]


def test_each_kind_of_file(network, tmp_path):
    np.savez("named.npz", mask=MASK, ids=IDS)
    np.savez("numbered.npz", IDS, MASK)
    np.save("ids.npy", IDS.astype(">i8"))
    np.save("other.npy", MASK)
    (tmp_path / "case/test_data_set_0").mkdir(parents=True)
    for name, value in {"input_0": IDS, "input_1": MASK, "output_0": MASK}.items():
        onnx.save_tensor(numpy_helper.from_array(value), f"case/test_data_set_0/{name}.pb")
    for sources in ("named.npz", "numbered.npz", "ids.npy mask=other.npy", "case"):
        found = read_inputs(network, sources.split())
        np.testing.assert_array_equal(found["ids"], IDS, strict=True)
        np.testing.assert_array_equal(found["mask"], MASK, strict=True)


@pytest.mark.parametrize(
    ("arrays", "words"),
    [
        ({"idz": IDS}, "names 'idz', which is no input. The model has: ids, mask"),
        ({"mask": MASK.astype(float)}, "is float64, and the model wants float32"),
        ({"ids": IDS[0]}, r"has the shape \[2\], and the model wants \[batch, seq\]"),
        ({"ids": np.array([None])}, "holds Python objects"),
    ],
)
def test_inputs_that_do_not_fit(network, arrays, words):
    np.savez("in.npz", **arrays)
    with pytest.raises(UsageError, match=words):
        made(network, read_inputs(network, ["in.npz"]))


def test_an_index_out_of_range_is_not_the_backends_fault(debug):
    debug(MODEL, "--range=ids=5:9", status=2)
    assert "not valid on these inputs, at the Gather node a" in debug.printed


@pytest.mark.parametrize(
    ("nodes", "words"),
    [
        ("y = Neg(lost)", "the node y reads 'lost'"),
        ("a = Neg(y) y = Neg(a)", "cycle"),
        ("a = Neg(x)", "nothing gives its output 'y'"),
        ("y = Neg(x) y = Abs(x)", "'y' is given a value twice"),
    ],
)
def test_a_damaged_graph(debug, nodes, words):
    debug(f"g (float[2] x) => (float[2] y) {{ {nodes} }}", status=2)
    assert words in debug.printed


def test_damaged_external_data(debug):
    model, path = model_of(MODEL), debug.folder / "external.onnx"
    model.graph.initializer[0].CopyFrom(numpy_helper.from_array(np.ones(3, "f"), "table"))
    onnx.save(model, path, save_as_external_data=True, location="w", size_threshold=0)
    (debug.folder / "w").write_bytes(b"1234")
    debug(path, status=2)
    assert "w is cut short: it has 4 bytes, and needs 12" in debug.printed
    (debug.folder / "w").unlink()
    debug(path, status=2)
    assert "there is no such file" in debug.printed


def test_files_of_the_users_are_not_replaced(debug):
    (debug.out / "faults").mkdir(parents=True)
    debug(MODEL, status=2)
    assert "is not from a report" in debug.printed


def test_values_past_the_limit_wait_on_disk():
    first, second = np.arange(20_000.0), -np.arange(20_000.0).reshape(2, -1).T
    with Shelf(first.nbytes) as shelf:
        assert shelf.put(first) is first
        spilled = shelf.put(second)
        assert isinstance(spilled, Spilled)
        np.testing.assert_array_equal(shelf.take(spilled), second, strict=True)


@pytest.mark.slow
def test_an_untrue_declaration_is_not_the_backends_fault(debug):
    debug("g (float[2] x) => (float[2] y) <int64[2] a> { a = Neg(x) y = Abs(a) }", status=2)
    assert "a is declared as int64, but is float32" in debug.printed
