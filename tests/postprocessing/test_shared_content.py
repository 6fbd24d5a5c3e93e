"""Shared content is collapsed to one match, and versions of one film are not."""

from hypothesis import given, settings
from hypothesis import strategies as st

from cliptrace.postprocessing.shared_content import SampleOverlaps, collapse_shared_matches
from support.synthetic_matches import find_matches, make_content, make_match, make_reference

INTRO, OUTRO = make_content(100, 10), make_content(101, 8)


def make_episodes(count, body_s=30):
    """Return `count` files by name, with a common intro and outro around distinct content."""
    return {f"ep{n}": INTRO + make_content(n, body_s) + OUTRO for n in range(count)}


def collapse_matches(query, files, sampled=None):
    """Return each collapsed match's reference name or, if it is shared, its reference count.

    The name of each sampled reference is added to the set `sampled`.
    """

    def get_sample(name):
        if sampled is not None:
            sampled.add(name)
        others = {other: content for other, content in files.items() if other != name}
        return SampleOverlaps.from_matches(len(files[name]), find_matches(files[name], others))

    references = {name: make_reference(name, content) for name, content in files.items()}
    matches = find_matches(query, files) if isinstance(query, str) else query
    result = collapse_shared_matches(matches, references, get_sample)
    return sorted((len(shared_by) or match.digest for match, shared_by in result), key=str)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(1, 12), st.integers(13, 60), st.integers(0, 6))
def test_five_or_more_episodes_give_one_match(count, body_s, skipped_s):
    files = make_episodes(count, body_s)
    assert collapse_matches(INTRO[skipped_s:], files) == ([count] if count >= 5 else sorted(files))


def test_intro_and_outro_each_collapse_to_one_match():
    assert collapse_matches(INTRO + make_content(50, 5) + OUTRO, make_episodes(6)) == [6, 6]


def test_an_episode_match_suppresses_the_shared_intro():
    files = make_episodes(8)
    files |= {f"ep3 copy{n}": files["ep3"] for n in range(5)}
    assert collapse_matches(files["ep3"][:20], files) == sorted(
        name for name in files if "ep3" in name
    )


def test_the_queried_episode_counts_toward_the_shared_content_threshold():
    files = make_episodes(5)
    assert collapse_matches(files["ep1"], files) == ["ep1"]


def test_copies_and_excerpts_of_one_film_are_not_shared_content():
    film, sampled = make_content(1, 100), set()
    files = {f"copy{n}": film for n in range(10)}
    assert collapse_matches(film[40:46], files, sampled) == sorted(files)
    assert len(sampled) == 1
    files |= {f"cut{n}": film[35 - 5 * n : 50 + 5 * n] for n in range(5)}
    assert collapse_matches(film[40:46], files) == sorted(files)


def test_versions_of_four_episodes_count_as_four_references():
    files = {f"{name} {n}": content for name, content in make_episodes(4).items() for n in range(3)}
    assert collapse_matches(INTRO, files) == sorted(files)


def test_a_reference_that_is_mostly_the_intro_is_listed_as_a_separate_match():
    files = make_episodes(5) | {"intro": INTRO, "teaser": INTRO + make_content(60, 3)}
    for query in (INTRO, INTRO[:4]):
        assert [each for each in collapse_matches(query, files) if isinstance(each, str)] == [
            "intro",
            "teaser",
        ]
    assert collapse_matches(INTRO[:4], files)[0] == 7


def test_the_intro_is_shared_content_despite_a_full_season_reference():
    files = make_episodes(6)
    files["season"] = "".join(files.values())
    assert collapse_matches(INTRO, files) == [7]


def test_a_shared_jingle_does_not_suppress_a_unique_video_match():
    files = make_episodes(6)
    audio_matches = [make_match(name, 0, 0, 10, video=None) for name in files]
    assert collapse_matches(audio_matches, files) == [6]
    assert collapse_matches([*audio_matches[1:], make_match("ep0", 0, 0, 10)], files) == ["ep0"]


def test_the_sample_count_does_not_grow_with_the_series():
    sampled = set()
    assert collapse_matches(INTRO, make_episodes(40), sampled) == [40]
    assert len(sampled) == 4
