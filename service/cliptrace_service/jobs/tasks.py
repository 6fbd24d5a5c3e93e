"""One `Task` subclass for each kind of job.

To add a kind, define its class, list it in `TASK_TYPES`, and add its result type to `JobResult`.
A task's `kind` and field names are stored with its job, so they must not be renamed.
"""

from abc import abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from pydantic import BaseModel

from cliptrace import Collection
from cliptrace.concepts.records import Detected, Models, Trained, TrainingOptions
from cliptrace.core.control import Control
from cliptrace.core.records import Details, Reference, Run
from cliptrace.core.search_options import SearchOptions
from cliptrace.postprocessing.duplicates.records import Duplicates
from cliptrace.text.records import Transcribed
from cliptrace.text.spreadsheets import Label


@dataclass(frozen=True)
class AddedReference:
    """The result of an `add_reference` job. `created` is false if the content already existed.

    In that case `updated_fields` names the details that were filled in or extended, `kept_fields`
    those whose existing value was kept, and `repaired` is true if a damaged proxy was rebuilt.
    Deleting the reference erases its title, description, tags and paths here.
    """

    reference: Reference
    created: bool
    warnings: tuple[str, ...]
    updated_fields: tuple[str, ...] = ()
    kept_fields: tuple[str, ...] = ()
    repaired: bool = False


JobResult = AddedReference | Run | Transcribed | Trained | Detected | Duplicates


@dataclass(frozen=True)
class TaskContext:
    """The inputs of a task besides its parameters. The file at `upload_path` may not exist.

    `job_id` is the same in every attempt, and None for a synchronous search, which has no job.
    """

    collection: Collection
    job_id: str | None
    upload_path: Path
    owner: str
    control: Control


class Task(BaseModel):
    """A job's parameters, which are stored as JSON, and the operation that uses them."""

    kind: ClassVar[str]
    # Whether one such job uses every core, so that a server runs only one of its kind at a time.
    is_exclusive: ClassVar[bool] = False

    @abstractmethod
    def run_operation(self, context: TaskContext) -> JobResult:
        """Run the operation and return its result. It must be idempotent: a crash repeats it."""


class AddReferenceTask(Task):
    """Adds the upload as a reference."""

    kind = "add_reference"

    name: str
    details: Details

    def run_operation(self, context: TaskContext) -> AddedReference:
        added = context.collection.add(
            context.upload_path, self.details, name=self.name, control=context.control
        )
        return AddedReference(
            added.reference,
            added.created,
            added.warnings,
            added.updated_fields,
            added.kept_fields,
            added.repaired,
        )


class SearchTask(Task):
    """Searches for the upload. The run gets the job's id, so a retry stores no second run."""

    kind = "search"

    name: str
    options: SearchOptions

    def run_operation(self, context: TaskContext) -> Run:
        return context.collection.search(
            context.upload_path,
            self.options,
            name=self.name,
            owner=context.owner,
            run_id=context.job_id,
            control=context.control,
        )


class FindDuplicatesTask(Task):
    """Compares the pending references with the rest of the collection."""

    kind = "find_duplicates"
    is_exclusive = True

    def run_operation(self, context: TaskContext) -> Duplicates:
        return context.collection.duplicates.find(control=context.control)


class TranscribeTask(Task):
    """Transcribes `references`, or if None, all that have no subtitles and no transcript."""

    kind = "transcribe"
    is_exclusive = True

    references: list[str] | None
    model: str
    language: str | None

    def run_operation(self, context: TaskContext) -> Transcribed:
        return context.collection.words.transcribe(
            self.references, model=self.model, language=self.language, control=context.control
        )


class TrainConceptsTask(Task):
    """Trains the concept detectors from `labels`, or from the tags if that is None."""

    kind = "train_concepts"
    is_exclusive = True

    labels: list[Label] | None
    options: TrainingOptions
    models: Models

    def run_operation(self, context: TaskContext) -> Trained:
        return context.collection.concepts.train(
            self.labels, self.options, models=self.models, control=context.control
        )


class DetectConceptsTask(Task):
    """Runs the concept detectors on the references that have no scores yet."""

    kind = "detect_concepts"
    is_exclusive = True

    def run_operation(self, context: TaskContext) -> Detected:
        return context.collection.concepts.detect(control=context.control)


TASK_TYPES: dict[str, type[Task]] = {
    task_type.kind: task_type
    for task_type in (
        AddReferenceTask,
        SearchTask,
        TranscribeTask,
        TrainConceptsTask,
        DetectConceptsTask,
        FindDuplicatesTask,
    )
}
