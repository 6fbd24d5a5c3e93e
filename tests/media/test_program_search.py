"""A copy is found in any program, of a query or of a reference."""

import pytest

from support.footage import write_video
from support.media_samples import SEED, build_multiplex, define_audio, define_video


def test_the_second_program_matches_as_query_and_as_reference(empty_collection, tmp_path):
    first_program = [
        define_video("mpeg2video", start_s=100, duration_s=1, size=(320, 180)),
        define_audio("mp2", seed=9),
    ]
    second_program = [
        define_video("mpeg2video", start_s=2, duration_s=4, rate=25, size=(256, 144)),
        define_audio("mp2", start_s=2, duration_s=4, rate=48_000),
    ]
    multiplex = tmp_path / "multiplex.ts"
    multiplex.write_bytes(build_multiplex([first_program, second_program], [700, 30]))
    video = write_video(tmp_path / "film.mp4", SEED, 8)

    reference_id = empty_collection.add(video).reference.id
    (match,) = empty_collection.search(multiplex).matches
    assert (match.query_start, match.reference_start) == pytest.approx((0, 2), abs=0.3)
    assert match.video and match.audio

    empty_collection.remove(reference_id)
    empty_collection.add(multiplex)
    empty_collection.reindex()
    (match,) = empty_collection.search(video).matches
    assert (match.query_start, match.reference_start) == pytest.approx((2, 0), abs=0.3)
    assert match.video and match.audio
