"""Scopes and levels: their files, what they select, and what a run says of them."""

import hashlib
import json
from itertools import product

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from onnx_conformance.cases.preparing import prepare
from onnx_conformance.cases.selection import Selection, find_case
from onnx_conformance.errors import UsageError
from onnx_conformance.graphs.reading import nodes_of
from onnx_conformance.ir import schemas
from onnx_conformance.scopes.levels import LEVELS, find_scope, level
from onnx_conformance.scopes.reading import parse_scope
from onnx_conformance.scopes.scope import has_type
from support.commands import call, results

# Each has a valid case for every choice of its types, and is quick to plan.
OPERATORS = ["Abs", "Neg", "Flatten", "ConstantOfShape", "Tile", "Where", "Not", "Size", "Trilu"]
TYPES = ["float32", "int64", "bool", "float16", "uint8", "bfloat16", "string"]
CLEAN = """format = 1
opsets = "13-21"
types = ["float32", "int64"]
operators = ["Conv", "Slice"]

[limits.Conv]
ranks = 4
attributes.group = [1]
"""


def selection_in(text, **fields):
    return Selection(scope=parse_scope(text, "test"), is_replanned=True, **fields)


def content(scope):
    return {name: value for name, value in vars(scope).items() if name not in ("name", "text")}


@settings(max_examples=8, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(
    operators=st.sets(st.sampled_from(OPERATORS), min_size=1, max_size=2),
    types=st.sets(st.sampled_from(TYPES), min_size=1, max_size=4),
    opsets=st.sets(st.integers(1, 29), min_size=1, max_size=3),
    profile=st.sampled_from(["standard", "quick", "smoke"]),
    is_static=st.booleans(),
)
def test_a_scope_selects_nothing_outside_and_leaves_no_cell_empty(
    operators, types, opsets, profile, is_static
):
    entries = {"operators": operators, "types": types, "opsets": opsets}
    text = "".join(f"{key} = {json.dumps(sorted(it))}\n" for key, it in entries.items())
    text += f"static_shapes = {json.dumps(is_static)}"
    met = set()
    for case in selection_in(text, ops=tuple(operators), profile=profile).cases():
        assert case.form.dims == "static" or not is_static
        assert case.form.opset in opsets and set(case.types.values()) <= types, case.id
        if case.kind == "valid":
            for node in nodes_of(prepare(case).model):
                typed = {
                    name for it, name in node.typed_formals() if it.type in node.op.type_params
                }
                assert node.op.name in operators and typed - {None} <= types, case.id
            met |= {(case.op.name, case.form.opset, *it) for it in case.types.items()}

    due = set()
    for name, opset in product(operators, opsets):
        for op in (it for it in schemas.versions_of(name) if opset in it.opsets):
            allowed = {param: types & set(names) for param, names in op.type_params.items()}
            if all(allowed.values()):
                due |= {(name, opset, param, it) for param in allowed for it in allowed[param]}
    assert met == due


@pytest.mark.parametrize(
    "filters",
    [
        {"ops": ["ConstantOfShape"], "opsets": ["13"], "dtypes": ["bool"]},
        {"ops": ["Slice"], "opsets": ["13"], "dtypes": ["bool"], "profile": "smoke"},
        {"ops": ["Conv"], "opsets": ["17"], "profile": "smoke"},
        {"ops": ["Abs"], "opsets": ["26"], "dtypes": ["uint16"], "profile": "quick"},
    ],
)
def test_filters_fill_their_cells_with_ids_that_resolve(filters):
    valid = [it for it in Selection.parse(**filters).cases() if it.kind == "valid"]
    assert {str(it.form.opset) for it in valid} == set(filters["opsets"])
    assert prepare(find_case(valid[-1].id)).model == prepare(valid[-1]).model


def test_a_version_borrows_the_variations_of_one_outside_the_scope():
    generators = {it.generator for it in Selection.parse(ops=["Flatten"], opsets=["21"]).cases()}
    assert {"every_axis.sizes", "every_axis.reruns", "every_axis.subgraph"} <= generators


def test_the_limits_of_an_operator_hold_in_every_model():
    text = CLEAN + 'constant = "W"\nstatic_shapes = true\n[[exclude]]\ncases = "*:bias=1"'
    cases = list(selection_in(text, ops=("Conv",), profile="quick").cases())
    assert len(cases) > 20 and not any(it.params.get("bias") == "1" for it in cases)
    for node in (node for it in cases for node in nodes_of(prepare(it).model)):
        if node.op.name == "Conv":
            x, w = node.inputs[:2]
            assert len(x.dims) == 4 and all(isinstance(it, int) for it in x.dims) and w.is_constant
            assert all(it.i == 1 for it in node.proto.attribute if it.name == "group")


def test_a_pattern_lies_in_a_scope_that_has_all_its_operators():
    def activations(*operators):
        text = f"operators = {json.dumps(operators)}"
        selection = selection_in(text, ops=("ConvIntoActivation",), has_variations=False)
        return {it.params["then"] for it in selection.cases()}

    assert activations("Conv") == set()
    assert activations("Conv", "Relu") == {"Relu"}


def test_a_container_must_be_named():
    assert not has_type({"float32"}, "seq.float32")
    assert has_type({"float32", "seq"}, "seq.float32") and has_type({"seq.bool"}, "seq.bool")
    assert not has_type({"float32", "seq"}, "seq.bool")


@pytest.mark.parametrize(
    "typed",
    [
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.upper().encode(),
        CLEAN.replace('["float32", "int64"]', '"tensor(float), int64"').encode(),
        CLEAN.replace('"13-21"', '["13 \N{EN DASH} 20", 21]').replace("[1]", "1").encode(),
    ],
)
def test_a_file_as_people_save_it_means_the_same(tmp_path, typed):
    (tmp_path / "scope.toml").write_bytes(typed)
    assert content(find_scope(str(tmp_path / "scope.toml"))) == content(parse_scope(CLEAN, ""))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"Slice"]', '\n  "Slcie",\n]', "line 5: Unknown operator 'Slcie'. Did you mean Slice?"),
        ("types", "typs", "line 3: Unknown key 'typs'. Did you mean types?"),
        ("int64", "in64", "line 3: Unknown type 'in64'. Did you mean int64?"),
        ("13-21", "21-13", "line 2: Expected a number or a range"),
        (".group", ".groups", "line 8: Unknown attribute 'groups'. Did you mean group?"),
        ("limits.Conv", "limits.Gemm", "line 6: Gemm has limits, and is not among the operators"),
        ("format = 1", "format = 2\nnew = 1", "line 1: Format 2 is newer"),
        ("ranks = 4", "ranks 4", "line 7: Expected '='"),
        (
            "[1]",
            "[1]\n[[exclude]]\nopsets = 13\n[[exclude]]\nreason = 'x'",
            "line 11: An exclusion",
        ),
        ("[1]", "[" * 5000, "nested too deeply"),
    ],
)
def test_a_mistake_is_reported_with_its_line(old, new, message):
    with pytest.raises(UsageError) as raised:
        parse_scope(CLEAN.replace(old, new), "scope.toml")
    assert message in str(raised.value)


