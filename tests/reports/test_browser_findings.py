"""Finding a failure on the page, linking to it, running it again and coming back."""

import shlex

import numpy as np
import pytest
from onnx import helper, numpy_helper

from onnx_conformance.ids import Query
from onnx_conformance.judging.evidence import model_text
from onnx_conformance.reports.pages.publish import write_report
from onnx_conformance.results.causes import Cause, Diagnoses, Term
from support.made_runs import HOSTILE, address, evidence, failing, grid, make_run

pytestmark = pytest.mark.browser

MANY = [f"Op{number}" for number in range(40)]


def results():
    made = grid("Abs", "Acos", "Cos", "Sin") + grid("Sin", generator="plain.sizes")
    made = failing(made, "wrong", "Cos/13:T=int8", "Acos/11:T=float16")
    return failing(made, "error", "Sin:axis=-1", detail="no negative axes")


@pytest.fixture(scope="module")
def summary(tmp_path_factory):
    return write_report(make_run(tmp_path_factory.mktemp("run"), results()))


@pytest.fixture
def folder(summary):
    return summary.index.run.folder


@pytest.fixture(scope="module")
def long_folder(tmp_path_factory):
    made = [it for op in MANY for it in failing(grid(op), "error", "*:axis=0", detail=said_of(op))]
    run = make_run(tmp_path_factory.mktemp("long"), made)
    write_report(run)
    return run.folder


def said_of(op):
    return "cannot " + op.translate(str.maketrans("0123456789", "abcdefghij"))


def finding_of(summary, op):
    return next(it for it in summary.findings if it.example.op == op)


def search(page, text):
    page.get_by_label("Search").fill(text)
    page.wait_for_function("isSettled")


def shown_ids(page):
    page.wait_for_function("isSettled")
    return set(page.locator(".finding:visible .id").all_text_contents())


@pytest.mark.parametrize(
    "query",
    [
        *("Cos/13:axis=1", "Cos/11", "cos:T=int8", "Cos:T=float16", "Sin/13/plain:axis=-1"),
        *("*:T=int8", "*/11", "*:axis=1,operands=nodes", "Sin/*/*.sizes", "*/*/*.*", "Tan/13"),
        *("Acos:T=half", "*:T=tensor(float)", "Cos/13:T = int8, axis=0", "Sin/1/"),
    ],
)
def test_a_query_selects_what_it_does_on_the_command_line(page, expect, summary, folder, query):
    parsed = Query.parse(query)
    page.goto(address(folder))
    search(page, query)
    assert shown_ids(page) == {
        finding.id
        for finding in summary.findings
        if any(part.rows & part.table.select(parsed) for part in finding.parts)
    }
    page.get_by_role("link", name="Cases", exact=True).click()
    count = sum(table.select(parsed).bit_count() for table in summary.index)
    status = page.get_by_role("status")
    expect(status).to_contain_text("No operator" if query == "Tan/13" else " cases")
    assert query == "Tan/13" or status.inner_text().startswith(f"{count:,} of ")


def test_words_ids_and_queries_mix(page, summary, folder):
    page.goto(address(folder))
    sine, cosine = finding_of(summary, "Sin"), finding_of(summary, "Cos")
    for text in ("axes NEGATIVE", "*:T=int8 negative", sine.id, sine.title, f"'{sine.example.id}'"):
        search(page, text)
        assert shown_ids(page) == {sine.id}, text
    search(page, "T=int8 axis=1")
    assert shown_ids(page) == {cosine.id}


def test_a_search_gives_the_same_after_a_reload(page, expect, summary, folder):
    page.goto(address(folder, f"#open={finding_of(summary, 'Cos').id}"))
    expect(page.locator(".finding[open]")).to_contain_text("Expected")
    for text, count in (("Expected", 0), ("Cos/13:axis=1", 1), ("badly", 2)):
        search(page, text)
        before = shown_ids(page)
        page.reload()
        assert (shown_ids(page), len(before)) == (before, count)


def test_cases_need_no_operator(page, expect, folder):
    page.goto(address(folder, "#view=cases"))
    expect(page.get_by_role("status")).to_have_text("1,500 of 1,500 cases")
    expect(page.locator(".case-row .verdict").first).to_have_text("wrong")
    page.get_by_label("Verdict", exact=True).select_option("wrong")
    expect(page.get_by_role("status")).to_have_text("48 of 1,500 cases")
    page.locator(".case-row summary").last.click()
    expect(page.locator("#cases .case")).to_contain_text("run Cos/13/plain:T=int8")


