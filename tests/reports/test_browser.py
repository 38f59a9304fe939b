"""The pages, opened from disk in headless Chromium."""

import pytest

from onnx_conformance.reports.pages.publish import write_report
from onnx_conformance.reports.pages.scoreboard import write_scoreboard
from support.made_runs import address, failing, grid, hostile_run, make_run

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    results = failing(grid("Abs", "Cos", "Sin"), "wrong", "Cos/13:T=int8")
    results = failing(results, "error", "Sin:axis=-1", detail="no negative axes")
    bad = grid("Abs", generator="bad", kind="invalid", reason="The axis is too large.")
    run = make_run(tmp_path_factory.mktemp("run"), results + failing(bad, "wrong", "*:axis=0"))
    write_report(run)
    return run


def test_from_the_heat_map_to_a_case(page, expect, run):
    page.goto(address(run.folder))
    page.get_by_role("link", name="By opset").click()
    cell = page.get_by_role("link", name="Cos, opset 14: 48 of 60 pass")
    expect(cell).to_have_text("80!")
    cell.click()
    expect(page.get_by_role("status")).to_have_text("60 of 300 cases of Cos")
    page.locator(".case-row summary").first.click()
    expect(page.locator(".case mark")).to_have_text(["2", "7"])
    expect(page.locator(".case:visible")).to_contain_text("case (float[2] x)")
    expect(page.locator(".case:visible")).to_contain_text("run Cos/13/plain:T=int8,axis=0,")
    specification = page.get_by_role("link", name="specification of Cos 13")
    assert specification.get_attribute("href").endswith("onnx__Cos.html#cos-13")
    page.reload()
    expect(page.locator(".case mark")).to_have_text(["2", "7"])
    page.go_back()
    expect(cell).to_be_visible()


def test_the_type_map_by_keyboard(page, expect, run):
    page.goto(address(run.folder, "#view=types"))
    page.get_by_label("Operator", exact=True).focus()
    for key in ("Tab", "ArrowDown", "ArrowRight", "ArrowRight", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#chips")).to_contain_text("type: int8")
    expect(page.get_by_role("status")).to_have_text("60 of 300 cases of Cos")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator(".case mark").first).to_be_visible()


def test_filters_live_in_the_address(page, expect, run):
    page.goto(address(run.folder))
    shown = page.locator(".finding:visible .title")
    expect(shown).to_have_text(["Cos 13, T=int8", "Sin, axis=-1"])
    page.get_by_label("Search").fill("negative")
    expect(shown).to_have_text(["Sin, axis=-1"])
    page.reload()
    expect(shown).to_have_text(["Sin, axis=-1"])
    shown.click()
    page.get_by_role("link", name="100 cases").click()
    expect(page.get_by_role("status")).to_have_text("100 of 300 cases of Sin")

    page.goto(address(run.folder, "#view=cases&q=cos/1:axis=1"))
    expect(page.get_by_role("status")).to_have_text("20 of 300 cases of Cos")
    page.get_by_label("Search").fill("Cos")
    page.get_by_role("button", name="Show more (100 left)").click()
    expect(page.locator(".case-row")).to_have_count(300)
    page.get_by_label("Verdict", exact=True).select_option("wrong")
    expect(page.locator(".case-row")).to_have_count(24)
    assert page.url.endswith("#view=cases&q=Cos&verdict=wrong")


def test_invalid_cases_are_apart(page, expect, run):
    page.goto(address(run.folder, "#view=apart"))
    page.get_by_role("link", name="100 accepted").click()
    expect(page.get_by_role("status")).to_have_text("100 of 600 cases of Abs")


def test_the_dark_scheme(page, expect, run):
    page.emulate_media(color_scheme="dark")
    page.goto(address(run.folder))
    expect(page.locator("body")).to_have_css("background-color", "rgb(18, 22, 27)")


def test_a_backends_words_stay_text(page, expect, tmp_path):
    write_report(hostile_run(tmp_path))
    page.goto(address(tmp_path, "#open=1"))
    expect(page.locator(".case mark").last).to_contain_text("</script><img src=x")
    expect(page.locator(".case:visible")).to_contain_text(r"\u{1b}[31m\u{0}")
    assert page.locator("img").count() == 0
    assert page.title().endswith("ONNX conformance")


def test_from_the_scoreboard_to_a_case(page, expect, run, tmp_path):
    earlier = make_run(tmp_path / "earlier", grid("Cos"), started="2025-12-31T00:00:00+00:00")
    other = make_run(tmp_path / "other", grid("Sin"), backend="other")
    write_scoreboard([run, earlier, other], tmp_path / "site")
    page.goto(address(tmp_path / "site"))
    expect(page.locator(".trend circle")).to_have_count(6)
    page.locator("#alone").get_by_role("link", name="Sin, axis=-1").click()
    expect(page.locator(".case:visible")).to_contain_text("no negative axes")
    page.get_by_role("link", name="Changes").click()
    expect(page.locator("#changes .title").first).to_have_text("Cos 13, T=int8")
