"""One headless Chromium for the run. Every page must stay silent and ask for nothing."""

import shutil

import pytest
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="session")
def browser():
    program = shutil.which("chromium")
    assert program, "these tests need Debian's chromium; `make browser` installs it"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture(scope="session")
def context(browser):
    return browser.new_context(offline=True)


@pytest.fixture
def visit(browser, context):
    """Opens a file. The test fails if the page logs, throws, or requests anything else."""
    pages, complaints = [], []

    def open_file(path, width=1280, scripts=True, theme="light"):
        page = context.new_page() if scripts else browser.new_page(java_script_enabled=False)
        pages.append(page)
        page.set_viewport_size({"width": width, "height": 900})
        page.emulate_media(color_scheme=theme)
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(error.stack))
        page.on("request", lambda to: to.url == path.as_uri() or complaints.append(to.url))
        page.goto(path.as_uri())
        return page

    yield open_file
    for page in pages:
        page.close()
    assert complaints == []


@pytest.fixture
def show(cli, visit, tmp_path):
    """Runs the command with --report, and opens the page."""

    def run(*args, status=0, **options):
        cli(*args, "--report", tmp_path / "plan.html", status=status)
        return visit(tmp_path / "plan.html", **options)

    return run
