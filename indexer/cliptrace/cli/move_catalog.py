"""`cliptrace move-catalog`."""

import os

from cliptrace.cli.console import print_diagnostic, report_errors
from cliptrace.cli.options import DEFAULT_DATA, Data
from cliptrace.core.errors import InvalidInputError


@report_errors
def move_catalog(data_directory: Data = DEFAULT_DATA) -> None:
    """Move the catalog to PostgreSQL.

    CLIPTRACE_DATABASE_URL names the database, which must be empty.
    """
    from cliptrace.operations.maintenance import catalog_move

    # It is not an option, because any local user could read the password in the command line.
    if not (database_url := os.environ.get("CLIPTRACE_DATABASE_URL")):
        raise InvalidInputError("Set CLIPTRACE_DATABASE_URL to the URL of the database.")
    old_catalog_path = catalog_move.move_catalog(data_directory, database_url)
    print_diagnostic(
        f"Moved the catalog. Keep CLIPTRACE_DATABASE_URL set; {old_catalog_path} is no longer used."
    )
