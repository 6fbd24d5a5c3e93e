import statistics

import pytest
from playwright.sync_api import expect

from cliptrace.core.roles import Role
from support.footage import write_video
from support.raw_http import create_key
from support.review_page import (
    download_text,
    get_button,
    get_heading,
    is_within_viewport,
    open_section,
    search_clip,
    select_match,
    upload_files,
    wait_for_players,
)


def compute_drift_s(clip, reference):
    """Return the reference player's distance from its expected time for `edited_clip`."""
    return abs(reference["time"] - (3 + (clip["time"] - 2) * 1.25))


@pytest.mark.parametrize(("workers", "source"), [("allow", "http:"), ("block", "blob:")])
def test_match_plays_in_sync(page_factory, edited_clip, workers, source):
    page = page_factory(service_workers=workers)
    search_clip(page, edited_clip)
    expect(page.locator(".lane")).to_have_count(2)
    select_match(page, "film2.mp4")
    expect(page.locator(".edits")).to_contain_text("Mirrored, 1.2")
    expect(page.get_by_role("img", name="Video similarity")).to_be_visible()
    clip, reference = wait_for_players(
        page, lambda *states: all(state["ready"] for state in states)
    )
    assert clip["time"] == pytest.approx(2, abs=0.5)
    assert reference["source"].startswith(source)
    viewport = page.locator(".viewport").first
    assert viewport.evaluate("e => new DOMMatrix(getComputedStyle(e).transform).a") == -1
    expect(viewport.locator(".region")).to_be_visible()

    get_button(page, "Play").click()
    samples = [
        wait_for_players(page, lambda clip, _, time_s=time_s: clip["time"] > time_s)
        for time_s in (3, 3.5, 4, 4.5, 5)
    ]
    assert statistics.median(compute_drift_s(*sample) for sample in samples) < 0.25
    assert samples[-1][1]["frames"] > samples[0][1]["frames"]

    page.get_by_label("Position").press("End")
    expect(get_button(page, "Play")).to_be_visible()
    clip, reference = wait_for_players(
        page, lambda *states: all(state["paused"] for state in states)
    )
    assert clip["time"] == pytest.approx(8, abs=0.5)
    assert compute_drift_s(clip, reference) < 0.25


def test_a_verdict_is_stored_withdrawn_and_exported(page_factory, server, edited_clip):
    page = page_factory()
    run_id = search_clip(page, edited_clip)

    def fetch_verdicts():
        matches = server.admin.get(f"/v1/runs/{run_id}").json()["matches"]
        return {match["reference"]["name"]: match["verdict"] for match in matches}

    select_match(page, "film2.mp4")
    get_button(page, "Dismiss").click()
    expect(get_button(page, "Dismiss")).to_have_attribute("aria-pressed", "true")
    select_match(page, "film0.mp4")
    page.keyboard.press("c")
    expect(get_button(page, "Confirm")).to_have_attribute("aria-pressed", "true")
    assert fetch_verdicts() == {"film2.mp4": "dismissed", "film0.mp4": "confirmed"}
    (row,) = download_text(page, "Export verdicts").splitlines()[1:]
    assert row.startswith("remix,film0,")

    page.reload()
    expect(page.locator(".match h2")).to_have_text("film0.mp4")
    expect(page.locator(".lane", has_text="film2.mp4")).to_contain_text("dismissed")
    get_button(page, "Confirm").click()
    expect(get_button(page, "Confirm")).to_have_attribute("aria-pressed", "false")
    assert fetch_verdicts() == {"film2.mp4": "dismissed", "film0.mp4": None}


def test_stored_run_plays_the_reference_and_accepts_the_clip(page_factory, server, excerpt):
    page = page_factory("runs", viewport={"width": 320, "height": 640})
    server.admin.search_file(excerpt)
    page.reload()
    page.get_by_role("link", name=excerpt.name).first.click()
    expect(page.get_by_text("The server keeps no clips")).to_be_visible()
    assert is_within_viewport(page)
    get_button(page, "Play").click()
    _, reference = wait_for_players(page, lambda _, reference: reference["time"] > 5)
    assert reference["audio_bytes"] > 0

    upload_files(page, "Choose the clip", excerpt)
    clip, _ = wait_for_players(page, lambda clip, _: clip["ready"])
    assert clip["time"] == pytest.approx(2, abs=0.5)


