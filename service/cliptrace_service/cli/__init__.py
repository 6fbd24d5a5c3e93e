"""The console script: the indexer's commands, plus `serve` and `keys`.

Each command imports what it needs when it runs, so that `--help` starts quickly.
"""

from cliptrace.cli import app
from cliptrace_service.cli import keys, serve


def main() -> None:
    """Register the service's commands, and run the command line."""
    app.command("serve")(serve.serve_api)
    app.add_typer(keys.app, name="keys")
    app()
