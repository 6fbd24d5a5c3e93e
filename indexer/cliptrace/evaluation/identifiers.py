"""Reconciles ids that differ only in letter case between the truth and the detections."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from cliptrace.evaluation.files import Detection, GroundTruth


def reconcile_ids(
    truth: GroundTruth, detections: Sequence[Detection]
) -> tuple[list[Detection], list[str]]:
    """Return `detections` with the truth's spelling of each id, and notes on the differences."""
    query_ids, query_notes = _map_spellings(
        "query_id", truth.query_groups, (detection.query_id for detection in detections)
    )
    reference_ids, reference_notes = _map_spellings(
        "ref_id",
        (copy.reference_id for copy in truth.copies),
        (detection.reference_id for detection in detections),
    )
    reconciled = [
        replace(
            detection,
            query_id=query_ids.get(detection.query_id, detection.query_id),
            reference_id=reference_ids.get(detection.reference_id, detection.reference_id),
        )
        for detection in detections
    ]
    return reconciled, query_notes + reference_notes


def _map_spellings(
    column: str, true_ids: Iterable[str], detected_ids: Iterable[str]
) -> tuple[dict[str, str], list[str]]:
    """Map `detected_ids` to the `true_ids` that differ from them only in case.

    Return the mapping and diagnostic notes on `column`. Two spellings of an id within one file may
    identify two videos, as on a case-sensitive file system, so such ids are reported and not
    mapped.
    """
    true_spellings, detected_spellings = _group_spellings(true_ids), _group_spellings(detected_ids)
    mapping, ambiguous = {}, []
    for key, expected in sorted(true_spellings.items()):
        detected = detected_spellings.get(key, set())
        if len(expected) > 1 or len(detected) > 1:
            ambiguous.append(" and ".join(map(repr, sorted(expected | detected))))
        elif detected - expected:
            mapping[min(detected)] = min(expected)
    notes = []
    if mapping:
        detected_id, true_id = next(iter(mapping.items()))
        notes.append(
            f"{column} was matched ignoring case for {len(mapping)} of the ids, such as "
            f"{true_id!r} in the truth and {detected_id!r} in the detections."
        )
    if ambiguous:
        notes.append(
            f"One file has {column} values that differ only in case, so they count as different "
            f"videos: {'; '.join(ambiguous)}. If they name one video, use one spelling."
        )
    return mapping, notes


def _group_spellings(ids: Iterable[str]) -> dict[str, set[str]]:
    """Return the spellings in `ids`, grouped by their case-folded NFKC form.

    NFKC also folds no-break spaces and full-width letters, which look the same in a spreadsheet.
    """
    spellings = defaultdict(set)
    for spelling in ids:
        spellings[unicodedata.normalize("NFKC", spelling).casefold()].add(spelling)
    return spellings
