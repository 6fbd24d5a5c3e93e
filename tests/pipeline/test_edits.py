"""Edited copies and look-alikes, searched in the reference collection through the real pipeline."""

import cv2
import numpy as np
import pytest

from support.footage import SAMPLE_RATE_HZ, SIZE, ClipSpec, render_frame, write_clips, write_video


@pytest.fixture
def clip_searcher(collection, tmp_path):
    def clip_searcher(*clips, **options):
        return collection.search(write_clips(tmp_path / "query.mp4", clips, **options)).matches

    return clip_searcher


def get_times(match):
    return match.query_start, match.query_end, match.reference_start, match.reference_end


def list_names(matches):
    return sorted(match.reference.name for match in matches)


def create_rotation(degrees, flipped=False):
    matrix = cv2.getRotationMatrix2D((SIZE[0] / 2, SIZE[1] / 2), -degrees, 1)
    return lambda rgb, _: cv2.warpAffine(cv2.flip(rgb, 1) if flipped else rgb, matrix, SIZE)


def paste_inset(front, back, left, top, side):
    small, result = (
        cv2.resize(front, None, fx=side, fy=side, interpolation=cv2.INTER_AREA),
        back.copy(),
    )
    y, x = round(top * SIZE[1]), round(left * SIZE[0])
    result[y : y + len(small), x : x + small.shape[1]] = small
    return result


def add_branding(rgb, _time_s):
    rgb = rgb.copy()
    rgb[125:] = (20, 30, 110)
    for text, position in (("CITY TV", (170, 30)), ("Breaking news", (10, 160))):
        cv2.putText(rgb, text, position, cv2.FONT_HERSHEY_SIMPLEX, 1, (255, 255, 255), 2)
    return rgb


@pytest.mark.parametrize(
    ("degrees", "flipped"), [(0, True), (33, False), (-20, True), (90, False), (180, False)]
)
def test_rotations_and_mirrors_are_found_and_reported(clip_searcher, degrees, flipped):
    (match,) = clip_searcher(
        ClipSpec(80, 2),
        ClipSpec(1, 5, 4, 82, edit=create_rotation(degrees, flipped)),
        ClipSpec(81, 1),
    )
    assert get_times(match) == pytest.approx((2, 7, 4, 9), abs=0.15)
    assert (match.video.flipped, match.audio) == (flipped, None)
    assert abs((match.video.rotation - degrees + 180) % 360 - 180) < 3


def test_an_inset_and_the_reference_behind_it_are_both_found(clip_searcher):
    def add_inset(rgb, time_s):
        return paste_inset(render_frame(2, 3 + time_s), rgb, 0.55, 0.1, 0.35)

    back, front = sorted(
        clip_searcher(ClipSpec(0, 6, 1, 82, edit=add_inset)), key=lambda m: m.reference.name
    )
    assert list_names([back, front]) == ["film0.mp4", "film2.mp4"]
    assert back.video.region == pytest.approx((0, 0, 1, 1), abs=0.04)
    assert front.video.region == pytest.approx((0.55, 0.1, 0.9, 0.45), abs=0.04)
    assert get_times(front) == pytest.approx((0, 6, 3, 9), abs=0.15)


def test_the_video_of_one_reference_and_the_audio_of_another_are_both_found(clip_searcher):
    found = {
        m.reference.name: (bool(m.video), bool(m.audio))
        for m in clip_searcher(ClipSpec(0, 5, 2, 3))
    }
    assert found == {"film0.mp4": (True, False), "film3.mp4": (False, True)}


@pytest.mark.parametrize("speed", [0.5, 0.85, 1.12, 1.9])
@pytest.mark.parametrize("modality", ["video", "audio"])
def test_a_speed_changed_copy_is_matched_with_its_speed_and_times(clip_searcher, speed, modality):
    omitted = {"audio" if modality == "video" else "video": False}
    (match,) = clip_searcher(ClipSpec(2, 7 / speed, 2, speed=speed), **omitted)
    assert match.speed == pytest.approx(speed, rel=0.02)
    assert get_times(match) == pytest.approx((0, 7 / speed, 2, 9), abs=0.3)
    if modality == "audio":
        assert match.audio.pitch_semitones == pytest.approx(12 * np.log2(speed), abs=0.3)


def test_audio_with_reverb_and_noise_is_found(clip_searcher):
    def add_reverb_and_noise(samples):
        reflections = sum(
            gain * np.roll(samples, round(s * SAMPLE_RATE_HZ))
            for s, gain in ((0.03, 0.6), (0.09, 0.4))
        )
        return (
            samples
            + reflections
            + np.random.default_rng(0).normal(0, samples.std() / 2, len(samples))
        ) / 3

    (match,) = clip_searcher(
        ClipSpec(80, 2), ClipSpec(81, 6, 3, audio_seed=1, edit_audio=add_reverb_and_noise)
    )
    assert (match.reference.name, match.video) == ("film1.mp4", None)
    assert get_times(match) == pytest.approx((2, 8, 3, 9), abs=0.3)


def test_a_copy_of_two_seconds_is_found(clip_searcher):
    (match,) = clip_searcher(ClipSpec(80, 2), ClipSpec(3, 2, 6.5), ClipSpec(81, 2))
    assert get_times(match) == pytest.approx((2, 4, 6.5, 8.5), abs=0.15)


