"""Builds the records of related files from references and their matches."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from cliptrace.core.records import Reference
from cliptrace.core.results import Match
from cliptrace.core.search_options import Modality
from cliptrace.postprocessing.duplicates.classification import classify_pair
from cliptrace.postprocessing.duplicates.ranking import MeasurementLoader
from cliptrace.postprocessing.duplicates.records import File, Pair, Part, Relation
from cliptrace.postprocessing.match_intervals import get_evidence, get_query_interval


def build_pair(
    first: Reference,
    second: Reference,
    matches: Sequence[Match],
    load_measurement: MeasurementLoader | None,
) -> Pair:
    """Return the pair for `matches`, whose query is `first`. Its files may be in either order.

    Without `load_measurement`, the relation is `share_a_part`.
    """
    classification = classify_pair(first, second, matches, load_measurement)
    modalities = {modality for match in matches for modality in get_evidence(match)}
    pair = Pair(
        classification.relation,
        build_file(first),
        build_file(second),
        round(classification.fractions[0], 3),
        round(classification.fractions[1], 3),
        modalities.pop() if len(modalities) == 1 else Modality.BOTH,
        max(match.score for match in matches),
        tuple(map(_build_part, sorted(matches, key=get_query_interval))),
        classification.difference,
    )
    if classification.relation is Relation.CONTAINED_IN:
        return swap_files(pair) if classification.is_second_contained else pair
    return (
        swap_files(pair) if get_file_sort_key(pair.second) < get_file_sort_key(pair.first) else pair
    )


def build_identical_pairs(reference: Reference) -> list[Pair]:
    """Return an `identical_file` pair of the first file of `reference` with each other file."""
    first, *others = list_files(reference)
    parts = (Part(0, reference.duration, 0, reference.duration),)
    single_modality = Modality.VIDEO if reference.width else Modality.AUDIO
    modality = Modality.BOTH if reference.width and reference.has_sound else single_modality
    return [
        Pair(Relation.IDENTICAL_FILE, first, other, 1.0, 1.0, modality, 1.0, parts)
        for other in others
    ]


def swap_files(pair: Pair) -> Pair:
    """Return `pair` with its first and second file exchanged."""
    parts = (Part(p.second_start, p.second_end, p.first_start, p.first_end) for p in pair.parts)
    return replace(
        pair,
        first=pair.second,
        second=pair.first,
        first_share=pair.second_share,
        second_share=pair.first_share,
        parts=tuple(sorted(parts, key=lambda part: (part.first_start, part.first_end))),
    )


def list_files(reference: Reference) -> list[File]:
    """Return a file for each path of `reference`, or one without a path for an upload."""
    first = build_file(reference)
    return [
        first,
        *(replace(first, name=PurePosixPath(path).name, path=path) for path in reference.paths[1:]),
    ]


def build_file(reference: Reference) -> File:
    """Return the file at the first path of `reference`, or one without a path for an upload."""
    path = next(iter(reference.paths), None)
    return File(
        reference.id,
        PurePosixPath(path).name if path else reference.name,
        path,
        reference.duration,
        reference.width,
        reference.height,
        reference.has_sound,
        reference.size_bytes,
    )


def get_file_sort_key(file: File) -> tuple[str, str]:
    """Return the key that orders files by display name, and then by reference id."""
    return file.display_name, file.id


def get_pair_sort_key(pair: Pair) -> tuple[str, ...]:
    """Return the key that orders pairs by their first file, and then by their second."""
    return *get_file_sort_key(pair.first), *get_file_sort_key(pair.second)


def _build_part(match: Match) -> Part:
    """Return the query and reference intervals of `match`, rounded to milliseconds."""
    ends_s = match.query_start_s, match.query_end_s, match.reference_start_s, match.reference_end_s
    return Part(*(round(time_s, 3) for time_s in ends_s))
