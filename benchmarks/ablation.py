"""Search with one stage disabled at a time, to measure what each contributes.

    python -m benchmarks.ablation DATA QUERIES OUT [STAGE...]

OUT gets the matches at the default threshold as STAGE.csv, for `cliptrace evaluate`.
"""

import argparse
import csv
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchmarks.engine import open_data_directory, verify_queries

from cliptrace.core.search_options import DEFAULT_THRESHOLDS, Profile
from cliptrace.features.video.extraction import DENSE_EXTRACTION
from cliptrace.pipeline.config import DEFAULT_CONFIG, MatchingConfig
from cliptrace.pipeline.passes import AudioPass, VideoPass
from cliptrace.pipeline.window_search import SearchPass
from cliptrace.retrieval.audio.ivfadc import FALLBACK_AUDIO_SEARCHES

COLUMNS = ("query_id", "ref_id", "query_start", "query_end", "ref_start", "ref_end", "score")


def remove_passes(*removed: SearchPass) -> MatchingConfig:
    """Return the default configuration without the passes `removed`."""
    passes = tuple(each for each in DEFAULT_CONFIG.passes if each not in removed)
    return replace(DEFAULT_CONFIG, passes=passes)


def replace_field(path: str, value: object, config: Any = DEFAULT_CONFIG) -> Any:
    """Return `config` with `value` in the nested field at the dotted `path`."""
    name, _, rest = path.partition(".")
    nested = replace_field(rest, value, getattr(config, name)) if rest else value
    return replace(config, **{name: nested})


DEEP_AUDIO, *WARPED_AUDIO = (AudioPass(each, is_fallback=True) for each in FALLBACK_AUDIO_SEARCHES)
CONFIGS: dict[str, MatchingConfig] = {
    "nothing": DEFAULT_CONFIG,
    "dense-extraction": remove_passes(VideoPass(DENSE_EXTRACTION, is_fallback=True)),
    "warped-audio": remove_passes(*WARPED_AUDIO),
    "deep-audio": remove_passes(DEEP_AUDIO),
    "multiple-assignment": replace_field("video_search.probe_count", 1),
    "idf-and-bursts": replace_field("video_search.use_idf_and_burstiness", False),
    "tracking": replace_field("verification.video.tracking.skip_similarity", 0.0),
    "reverification": replace_field("verification.video.reverification.is_enabled", False),
    "motion": replace_field("verification.scoring.use_motion", False),
}


def main() -> None:
    parser = argparse.ArgumentParser(description="Search with one stage disabled at a time.")
    for name in ("data", "queries", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("stages", nargs="*", default=list(CONFIGS))
    args = parser.parse_args()
    snapshot, stems = open_data_directory(args.data)
    args.out.mkdir(parents=True, exist_ok=True)
    queries = sorted(args.queries.iterdir())
    for stage in args.stages:
        config = CONFIGS[stage]
        with (args.out / f"{stage}.csv").open("w", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(COLUMNS)
            for path, verifications in verify_queries(queries, snapshot, config):
                for m in config.create_aligner().fuse_verifications(verifications, []):
                    times = m.query_start_s, m.query_end_s, m.reference_start_s, m.reference_end_s
                    if m.score >= DEFAULT_THRESHOLDS[Profile.BALANCED]:
                        writer.writerow((path.stem, stems[m.digest], *times, m.score))


if __name__ == "__main__":
    main()