def test_a_recut_gives_a_match_for_each_interval(clip_searcher):
    found = sorted(map(get_times, clip_searcher(ClipSpec(1, 3.5, 8), ClipSpec(1, 3.5, 0.5))))
    assert np.array(found) == pytest.approx(
        np.array([(0, 3.5, 8, 11.5), (3.5, 7, 0.5, 4)]), abs=0.2
    )


def test_audio_out_of_sync_is_one_match(clip_searcher):
    def delay_audio(samples):
        return np.roll(samples, round(0.4 * SAMPLE_RATE_HZ))

    (match,) = clip_searcher(ClipSpec(1, 6, 2, edit_audio=delay_audio))
    assert match.video.score > 0.9 < match.audio.score


def test_a_copy_across_windows_is_one_match(empty_collection, tmp_path):
    empty_collection.add(write_video(tmp_path / "long.mp4", 20, 50, video=False))
    query = write_clips(
        tmp_path / "query.mp4", [ClipSpec(80, 28), ClipSpec(20, 45, 2)], video=False
    )
    (match,) = empty_collection.search(query).matches
    assert get_times(match) == pytest.approx((28, 73, 2, 47), abs=0.15)


def test_a_looped_reference_and_a_single_copy_each_yield_one_match(empty_collection, tmp_path):
    empty_collection.add(write_clips(tmp_path / "loop.mp4", [ClipSpec(20, 4)] * 3))
    empty_collection.add(write_clips(tmp_path / "once.mp4", [ClipSpec(21, 2), ClipSpec(20, 4)]))
    assert list_names(
        empty_collection.search(write_video(tmp_path / "query.mp4", 20, 4)).matches
    ) == [
        "loop.mp4",
        "once.mp4",
    ]


def draw_test_bars(rgb, _time_s):
    return np.repeat(
        np.array([[[235] * 3, [200, 200, 0], [0, 200, 200], [0, 0, 200]]], "u1"), 80, 1
    ).repeat(180, 0)


def draw_fixed_camera(rgb, _time_s):
    return paste_inset(rgb, render_frame(30, 0), 0.3, 0.3, 0.4)


def draw_still(rgb, _time_s):
    return render_frame(30, 0)


@pytest.mark.parametrize(
    ("edit", "other_seed_matches", "own_seed_matches"),
    [
        (add_branding, False, True),
        (draw_fixed_camera, False, True),
        (draw_test_bars, False, False),
        (draw_still, True, True),
    ],
)
def test_visually_similar_videos_are_not_matched_as_copies(
    empty_collection, tmp_path, edit, other_seed_matches, own_seed_matches
):
    empty_collection.add(write_video(tmp_path / "reference.mp4", 20, 8, edit=edit, audio=False))
    for seed, matches in ((21, other_seed_matches), (20, own_seed_matches)):
        query = write_video(tmp_path / f"{seed}.mp4", seed, 5, start_s=1, edit=edit, audio=False)
        assert len(empty_collection.search(query).matches) == matches


def create_pedestrian(seed):
    """Return an edit in which a figure that depends on `seed` crosses a fixed scene."""

    def draw_pedestrian(_rgb, time_s):
        scene, left = (
            render_frame(30, 0),
            round(30 + 35 * time_s + 14 * np.sin(time_s * 2 + 2 * seed)),
        )
        axes = 26 + seed % 2 * 3, 63 - seed % 2 * 5
        figure = cv2.ellipse(np.zeros((130, 60), np.uint8), (30, 65), axes, 0, 0, 360, 1, -1)
        cv2.copyTo(render_frame(seed, 0)[:130, :60] // 2, figure, scene[30:160, left : left + 60])
        return scene

    return draw_pedestrian


def test_different_pedestrians_in_the_same_scene_are_not_matched(empty_collection, tmp_path):
    empty_collection.add(
        write_video(tmp_path / "reference.mp4", 20, 6, edit=create_pedestrian(20), audio=False)
    )
    for seed, matches in ((21, 0), (20, 1)):
        query = write_video(
            tmp_path / f"{seed}.mp4", seed, 5, edit=create_pedestrian(seed), audio=False
        )
        assert len(empty_collection.search(query).matches) == matches


def create_motor_noise(seed):
    """Return an audio edit that synthesizes a motor tone with a period of 1 s.

    `seed` determines the added Gaussian noise.
    """

    def synthesize_motor(samples):
        time_s = np.arange(len(samples)) / SAMPLE_RATE_HZ
        phase = np.cumsum(500 + 200 * abs(np.sin(np.pi * time_s))) * 2 * np.pi / SAMPLE_RATE_HZ
        tone = sum(np.sin(harmonic * phase) for harmonic in (1, 3))
        return (0.03 * tone + np.random.default_rng(seed).normal(0, 0.1, len(samples))).astype("f")

    return synthesize_motor


def test_the_same_motor_tone_with_different_noise_is_not_matched(empty_collection, tmp_path):
    empty_collection.add(
        write_video(
            tmp_path / "reference.wav", 20, 8, edit_audio=create_motor_noise(1), video=False
        )
    )
    for seed, matches in ((2, 0), (1, 1)):
        query = write_video(
            tmp_path / f"{seed}.wav", 20, 6, edit_audio=create_motor_noise(seed), video=False
        )
        assert len(empty_collection.search(query).matches) == matches
