"""What a backend lacks, and what only seems so."""

from dataclasses import replace

from onnx_conformance.reports.analysis.lacking import Support
from onnx_conformance.reports.analysis.matrices import by_opset
from support.made_runs import failing, grid, make_index


def lacks_of(tmp_path, results, **fields):
    return {it.level: it for it in Support(make_index(tmp_path, results, **fields)).by_level()}


def marks(tmp_path, results, op):
    index = make_index(tmp_path, results)
    return {it: cell.text for it, cell in by_opset(index, Support(index)).rows[op].items()}


def test_each_level_has_its_own_list(tmp_path):
    results = grid("Add", "Mul", "Relu", "Sub", "Acos") + [
        it for it in grid("Scaler") if it.opset == 1
    ]
    results = failing(results, "unsupported", "Mul", "Acos", "Scaler", "Relu/13", "Sub")
    lacks = lacks_of(tmp_path, failing(results, "error", "Sub:axis=0"))
    core, extended, complete = lacks.values()
    assert (core.tried, core.absent, core.elsewhere) == (4, ["Mul"], ["Relu"])
    assert (core.failing, core.count) == (["Sub"], 3)
    assert extended.absent == ["Acos", "Mul"]
    assert complete.absent == ["Acos", "Mul", "Scaler"]
    assert (complete.elsewhere, complete.versions) == ([], {"Relu": ["13"]})


def test_what_runs_badly_or_was_not_run_is_not_lacking(tmp_path):
    results = failing(failing(grid("Add", "Mul", "Sub"), "wrong", "Add"), "crash", "Mul")
    patterns = failing(grid("AddChain", domain="pattern"), "unsupported", "*")
    lacks = lacks_of(tmp_path, failing(results, "not-run", "Sub") + patterns)["complete"]
    assert (lacks.tried, lacks.count) == (2, 0)


def test_a_case_with_other_nodes_does_not_make_an_operator_present(tmp_path):
    results = failing(grid("Add"), "unsupported", "Add") + grid("Add", generator="plain.subgraph")
    assert lacks_of(tmp_path, results)["complete"].absent == ["Add"]


def test_stored_cases_have_one_list(tmp_path):
    results = failing(grid("Add", "Mul"), "unsupported", "Mul")
    lacks = lacks_of(tmp_path, results, selection={"cases": "folder"})
    assert [it.absent for it in lacks.values()] == [["Mul"]]


def test_a_lacking_opset_is_not_held_against_operators(tmp_path):
    results = failing(grid("Add", "Mul", "Sub"), "unsupported", "*/13")
    assert Support(make_index(tmp_path, results)).lacking_opsets == ["opset 13 and later"]
    assert lacks_of(tmp_path, results)["complete"].versions == {}
    assert marks(tmp_path, results, "Add")["14"] == "\N{MIDDLE DOT}"


def test_each_domain_counts_its_own_opsets(tmp_path):
    other = failing(grid("Scaler", "Imputer", "ZipMap", domain="ai.onnx.ml"), "unsupported", "*/1")
    support = Support(make_index(tmp_path, grid("Add", "Mul", "Sub") + other))
    assert support.lacking_opsets == ["ai.onnx.ml opset 1"]


def test_an_opset_tried_only_in_a_lacking_type_is_not_shown_as_missing(tmp_path):
    sample = [it for it in grid("Add", "Mul") if it.opset != 14 or it.dtype == "int8"]
    results = failing(sample, "unsupported", "Add:T=int8", "Mul:opset=14")
    assert marks(tmp_path, results, "Add")["14"] == "\N{MIDDLE DOT}"
    assert marks(tmp_path, results, "Mul")["14"] == "\N{EN DASH}"


def test_nor_is_one_tried_only_in_a_lacking_pair_of_types(tmp_path):
    paired = [
        replace(it, id=f"{it.id},U={second}")
        for it in grid("Pow")
        for second in ("int8", "bool")
        if it.opset != 14 or (it.dtype, second) == ("int8", "bool")
    ]
    results = failing(paired, "unsupported", "Pow:T=int8,U=bool")
    assert marks(tmp_path, results, "Pow")["14"] == "\N{MIDDLE DOT}"