def test_an_empty_file_is_not_taken_for_everything():
    with pytest.raises(UsageError, match=r"scope\.toml is empty"):
        parse_scope("# to do\n", "scope.toml")


def test_a_released_level_never_changes():
    digests = {it: hashlib.sha256(level(it).text.encode()).hexdigest()[:12] for it in LEVELS}
    assert digests == {
        "core": "3684c9f396b1",
        "extended": "1cdefe360fbe",
        "complete": "915e39760aed",
    }
    assert find_scope("Core-1") is level("core")
    with pytest.raises(UsageError, match="Did you mean core"):
        find_scope("cor")


def test_a_run_shows_its_broken_claims_and_then_a_scope_that_has_none(tmp_path):
    chosen = ["--op=Cos,Erf", "--profile=quick", "-n1"]
    (tmp_path / "all.toml").write_text('opsets = "13-14"\ntypes = ["float32", "bfloat16"]')
    printed = call("run", *chosen, "--scope=all.toml", "--out=first", cwd=tmp_path)
    summary = json.loads((tmp_path / "first" / "summary.json").read_text())
    refused = [it for it in results(tmp_path / "first").values() if it["verdict"] == "unsupported"]
    assert summary["broken_claims"] == len(refused) > 0 and "Broken claims" in printed
    # Only bfloat16 fails, which is in the last level alone.
    core, _, complete = (summary["levels"][it] for it in LEVELS)
    assert (core["operators"], core["failing"], list(complete["failing"])) == (2, {}, ["Erf"])

    call("scope", "first", "--out=mine.toml", cwd=tmp_path)
    assert "exists" in call("scope", "first", "--out=mine.toml", cwd=tmp_path, status=2)
    assert "| Erf | 13-14 | T: float32 |" in call(
        "scope", "first", "--format=markdown", cwd=tmp_path
    )
    assert "Broken" not in call("run", *chosen, "--scope=mine.toml", "--out=second", cwd=tmp_path)
    assert {it["dtype"] for it in results(tmp_path / "second").values()} == {"float32"}
