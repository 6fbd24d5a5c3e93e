"""Determines how much of a query a search could compare, and explains any gap."""

from cliptrace.core.records import Coverage
from cliptrace.core.results import MIN_AUDIO_S, MIN_VIDEO_S, SearchResult
from cliptrace.core.search_options import Modality


def assess_coverage(findings: SearchResult, modality: Modality) -> tuple[Coverage, list[str]]:
    """Return the coverage, and a warning if nothing could be compared.

    The warnings for partial coverage come from the decoder and from the unreadable proxies.
    """
    query, gaps = findings.query, findings.gaps
    causes = {
        Modality.VIDEO: _explain_unsearched_modality(
            "video", bool(query.width), gaps.has_video, "blank", query.duration_s, MIN_VIDEO_S
        ),
        Modality.AUDIO: _explain_unsearched_modality(
            "audio", query.has_sound, gaps.has_audio, "silent", query.duration_s, MIN_AUDIO_S
        ),
    }
    requested = [cause for key, cause in causes.items() if modality in (key, Modality.BOTH)]
    if all(requested) and not findings.matches:
        return Coverage.NONE, [f"Nothing could be compared: {', and '.join(requested)}."]
    is_partial = query.is_partial or gaps.unreadable_proxies
    return Coverage.PARTIAL if is_partial else Coverage.FULL, []


def _explain_unsearched_modality(
    name: str, is_present: bool, has_content: bool, defect: str, duration_s: float, min_s: float
) -> str:
    """Return why the modality `name` could not be searched, or "" if it could."""
    if not is_present:
        return f"the query has no {name}"
    if duration_s < min_s:
        return f"its {name} lasts {duration_s:.2f} s, and a match needs {min_s:g} s"
    return "" if has_content else f"its {name} is {defect} or has too few features"
