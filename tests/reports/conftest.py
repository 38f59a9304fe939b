"""Headless Chromium, for the tests marked `browser`."""

import os
import shutil

import pytest


@pytest.fixture(scope="session")
def playwright():
    # Imported late, because the default tests collect this file without the package.
    from playwright import sync_api

    return sync_api


@pytest.fixture(scope="session")
def expect(playwright):
    playwright.expect.set_options(timeout=30_000)
    return playwright.expect


@pytest.fixture(scope="session")
def browser(playwright):
    names = (os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome")
    program = next(filter(None, map(shutil.which, names)), None)
    assert program, "Install Chromium, or set CHROMIUM to its path."
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-gpu"]
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=quiet)


@pytest.fixture
def page(browser):
    """A page that must log no error and ask the network for nothing."""
    page, problems = browser.new_page(), []
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(str(error)))
    page.on("request", lambda it: it.url.startswith(("file:", "blob:")) or problems.append(it.url))
    yield page
    page.close()
    assert problems == []
