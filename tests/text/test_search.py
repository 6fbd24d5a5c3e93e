import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cliptrace.catalog import concepts, texts
from cliptrace.concepts import ranking
from cliptrace.concepts.choices import Features
from cliptrace.concepts.records import Concept, Extractor, Keyframes, Scores, TrainedModel
from cliptrace.core.errors import InvalidInputError, LimitError, NotFoundError
from cliptrace.core.records import Details
from cliptrace.text.spreadsheets import Description
from cliptrace.text.subtitles import MAX_BYTES
from cliptrace.text.terms import tokenize_query, tokenize_texts


def find_names(collection, query, **options):
    return [item.name for item in collection.find(query, **options).items]


def test_every_field_is_found_regardless_of_inflection_case_accents_or_script(text_collection):
    text_collection.add_text_reference("summerHoliday_2019.mp4")
    text_collection.add_text_reference(
        "a.mp4", title="Les Éléphants d'Afrique", keywords="Straße, Tromsø"
    )
    text_collection.add_text_reference("b.mp4", description="Dogs running on the dog's beach")
    text_collection.add_text_reference("c.mp4", title="東京の夜景とラーメン")
    text_collection.add_text_reference(
        "d.mp4", title="一只猫在北京睡觉", description="हिन्दी फ़िल्म, 서울에서, Ёлка"
    )
    text_collection.add_text_reference("e.mp4", title="The Who")
    expected = {
        "summerHoliday_2019.mp4": ["holidays", "2019", "summerholiday"],
        "a.mp4": ["ELEPHANT", "e\u0301le\u0301phant", "strasse", "tromso"],
        "b.mp4": ["I remember a dog that runs after a ball", "\uff42\uff45\uff41\uff43\uff48"],
        "c.mp4": ["東京", "ラーメンの動画", "ﾗｰﾒﾝ"],
        "d.mp4": ["猫", "睡觉的猫", "हिन्दी", "서울", "елка"],
        "e.mp4": ["the who"],
    }
    for name, queries in expected.items():
        for query in queries:
            assert find_names(text_collection, query)[:1] == [name], query
    assert (
        find_names(text_collection, "zebra")
        == find_names(text_collection, "mp4")
        == find_names(text_collection, "?!")
        == []
    )


def test_query_text_is_never_interpreted_as_syntax(text_collection):
    text_collection.add_text_reference("a.mp4", title="cats near water")
    text_collection.add_text_reference("b.mp4", title="dogs")
    for query in [
        'cats" OR "',
        "heading:cats",
        "-cats",
        "cats*",
        "!cats &",
        "cats\0'; --\\",
        "NEAR(",
    ]:
        assert find_names(text_collection, query) == ["a.mp4"], query
    assert sorted(find_names(text_collection, "cats NOT dogs")) == ["a.mp4", "b.mp4"]
    assert find_names(text_collection, "ca*") == find_names(text_collection, "\ud800") == []
    with pytest.raises(InvalidInputError, match="1,000 characters"):
        text_collection.find("a" * 1001)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.text(max_size=30))
def test_query_terms_are_a_subset_of_document_terms_and_contain_no_syntax(text):
    terms = tokenize_query(text)
    assert set(terms) <= set(tokenize_texts([text])[0])
    assert all(c.isalnum() or not (c.isascii() or c.isspace()) for c in "".join(terms))


@pytest.mark.parametrize(
    ("word", "expected"),
    [
        ("running", "run"),
        ("puppies", "puppi"),
        ("generously", "gener"),
        # Snowball's `porter` stems these differently.
        ("technology", "technolog"),
        ("possibly", "possibl"),
        ("trekking", "trek"),
        ("us", "us"),
        # Words with non-ASCII letters are not stemmed, and long words are truncated first.
        ("\u03b1rays", "\u03b1rays"),
        ("b" * 60 + "ing", "b" * 60),
    ],
)
def test_stems_equal_those_in_stored_documents(word, expected):
    assert tokenize_texts([word]) == [[expected]]


def test_a_result_has_the_best_matching_passage_and_its_time(text_collection):
    cues = [(2.0, "The harbour is quiet."), (61.5, "A lighthouse keeper"), (64.0, "rows ashore.")]
    text_collection.add_text_reference(
        "a.mp4", cues, title="Harbour days", description="Boats. " * 100 + "Then a walrus."
    )
    text_collection.add_text_reference("b.mp4", title="The keeper of the zoo")
    first, second = text_collection.find("the lighthouse keeper rows into the harbour").items
    assert (first.name, first.snippet, first.time) == ("a.mp4", "A lighthouse keeper", 61.5)
    assert (second.snippet, second.time) == ("The keeper of the zoo", None)
    assert first.score == 1 > second.score > 0
    snippet = text_collection.find("walrus").items[0].snippet
    assert snippet.endswith("Then a walrus.") and len(snippet) <= 200


def test_the_index_is_updated_after_edits_subtitle_changes_and_removal(text_collection):
    reference_id = text_collection.add_text_reference("a.mp4", title="otter")
    text_collection.edit(reference_id, Details(title="badger", tags=("stoat",)))
    text_collection.words.set_subtitles(reference_id, "en", b"00:01.000 --> 00:02.000\nweasel")
    assert [
        len(find_names(text_collection, word)) for word in ("otter", "badger", "stoat", "weasel")
    ] == [
        0,
        1,
        1,
        1,
    ]
    with pytest.raises(LimitError):
        text_collection.words.set_subtitles(reference_id, "en", b" " * (MAX_BYTES + 1))
    assert text_collection.words.transcripts(reference_id)[0].cues[0].text == "weasel"
    text_collection.words.set_subtitles(reference_id, "en", None)
    assert find_names(text_collection, "weasel") == []
    with pytest.raises(NotFoundError):
        text_collection.words.set_subtitles(reference_id, "en", None)
    text_collection.remove(reference_id)
    assert find_names(text_collection, "badger") == []


