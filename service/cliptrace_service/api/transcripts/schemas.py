"""The request and response bodies of the transcript routes."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from cliptrace.text.records import Transcript


class TranscriptList(BaseModel):
    """The transcripts of one reference."""

    items: list[Transcript]


class TranscriptionRequest(BaseModel):
    """The references to transcribe, and their language."""

    model_config = ConfigDict(extra="forbid")

    references: list[str] | None = Field(
        None, description="Reference ids. By default, all with no subtitles and no transcript."
    )
    language: Annotated[str, Field(pattern="^[a-z]{2,3}$", examples=["en"])] | None = Field(
        None, description="If omitted, the language is detected."
    )
