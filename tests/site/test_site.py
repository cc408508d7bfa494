"""The built site, in Chromium with no network. `make test` builds it first."""

import os
import shutil

import pytest
import yaml
from playwright.sync_api import expect, sync_playwright

from tests.notebooks import book

SITE = book.ROOT / "_build/html"
CONTENTS = yaml.safe_load((book.ROOT / "_toc.yml").read_text(encoding="utf-8"))
PAGES = [CONTENTS["root"], *(c["file"] for part in CONTENTS["parts"] for c in part["chapters"])]


def missing(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"The browser tests need {what}.")


@pytest.fixture(scope="module")
def browser():
    found = filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"]))
    if not (chromium := next(found, None)):
        missing("Chromium on PATH")
    if not SITE.exists():
        missing("the built site: run make book")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"])


def visit(browser, path, width=1280):
    """The loaded page, its requests beyond the disk, and its errors."""
    page = browser.new_page(offline=True, viewport={"width": width, "height": 900})
    outside, errors = [], []
    page.on("request", lambda r: r.url.startswith(("file:", "data:")) or outside.append(r.url))
    page.on("requestfailed", lambda request: errors.append(request.url))
    page.on("pageerror", lambda error: errors.append(error.message))
    page.goto(path.as_uri())
    page.evaluate("async () => { await window.MathJax?.startup?.promise }")
    return page, outside, errors


def test_every_chapter_is_in_the_contents():
    assert {f"notebooks/{path.stem}" for path in book.NOTEBOOKS.values()} <= set(PAGES)


@pytest.mark.parametrize("name", PAGES)
def test_a_page_renders_offline_at_phone_width(browser, name):
    page, outside, errors = visit(browser, SITE / f"{name}.html", width=390)
    assert outside == [] and errors == []
    formulas = page.locator("article .math").count()
    assert formulas > 10 or not name.startswith("notebooks")
    assert page.locator("article .math mjx-container").count() == formulas
    assert page.locator("mjx-merror").count() == 0
    for image in page.locator("article img").all():
        assert " " in image.get_attribute("alt")  # Sphinx falls back to the file's name.
    assert page.evaluate("document.documentElement.scrollWidth <= window.innerWidth")
    page.close()


def test_the_menu_opens_on_a_phone(browser):
    page = visit(browser, SITE / "book/welcome.html", width=390)[0]
    page.locator("button.primary-toggle:visible").click()
    expect(
        page.locator(".bd-sidebar-primary").get_by_role("link", name="SimCSE")
    ).to_be_in_viewport()


def test_an_outside_request_would_be_seen(browser, tmp_path):
    (tmp_path / "page.html").write_text('<script src="http://localhost:9/maths.js"></script>')
    assert visit(browser, tmp_path / "page.html")[1] == ["http://localhost:9/maths.js"]