def test_a_transcript_above_the_tsvector_size_limit_is_stored(text_collection):
    words = [f"{'long' * 12}{number}" for number in range(20_000)]
    text_collection.add_text_reference(
        "a.mp4", [(1.0, " ".join(words[start : start + 3])) for start in range(0, len(words), 3)]
    )
    assert find_names(text_collection, words[100]) == ["a.mp4"]


def test_spreadsheet_rows_resolve_to_references_or_give_a_warning(text_collection):
    ids = [
        text_collection.add_text_reference(name)
        for name in ("Film.mp4", "twin.mp4", "twin.mov", "v1.2.mp4")
    ]
    keys = ["film", "TWIN.MOV", ids[1], "v1.2", "twin", "absent"]
    warnings = text_collection.words.describe(
        [Description("row", key, Details(key)) for key in keys]
    )
    assert [text_collection.reference(reference_id).title for reference_id in ids] == [
        "film",
        ids[1],
        "TWIN.MOV",
        "v1.2",
    ]
    assert "2 references are named 'twin'" in warnings[0]
    assert warnings[1:] == ["row: No reference is named 'absent'."]


def store_concept_scores(text_collection, scores_by_id):
    """Store keyframes at 0 s and 7 s, with each reference's scores for dog and for beach."""
    terms = {"dog": {"dog": 1.0, "puppi": 0.8}, "beach": {"beach": 1.0}}
    trained_concepts = tuple(Concept(name, 2, 2) for name in terms)
    keyframes = Keyframes(np.float32([0, 7]).tobytes(), b"")
    with text_collection.catalog.begin_write() as connection:
        concepts.replace_detectors(
            connection, TrainedModel(Extractor(Features.LOCAL), False, b"", trained_concepts, terms)
        )
        for reference_id, table in scores_by_id.items():
            number = texts.get_reference_number(connection, reference_id)
            scores = [
                Scores(np.float16(row).tobytes(), max(row), 7.0 * (row[1] > row[0]))
                for row in table
            ]
            concepts.store_keyframes(connection, number, "key", keyframes)
            concepts.store_scores(connection, number, "id", dict(zip(terms, scores, strict=True)))


def test_concepts_are_fused_per_keyframe_and_rank_below_an_unambiguous_text_hit(text_collection):
    together, apart, neither = (
        text_collection.add_text_reference(f"{name}.mp4") for name in ("x", "y", "z")
    )
    text_hit = text_collection.add_text_reference("w.mp4", title="My puppy at the beach")
    zero_scores = [[0.0, 0.0], [0.0, 0.0]]
    tables = [[[0, 0.8], [0, 0.8]], [[0.9, 0], [0, 0.9]], zero_scores, zero_scores]
    store_concept_scores(
        text_collection, dict(zip((together, apart, neither, text_hit), tables, strict=True))
    )
    items = text_collection.find("a puppy on a beach").items
    assert [item.id for item in items] == [text_hit, together, apart]
    assert (items[1].snippet, items[1].time) == ("beach, dog", 7)
    assert find_names(text_collection, "a puppy on a beach", concepts=False) == ["w.mp4"]
    assert [item.id for item in text_collection.concepts.showing("Dog", limit=2).items] == [
        apart,
        together,
    ]
    assert [detection.concept for detection in text_collection.concepts.seen_in(apart)] == [
        "beach",
        "dog",
    ]
    text_collection.remove(apart)
    assert find_names(text_collection, "puppies beach") == ["w.mp4", "x.mp4"]


def test_pagination_is_consistent_across_the_concept_reranking_depth(text_collection, monkeypatch):
    monkeypatch.setattr("cliptrace.operations.text_search.TEXT_DEPTH", 4)
    monkeypatch.setattr("cliptrace.operations.text_search.CONCEPT_DEPTH", 3)
    draw_score = random.Random(0).random
    ids = [
        text_collection.add_text_reference(f"{n}.mp4", title="dog " * (n > 2) + "and more " * n)
        for n in range(14)
    ]
    store_concept_scores(
        text_collection,
        {reference_id: [[draw_score(), draw_score()], [0.0, 0.0]] for reference_id in ids},
    )
    for query in ("dog", "dog with a hat"):
        unpaged, paged, cursor = text_collection.find(query).items, [], "0"
        while cursor:
            page = text_collection.find(query, cursor=cursor, limit=3)
            paged, cursor = [*paged, *page.items], page.next_cursor
        assert paged == list(unpaged) and len({item.id for item in unpaged}) == len(unpaged) >= 11
        assert sorted((item.score for item in unpaged), reverse=True) == [i.score for i in unpaged]


@settings(max_examples=200, derandomize=True, deadline=None)
@given(
    st.lists(st.floats(0.01, 1), max_size=8),
    st.sets(st.integers(0, 7)),
    st.dictionaries(st.integers(0, 12), st.floats(0, 1)),
)
def test_merging_preserves_all_text_hits_and_the_ranks_of_unambiguous_hits(
    scores, complete_hits, concept_scores
):
    text = ranking.normalize_scores(list(enumerate(sorted(scores, reverse=True))))
    order = [number for number, _ in ranking.merge_rankings(text, complete_hits, concept_scores)]
    assert set(range(len(text))) <= set(order) and len(set(order)) == len(order)
    assert all(order[number] == number for number in complete_hits if number < len(text))
