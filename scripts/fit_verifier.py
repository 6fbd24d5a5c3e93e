"""Generate the verifier's training queries from footage, and fit its weights to them.

    python -m scripts.fit_verifier CORPUS WORK --fixed-cameras PATH... [--output weights.json]

CORPUS contains references/, others/ (unrelated clips) and speech.m4a (at least 215 s). Every clip
has video and audio. A fixed-camera recording is one shot in which people or objects move during
both halves. WORK receives the queries, the data directories and each round's weights. A second
run with the same options reuses the queries, so use a new WORK after changing a generator, the
footage or the fingerprints. Requires FFmpeg with libfreetype, libmp3lame and librubberband.
"""

import argparse
import json
import shutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from benchmarks.verifier.examples import Example, collect_examples
from benchmarks.verifier.fitting import fit_weights
from benchmarks.verifier.training_sets import (
    TrainingParameters,
    TrainingSet,
    prepare_training_sets,
)

from cliptrace.pipeline.config import DEFAULT_CONFIG, MatchingConfig
from cliptrace.verification.config import SHIPPED_WEIGHTS

# The weights affect which candidates are verified, so the second round searches with the first's.
ROUND_COUNT = 2


def run_fitting_rounds(training_sets: Sequence[TrainingSet], work_directory: Path) -> Path:
    """Alternate searching and fitting, from the shipped weights. Return the last weights' path."""
    weights_path = SHIPPED_WEIGHTS
    for round_number in range(1, ROUND_COUNT + 1):
        print(f"Round {round_number}: copies and non-copies in each training set", flush=True)
        config, examples = create_config(weights_path), []
        for training_set in training_sets:
            new_examples = list(collect_examples(training_set, config))
            print(f"  {training_set.name:20}{format_counts(new_examples)}", flush=True)
            examples += new_examples
        weights_path = work_directory / f"weights-{round_number}.json"
        weights_path.write_text(json.dumps(fit_weights(examples), indent=2) + "\n")
    return weights_path


def create_config(weights_path: Path) -> MatchingConfig:
    """Return the default configuration with the weights in `weights_path`."""
    verification = DEFAULT_CONFIG.verification
    scoring = replace(verification.scoring, weights_path=weights_path)
    return replace(DEFAULT_CONFIG, verification=replace(verification, scoring=scoring))


def format_counts(examples: Sequence[Example]) -> str:
    """Return the numbers of copies and non-copies in each modality, as one line."""
    counts = Counter((example.modality.value, example.is_copy) for example in examples)
    return "".join(
        f"  {modality} {counts[modality, True]:5} {counts[modality, False]:5}"
        for modality in ("video", "audio")
    )


def list_files(paths: Sequence[Path]) -> list[Path]:
    """Return `paths` as absolute paths, with each directory replaced by the files in it."""
    return [
        file.absolute()
        for path in paths
        for file in (sorted(path.iterdir()) if path.is_dir() else [path])
    ]


def parse_arguments() -> argparse.Namespace:
    """Return the command's parsed arguments."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("corpus", type=Path)
    add("work", type=Path)
    add("--fixed-cameras", type=Path, nargs="+", required=True, help="files or directories")
    add("--output", type=Path, default=SHIPPED_WEIGHTS, help="default: the package's weights.json")
    add("--seeds", type=int, nargs="+", default=[101, 102], help="default: 101 102")
    add("--per-edit", type=int, default=10, help="queries for each edit and seed; default: 10")
    add("--lookalikes", type=int, default=30, help="for each kind, camera and seed; default: 30")
    add("--simulated-hours", type=float, default=400, help="0 for none; default: 400")
    add("--half", type=int, choices=(0, 1), help="use every second clip of the corpus only")
    args = parser.parse_args()
    if not args.output.parent.is_dir():
        parser.error(f"The directory of --output, {args.output.parent}, does not exist.")
    return args


def main() -> None:
    args = parse_arguments()
    parameters = TrainingParameters(
        corpus_directory=args.corpus.absolute(),
        fixed_camera_paths=list_files(args.fixed_cameras),
        seeds=args.seeds,
        queries_per_edit=args.per_edit,
        lookalikes_per_kind=args.lookalikes,
        simulated_hours=args.simulated_hours,
        half=args.half,
    )
    training_sets = []
    for training_set in prepare_training_sets(parameters, args.work):
        print(f"Prepared {training_set.name}", flush=True)
        training_sets.append(training_set)
    shutil.copyfile(run_fitting_rounds(training_sets, args.work), args.output)
    print(f"Wrote {args.output}")


if __name__ == "__main__":
    main()
