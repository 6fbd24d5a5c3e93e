"""The worker tasks for transcription. Whisper is imported only in the process that runs one."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cliptrace.execution.executor import TaskContext
    from cliptrace.text.records import Text

SPEECH_MODEL = "openai/whisper-base"


def prepare_model(model: str, language: str | None, _context: "TaskContext") -> None:
    """Download `model` once, before the workers load it, and check that it supports `language`."""
    from cliptrace.text import speech

    speech.validate_model(model, language)


def transcribe_proxy(
    proxy_path: Path, model: str, language: str | None, context: "TaskContext"
) -> "Text":
    """Return the timed transcript of the proxy at `proxy_path`."""
    from cliptrace.text import speech

    return speech.transcribe_proxy(
        proxy_path, model, language, context.threads, context.report_progress
    )