def test_a_clip_that_the_browser_cannot_play_still_shows_its_match(page_factory, tmp_path):
    page = page_factory()
    search_clip(page, write_video(tmp_path / "clip.avi", 3, 5, start_s=4))
    expect(page.get_by_text("This browser cannot play the clip")).to_be_visible()
    expect(page.locator(".lane")).to_contain_text("film3.mp4")
    _, reference = wait_for_players(page, lambda _, reference: reference["ready"])
    assert reference["time"] == pytest.approx(4, abs=0.5)


def test_invalid_file_shows_an_error_and_filters_apply_to_the_next_search(page_factory, excerpt):
    page = page_factory()
    dropped = page.evaluate_handle("new DataTransfer()")
    dropped.evaluate("it => it.items.add(new File(['not a video'], 'notes.mp4'))")
    page.locator(".drop-zone").dispatch_event("drop", {"dataTransfer": dropped})
    expect(page.get_by_role("alert")).to_contain_text("notes.mp4: ")

    page.get_by_label("Minimum seconds").fill("7")
    page.get_by_label("Compare").select_option("Audio only")
    search_clip(page, excerpt)
    expect(page.get_by_text("No copy found")).to_be_visible()
    expect(page.locator(".page-head")).to_contain_text("Audio only · At least 7 s")


def test_a_search_is_cancelled_on_the_server_too(page_factory, server, tmp_path):
    long_clip = write_video(tmp_path / "long.ts", 92, 4, size=(96, 54))
    long_clip.write_bytes(long_clip.read_bytes() * 300)
    page = page_factory()
    upload_files(page, "Choose a clip", long_clip)
    expect(page.get_by_text("Searching")).to_be_visible()
    get_button(page, "Cancel").click()
    expect(get_button(page, "Choose a clip")).to_be_visible()
    assert server.admin.list_items("/v1/jobs")[0]["status"] == "cancelled"


def test_search_key_cannot_access_references(page_factory, server, excerpt):
    key_id, key = create_key(server, Role.SEARCH)
    page = page_factory(key=key)
    expect(page.get_by_role("navigation").get_by_role("link")).to_have_text(["Search", "Runs"])
    open_section(page, "Runs")
    expect(page.get_by_text("No runs yet")).to_be_visible()
    open_section(page, "Search")
    search_clip(page, excerpt)
    expect(page.get_by_text("Playing a reference needs an admin key")).to_be_visible()
    get_button(page, "Play").click()
    wait_for_players(page, lambda clip, _: clip["time"] > 3)
    page.goto(f"{server.url}/#/references")
    expect(get_heading(page)).to_have_text("This needs an admin key")

    assert server.run_command("keys", "revoke", key_id).returncode == 0
    page.get_by_role("link", name="Runs").click()
    expect(page.get_by_text("Your key no longer works")).to_be_visible()


def test_sign_in_stores_the_key_and_sign_out_clears_it(page_factory, server):
    page = page_factory("runs/unknown", key=None)

    def count_stored_keys():
        return page.evaluate("[sessionStorage.length, localStorage.length]")

    def submit_key(key):
        page.get_by_label("Key").fill(key)
        get_button(page, "Continue").click()

    for key, message in ("wrong", "unknown or revoked"), ("ключ", "characters that no key has"):
        submit_key(key)
        expect(page.get_by_role("alert")).to_contain_text(message)
    assert count_stored_keys() == [0, 0]
    page.get_by_label("Remember").check()
    submit_key(f" {server.settings['admin_key']} ")
    expect(get_heading(page)).to_have_text("Not found")
    assert count_stored_keys() == [0, 1]
    get_button(page, "Sign out").click()
    expect(get_heading(page)).to_have_text("Sign in")
    assert count_stored_keys() == [0, 0]


def test_failed_view_can_be_retried(page_factory):
    page = page_factory()
    page.context.set_offline(True)
    page.get_by_role("link", name="Runs").click()
    expect(page.get_by_role("alert")).to_contain_text("The server cannot be reached")
    page.context.set_offline(False)
    get_button(page, "Try again").click()
    expect(get_heading(page)).to_have_text("Runs")
