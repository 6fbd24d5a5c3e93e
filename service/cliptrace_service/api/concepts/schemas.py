"""The request and response bodies of the concept routes."""

from pydantic import BaseModel, ConfigDict, Field

from cliptrace.concepts.records import Concept, Detection, TrainingOptions
from cliptrace.text.records import Found
from cliptrace.text.spreadsheets import Label


class TrainingRequest(BaseModel):
    """The labels and options with which to train the concept detectors."""

    model_config = ConfigDict(extra="forbid")

    labels: list[Label] | None = Field(None, description="If omitted, each tag is a concept.")
    options: TrainingOptions = Field(default_factory=TrainingOptions)


class ConceptList(BaseModel):
    """The trained concepts."""

    items: list[Concept]


class DetectionList(BaseModel):
    """The concept scores of one reference."""

    items: list[Detection]


class FoundPage(BaseModel):
    """A page of ranked references."""

    items: list[Found]
    next_cursor: str | None
