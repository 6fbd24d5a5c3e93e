"""The request and response bodies of the reference routes."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from cliptrace.core.names import normalize_tags
from cliptrace.core.records import Details, Exclusion, Reference
from cliptrace.core.search_options import Modality
from cliptrace.text.records import Found
from cliptrace_service.api.uploads import Form

Title = Annotated[str, Field(max_length=1000, examples=["Big Buck Bunny"])]
Description = Annotated[str, Field(max_length=100_000)]
Tags = Annotated[list[str], Field(max_length=200, examples=[["animation", "2008"]])]


class ReferenceForm(Form):
    """The video to add, and its metadata. Repeat `tags`, or join them with commas."""

    title: Title = ""
    description: Description = ""
    tags: Tags = Field(default_factory=list)

    def to_details(self) -> Details:
        """Return the details, with None for blank fields so that they erase no stored value."""
        tags = tuple(normalize_tags([tag for field in self.tags for tag in field.split(",")]))
        return Details(self.title or None, self.description or None, tags or None)


class ReferenceChanges(BaseModel):
    """Changes to a reference. A missing or null field is unchanged, and an empty one is cleared."""

    model_config = ConfigDict(extra="forbid")

    title: Title | None = None
    description: Description | None = None
    tags: Tags | None = None

    def to_details(self) -> Details:
        """Return the changes as `Details`, in which None means unchanged."""
        return Details(self.title, self.description, None if self.tags is None else (*self.tags,))


class ExcludedSpan(BaseModel):
    """An interval of the reference, in seconds. `end` must be greater than `start`."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    start: float = Field(ge=0, examples=[0])
    end: float = Field(gt=0, examples=[10])
    modality: Modality = Field(default=Modality.BOTH, strict=False)


class Exclusions(BaseModel):
    """All intervals to exclude. An empty list excludes nothing."""

    model_config = ConfigDict(extra="forbid")

    items: list[ExcludedSpan]

    def to_exclusions(self) -> list[Exclusion]:
        """Return `items` as `Exclusion` records."""
        return [Exclusion(**item.model_dump()) for item in self.items]


class ReferencePage(BaseModel):
    """A page of references."""

    items: list[Found | Reference] = Field(description="With `q`, each is a `Found`.")
    next_cursor: str | None
