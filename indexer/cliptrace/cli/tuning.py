"""`cliptrace train` and `calibrate`: fit the model and the thresholds to a user's own media."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from cliptrace.cli.console import (
    EXIT_FAILED,
    format_count,
    print_diagnostic,
    print_file_diagnostic,
    print_table,
    report_errors,
    track_progress,
)
from cliptrace.cli.options import DEFAULT_DATA, Cores, Data, Paths
from cliptrace.cli.session import open_collection
from cliptrace.core.errors import InvalidInputError, LimitError, UnreadableMediaError, WorkerError
from cliptrace.core.formatting import format_timestamp
from cliptrace.core.records import Calibration, RunMatch

if TYPE_CHECKING:
    from cliptrace.execution.executor import Executor


@report_errors
def train_model(
    paths: Paths,
    output_path: Annotated[
        Path | None,
        typer.Option(
            "--output", metavar="FILE", help="Only write the model, for `reindex --model`."
        ),
    ] = None,
    data_directory: Data = DEFAULT_DATA,
) -> None:
    """Train a model on your own media, for a new data directory."""
    from cliptrace.execution.local.executor import LocalExecutor
    from cliptrace.storage.data_directory import DataDirectory

    if output_path:
        if output_path.exists() or not output_path.parent.is_dir():
            raise InvalidInputError(
                f"--output must be a new file in an existing directory, not {output_path}."
            )
        with (
            LocalExecutor(kernel_cache=DataDirectory(data_directory).kernels) as executor,
            TemporaryDirectory(dir=output_path.parent) as temporary_directory,
        ):
            model_path = Path(temporary_directory, "model.npz")
            failure_count = _write_model(paths, model_path, executor)
            model_path.replace(output_path)
    else:
        with (
            open_collection(data_directory, create=True) as collection,
            TemporaryDirectory() as temporary_directory,
        ):
            if collection.summary().references:
                raise InvalidInputError(
                    f"{data_directory} already has references. Train with --output FILE, "
                    "then run `cliptrace reindex --model FILE`."
                )
            model_path = Path(temporary_directory, "model.npz")
            failure_count = _write_model(paths, model_path, collection.executor)
            collection.reindex(model_path)
    print_diagnostic(f"The model is in {output_path or data_directory}.")
    if failure_count:
        raise typer.Exit(EXIT_FAILED)


def _write_model(paths: Sequence[Path], model_path: Path, executor: "Executor") -> int:
    """Train on the media under `paths`, write `model_path`, and return the unusable file count."""
    from cliptrace.execution import tasks
    from cliptrace.execution.executor import Task
    from cliptrace.storage.inputs import gather_inputs

    inputs, failures = gather_inputs(paths)
    sources = []
    with track_progress("Training") as control:
        for input_file in inputs:
            probe = partial(tasks.probe_media, input_file.path)
            try:
                executor.run_task(Task(probe, stall_timeout_s=tasks.MEDIA_STALL_TIMEOUT_S), control)
                sources.append(input_file.path)
            except (UnreadableMediaError, LimitError, WorkerError) as error:
                failures += input_file.list_failures(error)
        for failure in failures:
            print_file_diagnostic(failure.path, failure.error)
        if not sources:
            raise InvalidInputError("The given paths contain no decodable media to train on.")
        executor.run_task(Task(partial(tasks.train_model, sources, model_path)), control)
    return len(failures)


@report_errors
def calibrate_thresholds(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="PATH", readable=False, help="Clips known to contain no copy."),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Report, but change nothing.")] = False,
    reset: Annotated[bool, typer.Option("--reset", help="Restore the defaults.")] = False,
    data_directory: Data = DEFAULT_DATA,
    cores: Cores = None,
) -> None:
    """Raise the thresholds above your own false alarms."""
    if reset == bool(paths) or (reset and dry_run):
        raise InvalidInputError("Give either clips that contain no copy, or --reset alone.")
    with open_collection(data_directory, cores=cores, input_paths=paths or ()) as collection:
        if not paths:
            collection.reset_thresholds()
            print_diagnostic("The thresholds were reset to the defaults.")
            return
        with track_progress("Calibrating") as control:
            calibration = collection.calibrate(paths, apply=not dry_run, control=control)
    _print_calibration(calibration)
    if dry_run:
        print_diagnostic("Nothing was changed.")
    if calibration.failures or calibration.suspects:
        raise typer.Exit(EXIT_FAILED)


def _print_calibration(calibration: Calibration) -> None:
    """Print the excluded clips and the false alarms, then the old and new thresholds."""
    for failure in calibration.failures:
        print_file_diagnostic(failure.path, failure.error)
    for clip in calibration.suspects:
        description = _describe_match(clip.run.matches[0])
        print_file_diagnostic(clip.path, f"Excluded, because it appears to copy {description}.")
    lowest_threshold = min(calibration.before.values())
    for clip in calibration.clips:
        for match in clip.run.matches:
            if match.score >= lowest_threshold:
                print_file_diagnostic(clip.path, f"False alarm on {_describe_match(match)}.")
    clip_count = format_count(len(calibration.clips), "clip")
    duration = format_timestamp(sum(clip.run.query.duration for clip in calibration.clips))
    print_diagnostic(f"Calibrated on {clip_count}, {duration} in total.")
    rows = [
        [
            profile,
            str(calibration.count_false_alarms(threshold)),
            f"{threshold:.4f}",
            f"{calibration.after[profile]:.4f}",
        ]
        for profile, threshold in calibration.before.items()
    ]
    print_table(["Profile", "False alarms", "Threshold", "New threshold"], rows)


def _describe_match(match: RunMatch) -> str:
    timestamp = format_timestamp(match.query_start)
    return f"{match.reference.name} at {timestamp} (score {match.score:.4f})"
