"""Known-item search: ranks references by their text and by their detected concepts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from cliptrace.catalog import concepts, passages, references
from cliptrace.catalog.database import Catalog
from cliptrace.catalog.fulltext import full_text
from cliptrace.catalog.paging import validate_page_request
from cliptrace.concepts.ranking import (
    MIN_FUSED_SCORE,
    ConceptDetection,
    merge_rankings,
    normalize_scores,
    select_nearest_concepts,
)
from cliptrace.core.records import Page
from cliptrace.text.records import Found, Passage
from cliptrace.text.terms import tokenize_query

# Concepts rerank the first `TEXT_DEPTH` text hits, and each adds `CONCEPT_DEPTH` references.
# Neither depends on the page, so pages are consistent. Larger values slow down every query.
TEXT_DEPTH, CONCEPT_DEPTH = 50, 30

# Reference numbers with their scores, best first.
_Ranking = list[tuple[int, float]]


@dataclass(frozen=True)
class RankRange:
    """The ranks from `start` up to `stop` that make one page. Its cursor is `start` as text."""

    start: int
    stop: int

    @classmethod
    def from_cursor(cls, cursor: str | None, limit: int) -> "RankRange":
        """Validate `cursor` and `limit`, and return the range of the page that they request."""
        validate_page_request(cursor, limit)
        return cls(int(cursor or 0), int(cursor or 0) + limit)

    def build_page(
        self,
        connection: Connection,
        ranking: Sequence[tuple[int, float]],
        evidence: Mapping[int, Passage],
    ) -> Page[Found]:
        """Return this range of `ranking` as a page, with a snippet from `evidence` for each item.

        `ranking` lists (reference number, score) from rank 0. It must extend past `stop` if there
        is a next page.
        """
        hits = ranking[self.start : self.stop]
        by_number = references.find_by_numbers(connection, [number for number, _ in hits])
        items = tuple(
            Found(
                **vars(by_number[number]),
                score=float(f"{score:.4g}"),
                snippet=evidence[number].text,
                time=evidence[number].time_s,
            )
            for number, score in hits
        )
        return Page(items, str(self.stop) if len(ranking) > self.stop else None)


def find_references(
    catalog: Catalog, query: str, cursor: str | None, limit: int, *, use_concepts: bool
) -> Page[Found]:
    """Return up to `limit` references after `cursor`, ranked by their relevance to `query`."""
    ranks = RankRange.from_cursor(cursor, limit)
    with catalog.begin_read() as connection:
        if not (terms := tokenize_query(query)):
            return Page((), None)
        weights = {}
        if use_concepts:
            weights = select_nearest_concepts(concepts.find_related_concepts(connection, terms))
        depth = max(ranks.stop, TEXT_DEPTH if weights else 0) + 1
        ranking = normalize_scores(full_text(connection).rank_documents(terms, depth))
        detections: dict[int, ConceptDetection] = {}
        if weights:
            ranking, detections = _fuse_concept_ranking(connection, terms, weights, ranking)
        numbers = [number for number, _ in ranking[ranks.start : ranks.stop]]
        best_passages = passages.find_best_passages(connection, numbers, terms)
        evidence = {
            number: _select_evidence(best_passages.get(number), detections.get(number))
            for number in numbers
        }
        return ranks.build_page(connection, ranking, evidence)


def _fuse_concept_ranking(
    connection: Connection,
    terms: Sequence[str],
    weights: Mapping[str, float],
    text_ranking: _Ranking,
) -> tuple[_Ranking, dict[int, ConceptDetection]]:
    """Return `text_ranking` fused with the concepts in `weights`, and the detections by number."""
    head, tail = text_ranking[:TEXT_DEPTH], text_ranking[TEXT_DEPTH:]
    numbers = {number for number, _ in head}
    with_all_terms = set(full_text(connection).find_with_all_terms(terms, TEXT_DEPTH + 1))
    if not with_all_terms <= numbers:
        # Hits with every term continue past `TEXT_DEPTH`, and fusion must not demote any of them.
        return text_ranking, {}
    for concept in weights:
        hits = concepts.rank_references(connection, concept, CONCEPT_DEPTH)
        numbers.update(number for number, _, _ in hits)
    detections = concepts.find_best_keyframes(connection, numbers, weights)
    concept_scores = {number: detection.score for number, detection in detections.items()}
    merged = merge_rankings(head, with_all_terms, concept_scores)
    merged_numbers = {number for number, _ in merged}
    remainder = [(number, score) for number, score in tail if number not in merged_numbers]
    return normalize_scores(merged + remainder), detections


def _select_evidence(passage: Passage | None, detection: ConceptDetection | None) -> Passage:
    """Return the snippet and timestamp of a text search hit.

    Prefer `passage`. Use `detection` if `passage` is None, or for the timestamp alone if `passage`
    has none and `detection.score` is at least `MIN_FUSED_SCORE`.
    """
    if detection is None:
        return passage or Passage(None, "")
    if passage is None:
        return Passage(detection.time_s, ", ".join(detection.concepts))
    if passage.time_s is None and detection.score >= MIN_FUSED_SCORE:
        return Passage(detection.time_s, passage.text)
    return passage
