"""Alembic migrations, run by `cliptrace.catalog.schema`."""
