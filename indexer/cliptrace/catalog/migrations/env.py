"""Alembic runs this script. It migrates inside the caller's transaction."""

from alembic import context

from cliptrace.catalog.base import metadata
from cliptrace.catalog.fulltext import is_declared

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=metadata,
    include_name=is_declared,
    render_as_batch=True,
)
context.run_migrations()
