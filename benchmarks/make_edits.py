"""Generate edited copies and look-alikes from a corpus, with their ground truth.

    python -m benchmarks.make_edits CORPUS OUTPUT --seed 1

CORPUS contains references/, others/ (unrelated clips) and speech.m4a (at least 215 s). OUTPUT
receives queries/ and truth.csv. OUTPUT/lookalikes receives its own references/, queries/ and
truth.csv. Requires FFmpeg.
"""

import argparse
from pathlib import Path

from benchmarks.edits.corpus import load_corpus
from benchmarks.edits.lookalikes import plan_lookalikes
from benchmarks.edits.query_set import write_query_set
from benchmarks.edits.wide_queries import plan_wide_queries


def main() -> None:
    parser = argparse.ArgumentParser(description="Generate edited copies and look-alikes.")
    parser.add_argument("corpus", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--per-edit", type=int, default=10, help="queries for each edit")
    parser.add_argument("--lookalikes", type=int, default=30, help="look-alikes of each kind")
    parser.add_argument("--half", type=int, choices=(0, 1), help="use every second clip only")
    args = parser.parse_args()
    corpus = load_corpus(args.corpus, args.half)
    write_query_set(plan_wide_queries(corpus, args.seed, args.per_edit), args.output)
    write_query_set(plan_lookalikes(corpus, args.seed, args.lookalikes), args.output / "lookalikes")


if __name__ == "__main__":
    main()
