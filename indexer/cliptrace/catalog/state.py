"""A collection's generation, model and thresholds, and the files that await removal."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from sqlalchemy import Connection, select

from cliptrace.catalog.tables import retired, state
from cliptrace.core.search_options import DEFAULT_THRESHOLDS, Profile

# Built once, since building costs more than executing, and every search runs this.
_STATE = select(state)


@dataclass(frozen=True)
class CollectionState:
    """The row of `state`. `model_sha256` is None until the collection first needs a model."""

    generation: int
    model_sha256: str | None
    thresholds: Mapping[Profile, float]


def read_state(connection: Connection) -> CollectionState:
    """Return the collection's state, with the default threshold for each profile that has none."""
    row = connection.execute(_STATE).mappings().one()
    thresholds = {
        profile: row["thresholds"].get(profile, default)
        for profile, default in DEFAULT_THRESHOLDS.items()
    }
    return CollectionState(row["generation"], row["model_sha256"], thresholds)


def set_model(connection: Connection, sha256: str) -> None:
    """Store `sha256` as the model's checksum, and clear the previous model's thresholds."""
    connection.execute(state.update().values(model_sha256=sha256, thresholds={}))


def set_thresholds(connection: Connection, thresholds: Mapping[Profile, float]) -> None:
    """Replace the stored thresholds. An omitted profile uses its default."""
    connection.execute(state.update().values(thresholds=dict(thresholds)))


def retire_files(connection: Connection, paths: Iterable[str]) -> None:
    """Increment the generation, and record `paths` as retired in the new generation."""
    increment = state.update().values(generation=state.c.generation + 1)
    generation = connection.scalar(increment.returning(state.c.generation))
    for path in paths:
        connection.execute(retired.insert(), {"path": path, "generation": generation})


def list_retired_files(connection: Connection, up_to_generation: int | None = None) -> list[str]:
    """Return the relative paths of retired files, up to `up_to_generation` inclusive if given."""
    query = select(retired.c.path)
    if up_to_generation is not None:
        query = query.where(retired.c.generation <= up_to_generation)
    return list(connection.scalars(query))


def untrack_retired_files(connection: Connection, paths: Iterable[str]) -> None:
    """Delete the retirement records of `paths`, which have been removed or are live again."""
    for path in paths:
        connection.execute(retired.delete().where(retired.c.path == path))
