"""Formats matches as the rows of a table."""

from cliptrace.core.formatting import format_interval
from cliptrace.core.records import Coverage, Run, RunMatch

COLUMNS = ("At", "Reference", "At", "Score", "Covers", "Evidence")
# Typical column widths, for a table that is printed before its last row is known.
WIDTHS = (13, 24, 13, 5, 9, 0)
COVERAGE_LABELS = {Coverage.PARTIAL: "only partly searched", Coverage.NONE: "not searched"}


def format_rows(run: Run) -> list[list[str]]:
    """Return a table row for each match of `run`.

    Append a status row if `run` has no matches or its search was incomplete.
    """
    rows = [format_cells(match) for match in run.matches]
    label = COVERAGE_LABELS.get(run.coverage or Coverage.FULL, "" if rows else "no match")
    return [*rows, ["", label, "", "", "", ""]] if label else rows


def format_cells(match: RunMatch) -> list[str]:
    """Return a cell for each of `COLUMNS`. "Covers" is query fraction / reference fraction."""
    evidence_by_label = {"picture": match.video, "sound": match.audio}
    labels = [*(label for label, evidence in evidence_by_label.items() if evidence), *match.edits]
    if match.shared:
        labels.insert(0, f"shared by {len(match.shared_by)} references")
    return [
        format_interval(match.query_start, match.query_end),
        match.reference.name,
        format_interval(match.reference_start, match.reference_end),
        f"{match.score:.3f}",
        f"{match.query_share or 0:.0%}/{match.reference_share:.0%}",
        ", ".join(labels),
    ]
