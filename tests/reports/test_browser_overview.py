"""What is lacking, what changed, and how the pages fit a screen."""

import pytest

from onnx_conformance.reports.pages.scoreboard import write_scoreboard
from support.made_runs import address, failing, grid, make_run

pytestmark = pytest.mark.browser

PHONE, LAPTOP = {"width": 375, "height": 667}, {"width": 1280, "height": 720}
REGRESSED = [f"Op{number}" for number in range(35)]
LONG_NAME = "SoftmaxCrossEntropyLossWithAnEvenLongerName"


def today():
    results = grid("Add", "Mul", "Acos", "Tan", "Relu", LONG_NAME)
    results += grid("AddChain", domain="pattern")
    results = [it for it in results if (it.op, it.opset) != ("Tan", 13) or it.dtype == "int8"]
    results = failing(results, "unsupported", "Mul", "Acos", "AddChain", "Tan:T=int8", "Relu/11")
    for op in REGRESSED:
        message = "cannot " + op.translate(str.maketrans("0123456789", "abcdefghij")) * 30
        results += failing(grid(op), "error", "*:axis=0", detail=message)
    results += grid(LONG_NAME, generator="bad", kind="invalid", reason="The axis is too large.")
    return failing(results, "unsupported", "*:opset=12")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Two backends have regressed, and no gate was asked for."""
    folder = tmp_path_factory.mktemp("overview")
    earlier = failing(grid("Add", *REGRESSED), "unsupported", "*:opset=12")
    earlier = failing(earlier, "wrong", "Add/13:T=bool")
    yesterday = {"started": "2025-12-31T00:00:00+00:00"}
    other = {"backend": "a-backend-with-a-long-name", "options": {"provider": "X" * 40}}
    runs = [
        make_run(folder / "old", earlier, **yesterday),
        make_run(folder / "new", today()),
        make_run(folder / "other-old", grid("Add"), **other, **yesterday),
        make_run(folder / "other-new", failing(grid("Add"), "crash", "*:T=int8"), **other),
    ]
    write_scoreboard(runs, folder / "site")
    return folder / "site"


def test_lacking_operators_are_listed_by_level(page, expect, site):
    page.goto(address(site / "made"))
    page.get_by_role("link", name="Lacking").click()
    expect(page.locator("#lacking-core h2")).to_have_text("Core: lacks 1 of 3 operators")
    expect(page.locator("#lacking-core li")).to_have_text(["Mul"])
    expect(page.locator("#lacking-extended li")).to_have_text(["Acos", "Mul"])
    expect(page.locator("#lacking-complete li")).to_have_text(["Acos", "Mul", "Relu 11"])
    expect(page.locator("#lacking")).to_contain_text("lacks opset 12 altogether")
    page.locator("#lacking-core").get_by_role("link", name="Mul").click()
    expect(page.get_by_role("status")).to_have_text("300 of 300 cases of Mul")


def test_by_opset_shows_as_missing_only_what_is(page, expect, site):
    page.goto(address(site / "made", "#view=opsets"))
    marks = {"Add, opset 12": "·", "Tan, opset 13": "·", "Relu, opset 11": "\N{EN DASH}"}
    for name, mark in marks.items():
        expect(page.get_by_role("link", name=name)).to_have_text(mark)
    expect(
        page.get_by_role("link", name="Add, opset 12: 0 of 60 pass; the backend")
    ).to_be_visible()


def test_patterns_stand_apart_from_operators(page, expect, site):
    views = [address(site / "made", f"#view={it}") for it in ("operators", "opsets", "types")]
    for url in (address(site), *views):
        page.goto(url)
        rows = page.locator("tbody:visible", has_text="AddChain").locator("th")
        expect(rows).to_contain_text(["Patterns are small graphs", "AddChain"])
        expect(rows).to_have_count(2)
    expect(page.locator("optgroup[label^=Patterns] option")).to_have_text(["AddChain"])


def test_every_change_is_listed_and_can_be_filtered(page, expect, site):
    page.goto(address(site / "made"))
    shown = page.locator("#changes .finding:visible")
    expect(page.locator("#changes h2:visible")).to_contain_text(["Regressions", "Fixed"])
    page.get_by_label("Show", exact=True).select_option("regressions")
    expect(shown).to_have_count(len(REGRESSED))
    page.reload()
    expect(page.locator("#changes h2:visible")).to_have_text(["Regressions"])
    page.get_by_label("Search").fill("Op34/13:axis=0")
    expect(shown).to_have_count(1)
    expect(shown).to_contain_text("Op34")
    page.get_by_label("Show", exact=True).select_option("fixed")
    expect(shown).to_have_count(0)
    page.get_by_label("Search").fill("Add/13:axis=0")
    expect(shown.locator(".title")).to_have_text(["Add 13, T=bool"])


@pytest.mark.parametrize("screen", [PHONE, LAPTOP])
def test_the_scoreboard_opens_on_what_regressed(page, expect, site, screen):
    page.set_viewport_size(screen)
    page.goto(address(site))
    lines = page.locator("#worse .gate")
    expect(lines).to_contain_text(["60 cases regressed", "2,800 cases regressed"])
    for shown in (*lines.all(), page.locator("#worse .title").first):
        expect(shown).to_be_in_viewport(ratio=1)
    lines.last.get_by_role("link").click()
    expect(page.locator("#changes .finding:visible")).to_have_count(len(REGRESSED))


def test_back_returns_to_the_place_on_the_scoreboard(page, expect, site):
    page.goto(address(site))
    page.locator("#worse").get_by_text("32 more findings").click()
    last = page.locator("#worse .finding").last
    last.scroll_into_view_if_needed()
    before = last.bounding_box()
    last.click()
    expect(page.locator("#cases .case")).to_contain_text("cannot Op")
    page.go_back()
    expect(last).to_be_focused()
    assert last.bounding_box() == before


@pytest.mark.parametrize("screen", [PHONE, LAPTOP])
def test_the_report_opens_on_what_to_fix(page, expect, site, screen):
    page.set_viewport_size(screen)
    page.goto(address(site / "made", "#view=findings"))
    expect(page.locator("#findings summary .title").first).to_be_in_viewport(ratio=1)


OPEN_ALL = "(items) => items.forEach((it) => (it.open = true))"
# Only the maps, which have a column for each opset, type or backend, may scroll sideways.
OUTSIDE_THE_SCREEN = """[...document.querySelectorAll("body *:not(.heat, .heat *, svg *)")]
    .filter((it) => it.checkVisibility() && it.getBoundingClientRect().right > innerWidth)
    .map((it) => it.outerHTML.slice(0, 80))"""


def test_the_pages_fit_a_phone(page, site):
    page.set_viewport_size(PHONE)
    views = ["changes", "findings&open=1", "lacking", "operators", "opsets", "types", "apart"]
    views.append("cases&op=Op1&opset=13&type=int8&kind=valid")
    for url in (address(site), *(address(site / "made", f"#view={it}") for it in views)):
        page.goto("about:blank")
        page.goto(url)
        page.wait_for_function("isSettled")
        page.locator("details:not([data-example])").evaluate_all(OPEN_ALL)
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"], url
        assert page.evaluate(OUTSIDE_THE_SCREEN) == [], url
