"""The admin key that a server creates on its first start."""

import os
import sys
from functools import partial
from pathlib import Path

import structlog

from cliptrace import Collection
from cliptrace.core.errors import translate_disk_errors
from cliptrace.operations.keys import create_initial_admin_key
from cliptrace.storage.files import sync_path

log = structlog.stdlib.get_logger(__name__)


def bootstrap_admin_key(collection: Collection) -> None:
    """Create the initial admin key, and print its secret or write it to `admin-key`.

    Do nothing if the catalog has ever contained an admin key.
    """
    key_path = collection.directory.root / "admin-key"
    create_initial_admin_key(collection.catalog, partial(_publish_secret, key_path))


def _publish_secret(key_path: Path, secret: str) -> None:
    """Print `secret` if standard output is a terminal, or else write it to `key_path`."""
    if sys.stdout.isatty():
        print(f"\nYour admin key, shown only this once:\n\n    {secret}\n", flush=True)
    else:
        _write_private_file(key_path, f"{secret}\n")
        log.info("admin key written", file=str(key_path))


def _write_private_file(path: Path, text: str) -> None:
    """Replace `path` with a file of mode 0600 that contains `text`, and sync it."""
    with translate_disk_errors():
        path.unlink(missing_ok=True)
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
            file.write(text)
        sync_path(path)
        sync_path(path.parent)
