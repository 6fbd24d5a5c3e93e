"""`cliptrace keys`. Each change takes effect immediately, even on a running server."""

from typing import Annotated

import typer

from cliptrace.cli.console import print_diagnostic, print_result, print_table, report_errors
from cliptrace.cli.options import DEFAULT_DATA, Data
from cliptrace.cli.session import open_collection
from cliptrace.core.roles import Role

app = typer.Typer(help="Create, list and revoke the keys of the HTTP API.", no_args_is_help=True)


@app.command("create")
@report_errors
def create_key(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The key's user or purpose.")] = "",
    role: Annotated[
        Role, typer.Option(help="A search key sees only its own runs and jobs.")
    ] = Role.SEARCH,
    data: Data = DEFAULT_DATA,
) -> None:
    """Create a key and print its secret. Only a hash is stored, so it cannot be shown again."""
    from cliptrace.operations import keys

    with open_collection(data, create=True) as collection:
        key, secret = keys.create_key(collection.catalog, role, name)
    print_diagnostic(
        f"Created the {key.role} key {key.id} for {data.absolute()}. It is shown only this once."
    )
    print_result(secret)


@app.command("list")
@report_errors
def list_keys(data: Data = DEFAULT_DATA) -> None:
    """List the keys, without their secrets."""
    from cliptrace.operations import keys

    with open_collection(data) as collection:
        stored_keys = keys.list_keys(collection.catalog)
    rows = [
        (
            key.id,
            key.role,
            f"{key.created_at:%F}",
            "revoked" if key.revoked_at else "active",
            key.name,
        )
        for key in stored_keys
    ]
    print_table(("Id", "Role", "Created", "State", "Name"), rows)


@app.command("revoke")
@report_errors
def revoke_key(
    key_id: Annotated[str, typer.Argument(metavar="ID", help="From `cliptrace keys list`.")],
    data: Data = DEFAULT_DATA,
) -> None:
    """Revoke a key. Its runs and jobs are kept."""
    from cliptrace.operations import keys

    with open_collection(data) as collection:
        key = keys.revoke_key(collection.catalog, key_id)
    print_diagnostic(f"Revoked the {key.role} key {key.id}.")
