"""Graphs that nobody wrote."""

import json
import re
from collections import Counter

import numpy as np
import onnx
import pytest
from onnx import parser

from onnx_conformance.cases.region import Region
from onnx_conformance.explore.drawing import Drawing
from onnx_conformance.explore.fitting import fitted
from onnx_conformance.explore.pieces import Catalog
from onnx_conformance.explore.plan import Exploration
from onnx_conformance.graphs.graph import Graph, all_nodes
from onnx_conformance.ir import schemas
from onnx_conformance.ir.values import Opt, to_plain
from onnx_conformance.judging.compare import compare
from onnx_conformance.reference.bounds.answers import value_of
from onnx_conformance.reference.engine.interpreter import run_graph
from onnx_conformance.reference.engine.ruling import ruling_on
from onnx_conformance.results.causes import Cause, Term
from onnx_conformance.scopes.reading import parse_scope
from support.commands import call, has_results, results, run_info, start, wait_until
from support.systems import in_a_terminal, press_ctrl_c

QUIRKY = "--backend=adapter:support.quirky_backend:Quirky"
FEW = 'operators = ["Add", "Relu", "Tanh", "Neg", "Mul"]\ntypes = ["float32"]\nopsets = "17"\n'


@pytest.fixture
def few(tmp_path):
    (tmp_path / "few.toml").write_text(FEW)
    return f"--scope={tmp_path / 'few.toml'}"


def drawn(count, seed=0, region=None, catalog=None):
    region = region or Region()
    catalog = catalog or Catalog(region, seed, lambda piece: "pass")
    drawing = Drawing(Exploration(seed, 0), 0, region, (), catalog)
    for number in range(count):
        if graph := drawing.draw(number):
            drawing.coverage.judged |= graph.chains
            yield graph


def findings_in(folder):
    return json.loads((folder / "summary.json").read_text())["findings"]


@pytest.mark.slow
def test_each_graph_is_valid_and_has_the_answers_of_a_whole_ruling():
    seen = Counter()
    for graph in drawn(250):
        trial = graph.trial
        onnx.checker.check_model(trial.model)
        ruling = ruling_on(Graph.of_model(trial.model, trial.inputs))
        assert ruling.kind == "valid", (trial.label.id, ruling.reason)
        names = [name for name, _ in trial.outputs]
        assert compare(names, trial.expected, list(map(to_plain, ruling.results))) is None
        assert 2 <= len(graph.growth.steps) <= 40
        seen.update({it.op_type for it in all_nodes(trial.model.graph.node)})
        seen["open"] += "dim_param" in str(trial.model.graph.input)
    assert len(seen) > 120
    assert all(seen[it] for it in ("If", "Stretch", "QuantizeLinear", "Shape", "Constant", "open"))


def test_a_seed_gives_the_same_graphs_whatever_was_drawn_before():
    region = Region(parse_scope(FEW, "few"))
    catalog = Catalog(region, 3, lambda piece: "pass")
    first, again = ([it.trial.model for it in drawn(15, 3, region, catalog)] for _ in range(2))
    assert first == again == [it.trial.model for it in drawn(15, 3, region)]
    assert first != [it.trial.model for it in drawn(15, 4, region)]
    used = {node.op_type for model in first for node in model.graph.node}
    assert used == {"Add", "Relu", "Tanh", "Neg", "Mul"}


@pytest.mark.parametrize(
    "body",
    [
        "y = Sin(a)",
        "y = Atan(a)",
        "y = ReduceL2(a)",
        "y = LpNormalization(a)",
        'y = Einsum <equation = "ij,kj->ik"> (a, a)',
    ],
)
def test_a_bound_is_carried_through_smooth_operators_and_holds_what_rounding_can_do(body):
    def ruled(text, **inputs):
        model = parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> {text}')
        return Graph.of_model(model, inputs)

    x = np.linspace(-1, 1.5, 12, dtype=np.float32).reshape(3, 4)
    ruling = ruling_on(ruled(f"g (float[3, 4] x) => (float[?, ?] y) {{ a = Exp(x) {body} }}", x=x))
    assert ruling.kind == "valid"
    for direction in (-np.inf, np.inf):
        a = np.nextafter(np.exp(x), np.float32(direction))
        (moved,) = run_graph(ruled(f"g (float[3, 4] a) => (float[?, ?] y) {{ {body} }}", a=a))
        assert compare(["y"], ruling.answers, [value_of(moved)]) is None
    assert compare(["y"], ruling.answers, [ruling.results[0] * np.float32(1.01)]) is not None


def test_a_fusion_is_found_shrunk_saved_and_replayed(tmp_path, few):
    out, faulty = tmp_path / "out", [QUIRKY, "--option=quirks=fusion,no_tanh"]
    said = call("explore", *faulty, few, "--graphs=160", "--nodes=3-8", "-n1", "--out", out)
    assert "Judged 4 of 5 operators" in said
    (finding,) = findings_in(out)
    assert finding["title"] == "Add -> Relu: gives wrong values with the optimizer on"
    assert [it.op_type for it in parser.parse_model(finding["model"]).graph.node] == ["Add", "Relu"]
    # It has learned both what the backend lacks and what it has found.
    verdicts = Counter(it["verdict"] for it in results(out).values())
    assert verdicts.keys() == {"pass", "wrong"}
    assert verdicts["wrong"] <= 16

    call(
        "run", "--cases", out / "cases", *faulty, "--diagnose=0", "-n1", "--out", tmp_path / "again"
    )
    assert {it["verdict"] for it in results(tmp_path / "again").values()} == {"wrong"}


