"""Debian's Chromium, driven by Playwright."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

PATIENCE_MS = 240_000
DESKTOP, PHONE = {"width": 1200, "height": 900}, {"width": 375, "height": 800}


@contextmanager
def open_page():
    """Any warning or error on its console fails the test, as does a breach of the content security policy."""
    program = shutil.which("chromium")
    assert program, "These tests need Chromium on PATH: apt-get install chromium"
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program).new_page(viewport=DESKTOP)
        page.set_default_timeout(PATIENCE_MS)
        complaints = []
        page.on("console", lambda line: line.type in ("error", "warning") and complaints.append(line.text))
        page.on("pageerror", lambda error: complaints.append(str(error)))
        yield page
    assert complaints == []


def assert_fits_a_phone(page):
    """Once every figure is drawn."""
    expect(page.locator(".loading, .plot:empty")).to_have_count(0)
    page.set_viewport_size(PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    page.set_viewport_size(DESKTOP)


def downloaded(page, control):
    with page.expect_download() as download:
        control.click()
    return download.value.path().read_text()
