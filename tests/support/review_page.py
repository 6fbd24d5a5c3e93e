"""User actions and state queries on the review page, for browser tests."""

from playwright.sync_api import expect


def get_button(page, name):
    """Return the locator of the button whose accessible name is exactly `name`."""
    return page.get_by_role("button", name=name, exact=True)


def get_heading(page):
    """Return the locator of the view's main heading."""
    return page.get_by_role("heading", level=1)


def open_section(page, section):
    """Click the navigation link `section`, and wait for its view."""
    page.get_by_role("navigation").get_by_role("link", name=section).click()
    expect(get_heading(page)).to_have_text(section)


def upload_files(page, label, files):
    """Click the button `label`, and select `files` in its file dialog."""
    with page.expect_file_chooser() as chooser:
        get_button(page, label).click()
    chooser.value.set_files(files)


def search_clip(page, clip):
    """Search for `clip` from the search view, and return the id of the run."""
    upload_files(page, "Choose a clip", clip)
    expect(get_heading(page)).to_have_text(clip.name)
    return page.url.rpartition("/")[2]


def select_match(page, name):
    """Select the match with the reference `name`, and wait for its panel."""
    page.locator(".lane", has_text=name).click()
    expect(page.locator(".match h2")).to_have_text(name)


def download_text(page, label):
    """Click the button `label`, and return the text of the downloaded file."""
    with page.expect_download() as download:
        get_button(page, label).click()
    return download.value.path().read_text()


def get_player_states(page):
    """Return the state of each video element, all read at the same instant."""
    return page.locator("video").evaluate_all(
        """videos => videos.map(video => ({
            time: video.currentTime,
            paused: video.paused,
            ready: video.readyState >= 2 && !video.seeking,
            frames: video.getVideoPlaybackQuality().totalVideoFrames,
            audio_bytes: video.webkitAudioDecodedByteCount,
            source: video.src,
        }))"""
    )


def wait_for_players(page, condition):
    """Wait up to 60 s until `condition(*states)` is true, and return the player states."""
    for _ in range(1200):
        if condition(*(states := get_player_states(page))):
            return states
        page.wait_for_timeout(50)
    raise AssertionError(f"timed out with player states {states}")


def is_within_viewport(page):
    """Return whether the page fits the viewport without horizontal scrolling."""
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")
