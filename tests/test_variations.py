"""What `standard` has of each variation, and that their ids and answers can be relied on."""

from collections import defaultdict

import numpy as np
import onnx
import pytest

from onnx_conformance.cases.export import export_cases, folder_name
from onnx_conformance.cases.preparing import prepare
from onnx_conformance.cases.selection import Selection, find_case
from onnx_conformance.errors import UsageError
from onnx_conformance.generators.recipes.registry import is_lead_version
from onnx_conformance.ir import schemas
from onnx_conformance.ir.values import to_plain
from onnx_conformance.judging.compare import compare
from onnx_conformance.reference.bounds.answers import value_of
from onnx_conformance.reference.engine.interpreter import run_model
from onnx_conformance.variations.listing import listing_of, read_listing
from onnx_conformance.variations.sifting.rules import choose
from onnx_conformance.variations.varied import VARIATIONS, Varied
from support.cases import cases_of

# Each kind of situation, and the variations that give it.
KINDS = {
    "sizes": {"sizes", "items", "counts"},
    "runs": {"reruns"},
    "threads": {"threads"},
    "nodes around": {"neighbours", "wiring"},
    "subgraph": {"subgraph"},
    "function": {"function"},
    "storage": {"storage"},
}
# These have no float32 input whose length can change, or none that grows large and stays valid.
LACKING = {
    "sizes": {"Constant", "DequantizePacked", "DictVectorizer"},
    "storage": {"CastMap"},
    "threads": {
        *("CastMap", "ConcatFromSequence", "Constant", "DequantizePacked", "DictVectorizer"),
        *("EyeLike", "If", "MaxUnpool", "MeanVarianceNormalization", "OptionalGetElement"),
        *("SequenceAt", "SequenceMap"),
    },
}


def listed_in_float32():
    """The variations that each operator has in float32."""
    found = defaultdict(set)
    for path, by_original in read_listing().items():
        for params, entries in by_original.items():
            if "float32" in params:
                found[path.partition("/")[0]].update(it.partition(":")[0] for it in entries)
    return found


def test_every_operator_with_float32_has_each_kind_in_it():
    found, lacking = listed_in_float32(), defaultdict(set)
    for op in filter(is_lead_version, schemas.all_versions()):
        if any("float32" in it for it in op.type_params.values()):
            for kind in (it for it in KINDS if not KINDS[it] & found[op.name]):
                lacking[kind].add(op.name)
    assert lacking == LACKING


@pytest.mark.parametrize("variation", VARIATIONS)
def test_the_model_as_written_gives_the_expected_answers(variation):
    """The reference answered for the graph. Here it reads the file that a backend gets."""
    names = "Gemm", "Tile", "SequenceInsert", "Neg"
    cases = cases_of(*(f"{name}/*/*.{variation}" for name in names))
    assert cases
    for case in cases:
        trial, again = prepare(case), prepare(find_case(case.id))
        assert again.model == trial.model
        onnx.checker.check_model(trial.model, full_check=True)
        for run in trial.runs:
            actual = [to_plain(value_of(it)) for it in run_model(again.model, run.inputs)]
            assert not compare(list(dict(trial.outputs)), run.expected, actual), case.id


def test_the_listing_is_what_the_rules_choose(monkeypatch):
    monkeypatch.setattr("time.process_time", lambda: 0.0)  # a busy machine must not thin it
    op = schemas.at_opset("Neg", 13)
    listed = {path: it for path, it in read_listing().items() if path.startswith(f"{op}/")}
    assert listing_of(choose(op)) == listed


def test_filters_select_variations_and_smoke_has_none():
    selected = Selection.parse(ops=["Neg"], dtypes=["float16"]).cases()
    varied = [it for it in selected if isinstance(it, Varied)]
    assert {(it.op.name, it.types["T"]) for it in varied} == {("Neg", "float16")}
    smoke = Selection.parse(ops=["Neg"], profile="smoke").cases()
    assert not any(isinstance(it, Varied) for it in smoke)


def test_an_id_that_is_not_listed_names_a_case_too():
    listed = cases_of("Neg/13/*.sizes:extent=17")[0].id
    trial = prepare(find_case(listed.replace("extent=17", "extent=777")))
    assert 777 in np.shape(trial.inputs["X"])


@pytest.mark.parametrize("extent", ["10000000000", "-1", "many"])
def test_a_length_past_the_limit_names_no_case(extent):
    listed = cases_of("Neg/13/*.sizes:extent=17")[0].id
    with pytest.raises(UsageError):
        find_case(listed.replace("extent=17", f"extent={extent}"))


def test_a_retired_generator_is_in_no_profile_and_still_resolves():
    retired = cases_of("Flatten/1/with_special_values")
    assert retired
    assert not {it.id for it in retired} & {it.id for it in cases_of("Flatten/1")}


def test_any_variation_is_one_query():
    varied = {it.id for it in cases_of("Neg/13") if isinstance(it, Varied)}
    assert varied
    assert {it.id for it in cases_of("Neg/13/*.*")} == varied


def test_an_export_has_each_run_and_the_external_data(tmp_path):
    queries = ("*.resizes", "*.storage:stored=external_data", "*.storage:stored=overridden")
    resized, external, overridden = (cases_of(f"Gemm/13/{it}")[0] for it in queries)
    done = export_cases([resized, external, overridden], tmp_path)
    assert list(done.left_out) == [overridden.id]
    assert len(list((tmp_path / folder_name(resized.id)).glob("test_data_set_*"))) == 5
    path = tmp_path / folder_name(external.id) / "model.onnx"
    assert onnx.load(path, load_external_data=False).graph.initializer[0].external_data
    assert onnx.load(path).graph.initializer[0].raw_data


def test_an_id_whose_answer_is_not_specified_names_a_case_that_is_not_scored():
    case = find_case(
        "Loop/16/hollow_state.items:B=bool,I=int64,V=optional.float32,absent=short,dims=static,"
        "encoding=raw,extent=17,operands=initializers,opset=17,resized_axis=last,trips=3"
    )
    trial = prepare(case)
    assert (case.kind, trial.label.kind, trial.expected) == ("unspecified", "unspecified", None)
    assert "declared" in trial.label.reason