def test_a_rank_and_an_opset_that_fail_are_learned_and_others_are_not():
    region = Region(parse_scope(FEW.replace('"17"', '"17-18"'), "few"))
    drawing = Drawing(Exploration(0, 0), 0, region, (), Catalog(region, 0, lambda piece: "pass"))

    def met(numbers):
        graphs = [it.growth for it in map(drawing.draw, numbers) if it]
        return [
            (it.opsets[""], step.node.op_type, it.value(step.node.input[0]).ndim, step, it)
            for it in graphs
            for step in it.steps
        ]

    first = met(range(12))
    *_, rank, step, growth = next(it for it in first if it[:2] == (17, "Tanh"))
    rank_alone = (Term("Tanh", "shape", "rank", str(rank)),)
    drawing.knowledge.learn_of_node([step], Cause(("Tanh",), "", rank_alone, "error", ""), growth)
    for *_, step, growth in [it for it in first if it[0] == 18][:2]:
        drawing.knowledge.learn_of_node([step], Cause((), "", (), "unsupported", ""), growth)

    later = met(range(12, 40))
    assert {it[0] for it in later} == {17}
    ranks = {it[2] for it in later if it[1] == "Tanh"}
    assert ranks
    assert rank not in ranks


def test_a_loop_is_given_only_the_shapes_that_its_body_declares():
    catalog = Catalog(Region(), 0, lambda piece: "pass")
    piece, socket = next(
        it
        for it in catalog.sockets(schemas.at_opset("Loop", 17), "optional.float32").every
        if it[1].value.item is not None
    )
    numbers = np.random.default_rng(0)
    assert fitted(piece, socket, socket.value, numbers)
    assert fitted(piece, socket, Opt("float32", socket.value.item[None]), numbers) is None


@pytest.mark.slow
def test_workers_draw_the_same_graphs_survive_crashes_and_meet_a_baseline(tmp_path, few):
    arguments = ["explore", QUIRKY, "--option=quirks=crashing_fusion", few, "--graphs=24"]
    arguments.append("--nodes=3-8")
    call(*arguments, "-n1", "--out", tmp_path / "one")
    call(*arguments, "-n2", "--out", tmp_path / "two")
    one, two = (
        {name: (it["op"], it["verdict"]) for name, it in results(tmp_path / run).items()}
        for run in ("one", "two")
    )
    assert one == two
    (finding,) = findings_in(tmp_path / "two")
    assert finding["title"] == "Add -> Relu: crashes with the optimizer on"

    baseline = tmp_path / "baseline.toml"
    baseline.write_text("")
    later = [*arguments, "--seed=1", "-n1", "--baseline", baseline, "--out", tmp_path / "later"]
    call(*later, status=1)
    call("baseline", tmp_path / "one", "--out", baseline)
    call(*later)


@pytest.mark.slow
def test_ctrl_c_keeps_what_was_found(tmp_path, few):
    process = start("explore", QUIRKY, few, "-n1", "--out", tmp_path / "out", **in_a_terminal())
    wait_until(lambda: has_results(tmp_path / "out"))
    press_ctrl_c(process)
    process.communicate(timeout=60)
    assert process.returncode == 130
    assert run_info(tmp_path / "out")["explored"]["pairs"] > 0
    assert (tmp_path / "out" / "index.html").exists()


@pytest.mark.slow
def test_nightly_replays_what_it_found_and_fails_when_that_comes_back(tmp_path, few):
    def night(quirks, status=0):
        arguments = [QUIRKY, few, "--profile=smoke", "--exclude=Relu", "--explore=0.06", "-n1"]
        out = tmp_path / "nights"
        said = call("nightly", *arguments, "--out", out, env={"QUIRKS": quirks}, status=status)
        (latest,) = out.glob("explored/*/latest")
        return said, run_info(latest)["selection"]["explore"]["seed"]

    found, first_seed = night("fusion")
    # How many sides of the one fault it meets depends on how far it gets in the time.
    assert re.search(r"[1-9] new findings?:\n  wrong +Add -> Relu", found)
    mended, second_seed = night("")
    assert re.search(r"Of [1-9] graphs? that earlier nights found, 0 fail", mended)
    assert "0 new findings." in mended
    assert second_seed != first_seed
    back, _ = night("fusion", status=1)
    assert re.search(r"of the graphs that were found before, [1-9] cases? regressed", back)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--nodes=1"], "from 2 to 100"),
        (["--op=Constant"], "No graph can be built around Constant"),
        (["--op=Cnov"], "Conv"),
    ],
)
def test_bad_arguments_are_refused(tmp_path, arguments, complaint):
    assert complaint in call("explore", *arguments, "--out", tmp_path / "out", status=2)


def test_an_operator_is_not_taken_for_lacking_because_the_newest_opset_is():
    catalog = Catalog(Region(), 0, lambda it: "unsupported" if it.case.form.opset > 23 else "pass")
    assert catalog.sockets(schemas.at_opset("Tanh", 17), "float32").every
