import os
import shutil
from contextlib import ExitStack

import pytest

from worker.web.server import serve

OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="session")
def program():
    """`program(*names)` gives the path of the first that is installed."""

    def find(*names):
        if found := next(filter(None, map(shutil.which, names)), None):
            return found
        return (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{names[0]} is not on PATH")

    return find


@pytest.fixture
def served():
    """`served(group)` gives the URL of a server on the group's status."""
    with ExitStack() as servers:
        yield lambda group, **options: servers.enter_context(
            serve(group.worker_status, "127.0.0.1", 0, **options)
        )


@pytest.fixture(scope="module")
def browser(program):
    from playwright.sync_api import expect, sync_playwright

    path = program("chromium", "chromium-browser", "google-chrome")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=OFFLINE)


@pytest.fixture
def page(browser):
    """Fails the test on a script error, a dialog or anything that the security policy blocks."""
    page = browser.new_page(viewport={"width": 1400, "height": 900})
    faults, page.requested = [], []
    page.on("pageerror", faults.append)
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
    page.on("request", lambda request: page.requested.append(request.url))
    yield page
    page.close()
    assert not faults
