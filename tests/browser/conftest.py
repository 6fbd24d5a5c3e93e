"""Headless Chromium against a real server. Without a Chromium on PATH, these tests are skipped."""

import os
import shutil

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from support.footage import ClipSpec, write_clips
from support.server import Server

CHROMIUM_EXECUTABLES = ("chromium", "chromium-browser", "google-chrome")
CHROMIUM_FLAGS = (
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--mute-audio",
)
# Only a failing test reaches this timeout.
TIMEOUT_MS = 30_000


@pytest.fixture(scope="session")
def chromium():
    if path := next(filter(None, map(shutil.which, CHROMIUM_EXECUTABLES)), None):
        return path
    assert not os.environ.get("REQUIRE_BROWSER"), "there is no Chromium on PATH"
    pytest.skip("needs Chromium on PATH")


# Playwright holds this thread's event loop, so it must end before other tests begin.
@pytest.fixture(scope="module")
def browser(chromium):
    expect.set_options(timeout=TIMEOUT_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)


@pytest.fixture(scope="session")
def server(chromium, indexed_directory, tmp_path_factory):
    """A server with the references film0 to film3. A test that modifies one must restore it."""
    data = shutil.copytree(indexed_directory, tmp_path_factory.mktemp("site") / "data")
    with Server(data, cores=1) as running_server:
        yield running_server


@pytest.fixture
def page_factory(browser, server):
    """A function that opens a route and signs in. Its `options` go to the browser context.

    Teardown asserts that no script failed, that the Content-Security-Policy blocked nothing, and
    that no request went to another host or had a key in its URL.
    """
    contexts, errors, urls, keys = [], [], [], []

    def open_route(route="", *, key=server.settings["admin_key"], **options):
        context = browser.new_context(**options)
        contexts.append(context)
        context.set_default_timeout(TIMEOUT_MS)
        context.on("weberror", lambda event: errors.append(event.error.stack))
        context.on(
            "console", lambda message: "Security Policy" in message.text and errors.append(message)
        )
        context.on("request", lambda request: urls.append(request.url))
        page = context.new_page()
        page.goto(f"{server.url}/#/{route}")
        if key:
            keys.append(key)
            page.get_by_label("Key").fill(key)
            page.keyboard.press("Enter")
            page.get_by_role("button", name="Sign out").wait_for()
        return page

    yield open_route
    for context in contexts:
        context.close()
    assert errors == []
    for url in urls:
        assert url.removeprefix("blob:").startswith((f"{server.url}/", "data:"))
        assert not any(key in url for key in keys)


@pytest.fixture(scope="session")
def edited_clip(tmp_path_factory):
    """A query that copies film2 (mirrored, 1.25x, dubbed) at 2-8 s and film0 at 8-12 s."""
    mirrored = ClipSpec(2, 6, 3, audio_seed=82, speed=1.25, edit=lambda rgb, _: np.fliplr(rgb))
    clips = [ClipSpec(80, 2), mirrored, ClipSpec(0, 4, start_s=5)]
    return write_clips(tmp_path_factory.mktemp("remix") / "remix.mp4", clips)
