"""Creating, looking up and revoking the keys of the HTTP API."""

from collections.abc import Callable

from cliptrace.catalog import keys
from cliptrace.catalog.database import Catalog
from cliptrace.catalog.keys import Key
from cliptrace.core.roles import Role


def create_key(catalog: Catalog, role: Role, name: str) -> tuple[Key, str]:
    """Create a key, and return it with its secret. Only a hash of the secret is stored."""
    secret = keys.generate_secret()
    with catalog.begin_write() as connection:
        return keys.add_key(connection, secret, role, name), secret


def create_initial_admin_key(catalog: Catalog, publish_secret: Callable[[str], None]) -> None:
    """Create an admin key unless `catalog` already has one, even a revoked one.

    `publish_secret` runs before the commit, so a crash cannot leave a key whose secret is lost.
    """
    with catalog.begin_write() as connection:
        if any(key.role is Role.ADMIN for key in keys.list_keys(connection)):
            return
        secret = keys.generate_secret()
        keys.add_key(connection, secret, Role.ADMIN, "first start")
        publish_secret(secret)


def find_key(catalog: Catalog, secret: str) -> Key | None:
    """Return the key that has `secret`, or None if there is none or it is revoked."""
    with catalog.begin_read() as connection:
        return keys.find_key(connection, secret)


def list_keys(catalog: Catalog) -> list[Key]:
    """Return all keys, including revoked ones, oldest first."""
    with catalog.begin_read() as connection:
        return keys.list_keys(connection)


def revoke_key(catalog: Catalog, key_id: str) -> Key:
    """Revoke a key and return it. Raise `NotFoundError` if `key_id` is unknown."""
    with catalog.begin_write() as connection:
        return keys.revoke_key(connection, key_id)
