"""Generates the verifier's training queries, and indexes their references."""

import json
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

from benchmarks.edits.audio_only import plan_audio_only_queries
from benchmarks.edits.corpus import Corpus, load_corpus
from benchmarks.edits.fixed_camera import plan_fixed_camera_queries
from benchmarks.edits.lookalikes import plan_lookalikes
from benchmarks.edits.query_set import PlannedFile, write_query_set
from benchmarks.edits.trecvid_queries import plan_trecvid_queries
from benchmarks.edits.wide_queries import plan_wide_queries
from benchmarks.simulate import fill_collection

from cliptrace import Collection, Failure

# Takes the corpus, a seed and a count, and yields the files of one query set.
QueryPlanner = Callable[[Corpus, int, int], Iterator[PlannedFile]]


@dataclass(frozen=True)
class TrainingParameters:
    """Everything that determines the training sets. Each count applies to each seed."""

    corpus_directory: Path
    fixed_camera_paths: Sequence[Path]
    seeds: Sequence[int]
    queries_per_edit: int
    lookalikes_per_kind: int
    simulated_hours: float
    half: int | None


@dataclass(frozen=True)
class TrainingSet:
    """A directory with queries/ and truth.csv, and the data directory to search them in.

    If `is_simulated`, only the verifications of simulated references are examples.
    """

    name: str
    query_directory: Path
    data_directory: Path
    is_simulated: bool = False


def prepare_training_sets(
    parameters: TrainingParameters, work_directory: Path
) -> Iterator[TrainingSet]:
    """Yield each training set once it exists in `work_directory`. Complete sets are reused."""
    _record_parameters(parameters, work_directory / "parameters.json")
    corpus = load_corpus(parameters.corpus_directory, parameters.half)
    plan_fixed_cameras = partial(
        plan_fixed_camera_queries, recordings=parameters.fixed_camera_paths
    )
    kinds: dict[str, tuple[QueryPlanner, int]] = {
        "trecvid": (plan_trecvid_queries, parameters.queries_per_edit),
        "wide": (plan_wide_queries, parameters.queries_per_edit),
        "audio-only": (plan_audio_only_queries, parameters.queries_per_edit),
        "lookalikes": (plan_lookalikes, parameters.lookalikes_per_kind),
        "fixed-camera": (plan_fixed_cameras, parameters.lookalikes_per_kind),
    }
    corpus_data = work_directory / "data"
    _index_references([clip.path for clip in corpus.references], corpus_data)
    for seed in parameters.seeds:
        for kind, (plan_files, count) in kinds.items():
            directory = work_directory / f"{kind}-{seed}"
            if not (directory / "truth.csv").exists():
                write_query_set(plan_files(corpus, seed, count), directory)
            data_directory = corpus_data
            if (directory / "references").is_dir():
                data_directory = directory / "data"
                _index_references([directory / "references"], data_directory)
            yield TrainingSet(directory.name, directory, data_directory)
    if parameters.simulated_hours:
        simulated_data = work_directory / "simulated-data"
        _copy_collection(corpus_data, simulated_data)
        footage = [clip.path for clip in corpus.unrelated]
        fill_collection(simulated_data, footage, parameters.simulated_hours)
        for seed in parameters.seeds:
            queries = work_directory / f"trecvid-{seed}"
            yield TrainingSet(f"simulated-{seed}", queries, simulated_data, is_simulated=True)


def _record_parameters(parameters: TrainingParameters, path: Path) -> None:
    """Write `parameters` to `path`. Raise ValueError if the file holds different ones."""
    text = json.dumps(asdict(parameters), indent=2, default=str) + "\n"
    if path.exists() and path.read_text() != text:
        raise ValueError(
            f"The training sets in {path.parent} were generated with other parameters, listed in "
            f"{path.name}. Pass those, or use a new work directory."
        )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def _index_references(paths: Sequence[Path], data_directory: Path) -> None:
    """Add `paths` to the collection in `data_directory`. Raise ValueError if a file fails."""
    with Collection(data_directory) as collection:
        for result in collection.add_all(paths):
            if isinstance(result, Failure):
                raise ValueError(f"Cannot index {result.path}: {result.error}")


def _copy_collection(source: Path, target: Path) -> None:
    """Copy the data directory `source` to `target` atomically, unless `target` exists."""
    if not target.exists():
        partial_copy = target.with_suffix(".partial")
        shutil.copytree(source, partial_copy, dirs_exist_ok=True)
        partial_copy.rename(target)
