"""Renders the HTML report. The page has no script, and loads no external resource."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version

from jinja2 import Environment, PackageLoader, StrictUndefined

from cliptrace.core import formatting
from cliptrace.core.names import escape_for_terminal
from cliptrace.core.records import Reference, Run, RunMatch
from cliptrace.core.still_frames import Still


@dataclass(frozen=True)
class MatchDetails:
    """A match, its reference (None if deleted), and pairs of query and reference frames.

    `notice` explains why frames are missing.
    """

    match: RunMatch
    reference: Reference | None
    frames: Sequence[tuple[Still, Still]]
    notice: str | None = None


@dataclass(frozen=True)
class QuerySection:
    """One query's run, and the details of each of its matches."""

    run: Run
    matches: Sequence[MatchDetails]


def render_report(sections: Sequence[QuerySection], remark: str | None) -> str:
    """Return the HTML report of `sections`, with `remark` as a notice under the heading."""
    environment = Environment(
        loader=PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "timestamp": formatting.format_timestamp,
        "printable": escape_for_terminal,
        "percent": _format_percent,
        "data_uri": _format_data_uri,
        "polygon_points": _format_polygon_points,
    }
    template = environment.get_template("report.html")
    return template.render(sections=sections, remark=remark, version=version("cliptrace"))


def _format_percent(part: float, whole: float = 1.0, digits: int = 2) -> str:
    """Return `part` / `whole` as a percentage with `digits` decimals, clamped to 0% to 100%."""
    return f"{min(1.0, max(0.0, part / whole)) if whole else 0:.{digits}%}"


def _format_data_uri(still: Still) -> str:
    """Return the JPEG of `still` as a base64 data URI."""
    return f"data:image/jpeg;base64,{base64.b64encode(still.jpeg).decode()}"


def _format_polygon_points(trace: Sequence[float]) -> str:
    """Return the SVG points of the area under `trace`, in a box of `len(trace)` by 1."""
    steps = (f"{x},{1 - y:.2f} {x + 1},{1 - y:.2f}" for x, y in enumerate(trace))
    return f"0,1 {' '.join(steps)} {len(trace)},1"
