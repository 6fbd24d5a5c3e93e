"""The request body of the verdict route."""

from pydantic import BaseModel, ConfigDict, Field

from cliptrace.core.records import Verdict


class VerdictChange(BaseModel):
    """The new verdict on a match."""

    model_config = ConfigDict(extra="forbid")

    verdict: Verdict | None = Field(description="Null withdraws an earlier verdict.")
