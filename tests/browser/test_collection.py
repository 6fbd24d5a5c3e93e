import re

import pytest
from playwright.sync_api import expect

from support.footage import write_video
from support.review_page import (
    download_text,
    get_button,
    get_heading,
    is_within_viewport,
    open_section,
    search_clip,
    upload_files,
    wait_for_players,
)

MARKUP = "<img src=x onerror=alert(1)><b>bold & 'quoted'"


@pytest.fixture(autouse=True)
def _reference_cleanup(server):
    yield
    for reference in server.admin.list_items("/v1/references")[4:]:
        server.admin.delete(f"/v1/references/{reference['id']}").raise_for_status()


def test_references_are_added_edited_found_and_deleted_with_markup_escaped(
    page_factory, reference_directory, tmp_path
):
    def assert_markup_is_escaped():
        expect(page.locator("main")).to_contain_text(MARKUP)
        assert page.locator("main img, main b").count() == 0
        assert is_within_viewport(page)

    video = write_video(tmp_path / f"{MARKUP}.mp4", 40, 8)
    (tmp_path / "notes.txt").write_text("not a video")
    page = page_factory("references", viewport={"width": 360, "height": 740})
    upload_files(
        page, "Add videos", [video, reference_directory / "film0.mp4", tmp_path / "notes.txt"]
    )
    expect(page.get_by_text("2 of 3 files done · 1 failed")).to_be_visible()
    expect(page.get_by_text("Already in the collection")).to_be_visible()
    expect(page.locator(".reference-row")).to_have_count(5)
    assert_markup_is_escaped()

    page.locator(".reference-row").last.click()
    page.get_by_label("Title").fill(MARKUP)
    page.get_by_label("Description").fill(f"A lighthouse at dusk. {MARKUP}")
    page.get_by_label("Tags").fill("coast, <b>")
    get_button(page, "Save").click()
    expect(get_heading(page)).to_have_text(MARKUP)
    assert_markup_is_escaped()

    open_section(page, "Search")
    page.get_by_label("Only these tags").fill("inland, coast")
    search_clip(page, video)
    expect(page.locator(".match h2")).to_have_text(video.name)
    assert_markup_is_escaped()
    run_url = page.url
    open_section(page, "Runs")
    assert_markup_is_escaped()

    open_section(page, "References")
    page.get_by_label("Search references").fill("lighthouses")
    expect(page.locator(".reference-row")).to_have_count(1)
    expect(page.locator(".snippet")).to_contain_text("A lighthouse at dusk")
    assert_markup_is_escaped()
    page.locator(".reference-row").click()
    get_button(page, "Delete").click()
    assert_markup_is_escaped()
    get_button(page.get_by_role("dialog"), "Delete").click()
    expect(page.locator(".reference-row")).to_have_count(4)

    page.goto(run_url)
    expect(page.get_by_text("This reference has been deleted")).to_be_visible()


def test_proxy_uses_range_requests_and_exclusions_are_edited(page_factory, server, tmp_path):
    video = write_video(tmp_path / "episode.mp4", 41, 8)
    id = server.admin.wait_for_job(server.admin.add_reference(video))["result"]["reference"]["id"]
    page = page_factory()
    with page.expect_response("**/proxy") as proxy:
        page.goto(f"{server.url}/#/references/{id}?t=6.5")
    assert proxy.value.status == 206
    expect(get_heading(page)).to_have_text(video.name)
    wait_for_players(page, lambda player: player["ready"] and player["time"] == 6.5)

    page.get_by_label("From", exact=True).fill("soon")
    page.get_by_label("To the player's position").click()
    get_button(page, "Exclude").click()
    expect(page.get_by_role("alert")).to_contain_text("Give times as seconds")
    page.get_by_label("From", exact=True).fill("0:01,5")
    page.get_by_role("combobox").select_option("Audio only")
    get_button(page, "Exclude").click()
    expect(page.locator(".exclusion")).to_contain_text("0:01.5")
    stored = server.admin.get(f"/v1/references/{id}").json()["exclusions"]
    assert stored == [{"start": 1.5, "end": 6.5, "modality": "audio"}]

    page.get_by_label("Remove").click()
    expect(page.locator(".exclusion")).to_have_count(0)
    assert server.admin.get(f"/v1/references/{id}").json()["exclusions"] == []


