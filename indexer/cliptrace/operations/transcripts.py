"""`Collection.words`: manages the descriptions, subtitles and transcripts that `find` searches."""

import time
from collections import deque
from collections.abc import Sequence
from functools import partial

from sqlalchemy import Connection

from cliptrace.catalog import references, texts
from cliptrace.catalog.name_resolution import NameResolver
from cliptrace.core.control import Control
from cliptrace.core.errors import InvalidInputError, NotFoundError
from cliptrace.core.names import escape_for_storage, normalize_tags
from cliptrace.core.pretrained import require_extra, resolve_model_name
from cliptrace.core.records import Details, Reference
from cliptrace.execution.engine import Engine
from cliptrace.execution.executor import Task
from cliptrace.operations.proxy_batch import ProxyJob, run_proxy_jobs
from cliptrace.storage.collection_store import Storage
from cliptrace.text import tasks
from cliptrace.text.records import Text, Transcribed, Transcript
from cliptrace.text.spreadsheets import Description
from cliptrace.text.subtitles import parse_subtitles

MAX_SUBTITLE_NAME_CHARS = 100
# The duration of one write transaction of spreadsheet rows. Longer is faster, but delays writers.
_TRANSACTION_S = 0.5
# The pause between those transactions. A SQLite writer in another process polls every 0.1 s.
_PAUSE_S = 0.11
_CONTROL = Control()


class TextOperations:
    """The operations on the texts of a collection's references."""

    def __init__(self, storage: Storage, engine: Engine) -> None:
        self._storage, self._catalog, self._engine = storage, storage.catalog, engine

    def describe(self, descriptions: Sequence[Description]) -> list[str]:
        """Apply a spreadsheet's rows, and return a warning for each that could not be applied."""
        with self._catalog.begin_read() as connection:
            resolver = NameResolver(connection)
        warnings = []
        pending: deque[tuple[str, Description]] = deque()
        for row in descriptions:
            try:
                normalize_tags(row.details.tags or ())
                pending.append((resolver.resolve_name(row.reference), row))
            except (NotFoundError, InvalidInputError) as error:
                warnings.append(f"{row.location}: {error}")
        while pending:
            with self._catalog.begin_write() as connection:
                warnings += _apply_rows(connection, pending)
            if pending:
                time.sleep(_PAUSE_S)
        return warnings

    def transcripts(self, reference_id: str) -> list[Transcript]:
        """Return the subtitles and the speech transcript of the reference with `reference_id`."""
        with self._catalog.begin_read() as connection:
            reference = references.get_reference(connection, reference_id)
            return texts.list_transcripts(connection, reference.id)

    def set_subtitles(self, reference_id: str, name: str, content: bytes | None) -> None:
        """Store SubRip or WebVTT `content` under `name`, such as a language. None deletes it."""
        if not 1 <= len(name) <= MAX_SUBTITLE_NAME_CHARS:
            raise InvalidInputError(
                f"The name of subtitles must have 1 to {MAX_SUBTITLE_NAME_CHARS} characters, "
                f"not {len(name)}."
            )
        source = texts.UPLOAD + escape_for_storage(name)
        text = None if content is None else parse_subtitles(content)
        with self._catalog.begin_write() as connection:
            reference = references.get_reference(connection, reference_id)
            stored_sources = (
                each.source for each in texts.list_transcripts(connection, reference.id)
            )
            if text is None and source not in stored_sources:
                raise NotFoundError(f"The reference has no uploaded subtitles named {name!r}.")
            texts.store_texts(connection, reference.id, {source: text})

    def transcribe(
        self,
        reference_ids: Sequence[str] | None = None,
        *,
        model: str = tasks.SPEECH_MODEL,
        language: str | None = None,
        control: Control = _CONTROL,
    ) -> Transcribed:
        """Transcribe the speech of `reference_ids`, and return the counts and warnings.

        The default is every reference without subtitles or a transcript. `model` is a Whisper
        model's name on Hugging Face, or its directory. Each transcript is stored as it completes,
        so an interrupted call loses little work.
        """
        require_extra("speech")
        with self._catalog.begin_read() as connection:
            if reference_ids is None:
                reference_ids = texts.list_untranscribed_ids(connection)
            unique_ids = dict.fromkeys(reference_ids)
            selected = [references.get_reference(connection, each) for each in unique_ids]
        if not selected:
            return Transcribed(0, 0, ())
        model = resolve_model_name(model)
        preparation = Task(partial(tasks.prepare_model, model, language), background=True)
        self._engine.executor.run_task(preparation, control)
        speech_flags: list[bool] = []

        def transcribe_reference(reference: Reference, threads: int, control: Control) -> None:
            """Transcribe the proxy of `reference` in a worker, and store the transcript."""
            proxy = self._storage.directory.get_proxy_path(reference.digest)
            function = partial(tasks.transcribe_proxy, proxy, model, language)
            task = Task(function, background=True, threads=threads)
            text: Text = self._engine.executor.run_task(task, control)
            with self._catalog.begin_write() as connection:
                texts.store_texts(connection, reference.id, {texts.SPEECH: text})
            speech_flags.append(bool(text.passages))

        jobs = [
            ProxyJob(each.id, each.name, each.duration, partial(transcribe_reference, each))
            for each in selected
        ]
        warnings = run_proxy_jobs(self._catalog, jobs, self._engine.executor.cores, control)
        return Transcribed(len(speech_flags), sum(speech_flags), tuple(warnings))


def _apply_rows(connection: Connection, pending: deque[tuple[str, Description]]) -> list[str]:
    """Pop and apply (reference id, row) pairs for up to `_TRANSACTION_S`. Return the warnings."""
    warnings = []
    deadline_s = time.monotonic() + _TRANSACTION_S
    while True:
        reference_id, row = pending.popleft()
        try:
            if _has_changes(row.details, references.get_reference(connection, reference_id)):
                references.update_details(connection, reference_id, row.details)
        except NotFoundError as error:  # Deleted since its name was resolved.
            warnings.append(f"{row.location}: {error}")
        if not pending or time.monotonic() >= deadline_s:
            return warnings


def _has_changes(details: Details, reference: Reference) -> bool:
    """Return whether `details` sets a field to a value that `reference` does not have."""
    given = {name: value for name, value in vars(details).items() if value is not None}
    return any(getattr(reference, name) != value for name, value in given.items())
