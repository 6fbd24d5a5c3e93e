"""The parameters and bodies of the search and run routes."""

from pydantic import BaseModel, ConfigDict, Field

from cliptrace.core.records import Run
from cliptrace.core.search_options import Modality, Profile, SearchOptions
from cliptrace_service.api.uploads import Form

EXAMPLE_RUN = {
    "id": "5b0c1f7e9a3d4c62b8e1d0a47f29c3e5",
    "profile": "balanced",
    "min_score": 0.8,
    "threshold": 0.8,
    "query": {"name": "clip.mp4", "duration": 21.4, "width": 640, "height": 360, "has_sound": True},
    "matches": [
        {
            "reference": {"id": "9e107d9d372bb682", "name": "film.mp4", "duration": 596.5},
            "query_start": 3.2,
            "query_end": 15.0,
            "reference_start": 101.7,
            "reference_end": 116.45,
            "score": 0.998,
            "speed": 1.25,
            "video": {"score": 0.99, "flipped": True, "rotation": 0, "region": [0.5, 0, 1, 0.5]},
            "audio": {"score": 0.97, "pitch_semitones": 3.9},
        }
    ],
    "warnings": [],
    "timings": {"elapsed": 0.21},
    "owner": "3fa85f645717",
    "created_at": "2027-01-04T09:30:00Z",
}


class SearchParameters(BaseModel):
    """The query parameters of a search."""

    # Ignoring a misspelled option would silently change the result.
    model_config = ConfigDict(extra="forbid")

    profile: Profile = Field(
        default=Profile.BALANCED, description="Sets the threshold. `nofa` avoids false alarms."
    )
    min_score: float | None = Field(
        default=None,
        ge=0,
        le=1,
        description="Replaces the profile's threshold. With an admin key, 0 lists every verified "
        "candidate. With a search key, it is raised to the collection's lowest threshold.",
    )
    tag: list[str] = Field(
        default=[],
        max_length=200,
        description="Search only references with this tag. Repeat it to accept any of several.",
    )
    modality: Modality = Field(
        default=Modality.BOTH, description="Search the video, the audio, or both."
    )
    min_duration: float = Field(
        default=0,
        ge=0,
        allow_inf_nan=False,
        description="The minimum duration of a match, in seconds.",
    )
    wait: bool = Field(default=True, description="With `false`, respond 202 with a job.")

    def to_options(self) -> SearchOptions:
        """Return every parameter except `wait` as `SearchOptions`."""
        return SearchOptions(tags=tuple(self.tag), **self.model_dump(exclude={"wait", "tag"}))


class SearchForm(Form):
    """The clip to search for."""


class RunPage(BaseModel):
    """A page of runs."""

    items: list[Run]
    next_cursor: str | None
