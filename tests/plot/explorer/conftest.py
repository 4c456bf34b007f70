from pathlib import Path

import pytest
from browser import CHROMIUM, launch_chromium

from mmse.plot import Explorer


@pytest.fixture(scope="package")
def browser():
    if not CHROMIUM:
        pytest.skip("chromium is not on PATH; on Debian, apt-get install chromium")
    with launch_chromium() as running:
        yield running


@pytest.fixture(scope="package")
def laptop(browser):
    """One window serves most tests, since a new one is slow to open."""
    return browser.new_page(reduced_motion="reduce")


@pytest.fixture
def visit(browser, laptop):
    """Open an explorer or a file. The page must raise no error, and ask for nothing but itself."""
    windows, trouble = [], []
    listeners = {
        "pageerror": lambda error: trouble.append(error),
        "console": lambda message: trouble.append(message),  # such as a NaN in a path
        "request": lambda asked: asked.url.startswith(Path.cwd().as_uri()) or trouble.append(asked),
    }

    def open_page(shown=None, link="", **options):
        path = shown if isinstance(shown, Path) else Path(f"page{len(list(Path().iterdir()))}.html")
        if path is not shown:
            (shown or Explorer()).save(path)
        page = browser.new_page(reduced_motion="reduce", **options) if options else laptop
        if page not in windows:
            windows.append(page)
            for event, listener in listeners.items():
                page.on(event, listener)
        page.goto(path.resolve().as_uri() + link)
        return page

    laptop.set_viewport_size({"width": 1280, "height": 720})
    yield open_page
    for page in windows:
        for event, listener in listeners.items():
            page.remove_listener(event, listener)
        if page is not laptop:
            page.close()
    assert not trouble