def test_a_link_outlasts_a_change_of_rank(page, expect, summary, folder, tmp_path):
    sine = finding_of(summary, "Sin")
    page.goto(address(folder))
    page.locator(".title", has_text=sine.title).click()
    link = f"#view=findings&open={sine.id}"
    assert page.url.endswith(link)

    later = write_report(make_run(tmp_path, failing(results(), "wrong", "Abs:T=bool")))
    assert [it.id for it in later.findings].index(sine.id) != summary.findings.index(sine)
    page.goto(address(tmp_path, link))
    expect(page.locator(".finding[open] .title")).to_have_text(sine.title)
    expect(page.locator(".finding[open]")).to_contain_text(f"--finding {sine.id} ")


def test_a_link_by_rank_works_and_a_stale_one_says_so(page, expect, summary, folder):
    page.goto(address(folder, "#view=findings&open=2"))
    expect(page.locator(".finding[open] .id")).to_have_text(summary.findings[1].id)
    expect(page.get_by_role("alert")).to_be_hidden()
    page.goto(address(folder, "#view=cases&finding=2"))
    expect(page.locator(".case-row")).to_have_count(summary.findings[1].count)
    page.goto(address(folder, "#view=findings&open=00000002"))
    expect(page.get_by_role("alert")).to_contain_text("no finding 00000002")


def top_of(locator):
    return round(locator.bounding_box()["y"])


def test_back_returns_to_the_place_among_the_findings(page, expect, long_folder):
    page.goto(address(long_folder))
    for position in (20, 30):
        page.locator(".finding summary").nth(position).click()
        expect(page.locator(".finding").nth(position)).to_contain_text("Run it again")
    link = page.locator(".finding").nth(30).get_by_role("link", name="100 cases")
    link.scroll_into_view_if_needed()
    before = top_of(link)
    link.click()
    expect(page.locator(".case-row")).to_have_count(100)
    page.reload()  # so that nothing is left of the findings but what the history holds
    page.go_back()
    expect(link).to_be_focused()
    assert top_of(link) == before
    expect(page.locator(".finding[open]")).to_have_count(2)


def test_back_returns_to_the_place_in_a_map_and_in_a_long_list(page, expect, long_folder):
    page.goto(address(long_folder, "#view=opsets"))
    cell = page.get_by_role("link", name="Op9, opset 14")
    cell.scroll_into_view_if_needed()
    before = top_of(cell)
    cell.click()
    page.get_by_role("link", name="opset: 14").click()
    page.get_by_role("button", name="Show more").click()
    row = page.locator(".case-row").nth(250)
    row.locator("summary").click()
    expect(row).to_contain_text("Run it again")
    place = top_of(row)
    page.evaluate("location.hash = 'view=lacking'")
    expect(row).to_be_hidden()
    page.go_back()
    expect(row).to_contain_text("Run it again")
    page.wait_for_function("isSettled")
    assert top_of(row) == place
    page.go_back()
    page.go_back()
    expect(cell).to_be_focused()
    assert top_of(cell) == before


def test_a_command_keeps_the_limits_and_is_copied_by_keyboard(page, expect, tmp_path):
    write_report(make_run(tmp_path, results(), timeout=2.5, memory_mb=512))
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.goto(address(tmp_path, "#open=1"))
    for name in ("Run it again", "Run all its cases again"):
        line = page.get_by_role("group", name=name)
        assert " --timeout 2.5 --memory 512 " in line.inner_text()
        line.focus()
        page.keyboard.press("Shift+Tab")
        page.keyboard.press("Tab")
        expect(line).to_be_focused()
        assert page.evaluate("getSelection().toString()").strip() == line.inner_text()
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        expect(page.locator("button:focus")).to_have_text("Copied")
        assert page.evaluate("navigator.clipboard.readText()") == line.inner_text()
    reproducer = page.get_by_role("group", name="Write a reproducer").inner_text()
    assert shlex.split(reproducer)[-2:] == ["--timeout", "2.5"]


def test_default_limits_are_left_out(page, expect, folder):
    page.goto(address(folder, "#open=1"))
    line = page.get_by_role("group", name="Run it again")
    expect(line).to_contain_text("--backend made --out")