def test_subtitles_are_added_found_at_their_time_and_removed(page_factory, tmp_path):
    subtitles = tmp_path / "film0 #1.en.srt"
    subtitles.write_text("1\n00:00:07,500 --> 00:00:09,000\nThe ferry leaves at noon.\n")
    page = page_factory("references")
    page.get_by_role("link", name="film0.mp4").click()
    upload_files(page, "Add subtitles", subtitles)
    expect(page.get_by_text(subtitles.name)).to_be_visible()

    open_section(page, "References")
    page.get_by_label("Search references").fill("when does the ferry leave?")
    page.get_by_role("link", name="The ferry leaves at noon").click()
    wait_for_players(page, lambda *videos: [state["time"] for state in videos] == [7.5])
    page.get_by_text(subtitles.name).click()
    expect(page.locator(".cues")).to_contain_text("The ferry leaves at noon.")
    get_button(page, "Remove these subtitles").click()
    expect(page.get_by_text("None yet")).to_be_visible()


def test_training_without_examples_shows_the_error(page_factory):
    page = page_factory("concepts")
    expect(page.get_by_text("No concepts yet")).to_be_visible()
    get_button(page, "Train from tags").click()
    expect(page.get_by_role("alert")).to_contain_text(re.compile("an extra|No concept is named"))


def test_concepts_are_trained_from_tags_and_detected(page_factory, server, tmp_path):
    pytest.importorskip("onnxruntime")
    for seed, tag in enumerate(["dusk", "dusk", "noon", "noon"], 42):
        dim = (lambda rgb, _: rgb // 4) if tag == "dusk" else None
        video = write_video(tmp_path / f"{tag}{seed}.mp4", seed, 4, edit=dim)
        server.admin.wait_for_job(server.admin.add_reference(video, tags=tag))
    page = page_factory("concepts")
    # The paper's features, in place of the default ones, need no model to be downloaded.
    options = {"options": {"features": "local-colour", "related_words": False}}
    page.route("**/concepts/train", lambda route: route.continue_(post_data=options))
    get_button(page, "Train from tags").click()
    expect(page.get_by_text("The concepts are up to date")).to_be_visible()
    page.get_by_role("link", name="dusk").click()
    expect(page.locator(".reference-row").first).to_contain_text(re.compile("dusk4.*likely"))


def test_duplicates_are_found_shown_and_played(page_factory, server, tmp_path):
    for video in (
        write_video(tmp_path / "small.mp4", 1, 12, size=(240, 136)),
        write_video(tmp_path / "part.mp4", 3, 5, start_s=6),
    ):
        server.admin.wait_for_job(server.admin.add_reference(video))
    page = page_factory("duplicates")
    get_button(page, "Compare now").click()

    same_video_files = page.locator("section", has_text="Same video").locator(".file-line")
    expect(same_video_files).to_contain_text(["film1.mp4", "small.mp4"])
    expect(same_video_files.first).to_contain_text("Best copy")
    group = page.locator("section", has_text="Same video")
    expect(group).to_contain_text("small.mp4: less real detail")
    group.get_by_text("Evidence: 1 pair").click()
    expect(group).to_contain_text("100% of 0:12")
    expect(group.get_by_text("Play side by side")).to_be_visible()
    contained = page.locator("section", has_text="Contained in another")
    expect(contained.locator(".file-line")).to_contain_text(["part.mp4", "film3.mp4"])
    expect(get_button(page, "Compare now")).to_have_count(0)
    assert len(download_text(page, "Export CSV").splitlines()) == 3

    contained.get_by_text("Play side by side").click()
    expect(page.locator("video")).to_have_count(2)
    part, film = wait_for_players(page, lambda *states: all(state["ready"] for state in states))
    assert film["time"] - part["time"] == pytest.approx(6, abs=0.25)


def test_formatters_and_time_parser_return_expected_values(page_factory):
    def call_formatter(name, values):
        script = "async ([name, values]) => values.map(v => format[name](...[v].flat()))"
        return page.evaluate(script, [name, values])

    page = page_factory(key=None)
    page.evaluate("async () => { globalThis.format = await import('./web/scripts/format.js') }")
    times = call_formatter("formatTime", [0, 59.6, [59.96, 1], [83.25, 2], 3600, [-0.01, 1]])
    assert times == ["0:00", "1:00", "1:00.0", "1:23.25", "1:00:00", "0:00.0"]
    assert call_formatter("parseTime", ["83.5", " 1:23,5 ", "1:00:02"]) == [83.5, 83.5, 3602]
    assert call_formatter("formatPercent", [0, 0.001, 0.5, 0.999, 1]) == [
        "0%",
        "<1%",
        "50%",
        ">99%",
        "100%",
    ]
    assert call_formatter("formatBytes", [0, 999, 1500, 42e6]) == [
        "0 bytes",
        "999 bytes",
        "1.5 kB",
        "42 MB",
    ]
