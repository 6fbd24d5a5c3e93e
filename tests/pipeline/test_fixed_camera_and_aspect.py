"""A jump cut before a fixed camera gives two matches, and a stretched portrait video is found."""

import cv2
import numpy as np
import pytest

from support import footage
from support.media_samples import SEED, define_video, mux_streams


def get_intervals(run):
    return sorted((m.query_start, m.query_end, m.reference_start) for m in run.matches)


def test_a_portrait_video_that_is_stretched_to_landscape_is_found(empty_collection, tmp_path):
    def crop_to_portrait(rgb):
        return rgb[:, : rgb.shape[0] * 9 // 16]

    reference, query = tmp_path / "portrait.mp4", tmp_path / "landscape.mp4"
    options = {"rate": 10, "edit": crop_to_portrait}
    reference.write_bytes(
        mux_streams("mp4", define_video(duration_s=7, size=(180, 320), **options))
    )
    query.write_bytes(
        mux_streams("mp4", define_video(duration_s=5, start_s=1, size=(320, 180), **options))
    )
    empty_collection.add(reference)
    assert get_intervals(empty_collection.search(query)) == [pytest.approx((0, 5, 1), abs=0.3)]


def test_a_jump_cut_in_fixed_camera_footage_yields_two_matches(empty_collection, tmp_path):
    background = cv2.resize(footage.render_frame(SEED + 1, 0), (320, 180))

    def write_scene(name, times_s):
        remaining_s = iter(times_s)

        def draw_scene(_rgb):
            scene = background.copy()
            scene[50:130, 100:220] = cv2.resize(
                footage.render_frame(SEED, next(remaining_s)), (120, 80)
            )
            return scene

        stream = define_video(
            duration_s=len(times_s) / 10, rate=10, size=(320, 180), edit=draw_scene
        )
        (tmp_path / name).write_bytes(mux_streams("mp4", stream))
        return tmp_path / name

    times_s = np.arange(160) / 10
    empty_collection.add(write_scene("recording.mp4", times_s))
    run = empty_collection.search(write_scene("cut.mp4", [*times_s[10:50], *times_s[110:150]]))
    assert get_intervals(run) == [pytest.approx(row, abs=0.3) for row in ((0, 4, 1), (4, 8, 11))]