def test_without_a_clipboard_the_command_is_selected(page, expect, folder):
    page.add_init_script("delete Navigator.prototype.clipboard")
    page.goto(address(folder, "#open=1"))
    page.get_by_role("button", name="Copy").first.click()
    expect(page.get_by_role("button", name="Press Ctrl+C")).to_be_visible()
    assert page.evaluate("getSelection().toString()").startswith("onnx-conformance run ")


def test_a_long_model_shows_its_last_node_and_its_numbers(page, expect, tmp_path):
    nodes = [helper.make_node("Add", [f"v{it}", "w"], [f"v{it + 1}"]) for it in range(200)]
    weight = numpy_helper.from_array(np.float16([1.5, -2]), "w")
    text = model_text(helper.make_model(helper.make_graph(nodes, "g", [], [], [weight])))
    shown = evidence() | {"model": text}
    write_report(make_run(tmp_path, failing(grid("Add"), "wrong", "*:T=float16", evidence=shown)))
    page.goto(address(tmp_path, "#open=1"))
    expect(page.locator(".case")).to_contain_text("float16[2] w = {1.5,-2.0}")
    expect(page.locator(".case")).to_contain_text("v200 = Add (v199, w)")


def cause_of(op, verdict, term, **fields):
    cases = [it.id for it in results() if (it.op, it.verdict) == (op, verdict)]
    usual = {"evidence": evidence("99") | {"model": f"y = {op}(x)"}, "cases": cases}
    return Cause((op,), op, (term,), verdict, "value", **usual | fields)


def diagnosed(folder, *causes):
    run = make_run(folder, results())
    Diagnoses(list(causes), seconds=3.0, unreached=24).write(folder)
    return write_report(run)


def test_a_diagnosed_finding_shows_its_shrunk_model(page, expect, tmp_path):
    cause = cause_of("Cos", "wrong", Term("Cos", "type", "input", "int8"))
    summary = diagnosed(tmp_path, cause)
    page.goto(address(tmp_path, f"#open={cause.id}"))
    opened = page.locator(".finding[open]")
    expect(opened.locator(".id")).to_have_text(cause.id)
    expect(opened).to_contain_text("Shrunk modely = Cos(x)")
    expect(opened.locator("mark")).to_have_text(["2", "99"])
    expect(opened).not_to_contain_text("Not diagnosed")
    opened.get_by_role("link", name=cause.cases[0]).click()
    expect(page.locator("#cases mark")).to_have_text(["2", "7"])

    page.goto("about:blank")
    page.goto(address(tmp_path, f"#open={finding_of(summary, 'Acos').id}"))
    expect(opened).to_contain_text("Not diagnosed")
    expect(opened.locator("mark")).to_have_text(["2", "7"])
    expect(page.locator("header")).to_contain_text("Diagnosis did not reach 24 failing cases")


def test_any_of_a_findings_ids_leads_to_it(page, expect, tmp_path):
    causes = [cause_of("Cos", "wrong", Term("Cos", "type", "input", it)) for it in ("int8", "bool")]
    finding = finding_of(diagnosed(tmp_path, *causes), "Cos")
    page.goto(address(tmp_path, f"#open={finding.ids[1]}"))
    expect(page.locator(".finding[open] .id")).to_have_text(finding.id)


def test_disputed_findings_stand_under_their_own_heading(page, expect, tmp_path):
    sentence = "The backend agrees with onnx's checker."
    cause = cause_of("Sin", "error", Term("Sin", "attribute", "axis", "-1"), disputed=sentence)
    diagnosed(tmp_path, cause)
    page.goto(address(tmp_path))
    group = page.locator("[data-group]", has=page.get_by_role("heading", name="Disputed"))
    expect(group.locator(".id")).to_have_text([cause.id])
    expect(group.get_by_text(sentence)).to_be_visible()
    page.get_by_label("Show", exact=True).select_option("to-fix")
    expect(group).to_be_hidden()
    assert len(shown_ids(page)) == 2


def test_a_causes_words_stay_text(page, expect, tmp_path):
    shown = evidence(HOSTILE) | {"model": HOSTILE}
    texts = {"detail": HOSTILE, "disputed": HOSTILE, "evidence": shown}
    cause = cause_of("Cos", "wrong", Term("Cos", "attribute", "mode", HOSTILE), **texts)
    diagnosed(tmp_path, cause)
    page.goto(address(tmp_path, f"#open={cause.id}"))
    expect(page.locator(".case mark").last).to_contain_text("</script><img src=x")
    assert page.locator("img").count() == 0
