"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from cliptrace.core.search_options import Modality, Profile

DEFAULT_DATA = Path("cliptrace-data")

Data = Annotated[
    Path, typer.Option("--data", envvar="CLIPTRACE_DATA", metavar="DIR", help="The data directory.")
]
Paths = Annotated[
    list[Path],
    typer.Argument(
        metavar="PATH", readable=False, help="Files, or directories to read recursively."
    ),
]
Cores = Annotated[
    int | None,
    typer.Option(
        "--cores", envvar="CLIPTRACE_CORES", min=1, metavar="N", help="Use N cores, not all."
    ),
]
Cluster = Annotated[
    str | None,
    typer.Option(
        "--cluster",
        envvar="CLIPTRACE_CLUSTER",
        metavar="ADDRESS",
        help="Run on this Dask scheduler's workers.",
    ),
]
ProfileOption = Annotated[
    Profile, typer.Option("--profile", help="Use nofa to avoid false alarms.")
]
MinScore = Annotated[
    float | None,
    typer.Option(
        "--min-score", metavar="S", help="Replace the threshold; 0 lists every verified candidate."
    ),
]
ModalityOption = Annotated[
    Modality, typer.Option("--modality", help="Only the video, or only the audio.")
]
MinDuration = Annotated[
    float,
    typer.Option(
        "--min-duration", metavar="SECONDS", help="Only matches of at least this duration."
    ),
]
ReportPath = Annotated[
    Path | None,
    typer.Option(
        "--report", metavar="FILE.html", help="Write a self-contained page with the evidence."
    ),
]
Limit = Annotated[
    int, typer.Option("--limit", min=1, max=1000, metavar="N", help="List at most N.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object per line.")]
AsSingleJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
