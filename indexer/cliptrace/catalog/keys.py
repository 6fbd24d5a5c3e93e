"""Access keys. The catalog holds only a hash of each secret."""

import hashlib
import secrets
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Row, bindparam, func, insert, literal, select, update

from cliptrace.catalog.base import UtcDateTime, get_utc_now
from cliptrace.catalog.service_tables import keys
from cliptrace.core.errors import NotFoundError
from cliptrace.core.names import escape_for_storage
from cliptrace.core.roles import Role

# Built once, since building costs more than executing, and every request runs this.
_BY_HASH = select(keys).where(keys.c.secret_hash == bindparam("hash"), keys.c.revoked_at.is_(None))


@dataclass(frozen=True)
class Key:
    """An access key. `id` is public: it identifies the owner of runs and jobs, also in logs."""

    id: str
    name: str
    role: Role
    created_at: datetime
    revoked_at: datetime | None


def generate_secret() -> str:
    """Return a secret of 256 random bits, with a prefix that secret scanners can match."""
    return f"ct_{secrets.token_urlsafe(32)}"


def add_key(connection: Connection, secret: str, role: Role, name: str) -> Key:
    """Insert a key with the hash of `secret`, and return it."""
    statement = insert(keys).values(
        id=secrets.token_hex(6),
        name=escape_for_storage(name),
        role=role,
        secret_hash=_hash_secret(secret),
        created_at=get_utc_now(),
    )
    return _build_key(connection.execute(statement.returning(keys)).one())


def find_key(connection: Connection, secret: str) -> Key | None:
    """Return the key with `secret`, or None if there is none or it is revoked."""
    row = connection.execute(_BY_HASH, {"hash": _hash_secret(secret)}).first()
    return _build_key(row) if row else None


def list_keys(connection: Connection) -> list[Key]:
    """Return all keys, including revoked ones, oldest first."""
    return [_build_key(row) for row in connection.execute(select(keys).order_by(keys.c.created_at))]


def revoke_key(connection: Connection, key_id: str) -> Key:
    """Revoke the key and return it, or raise `NotFoundError`.

    Its row is kept, so that its runs and jobs still have a named owner.
    """
    statement = (
        update(keys)
        .where(keys.c.id == escape_for_storage(key_id))
        .values(revoked_at=func.coalesce(keys.c.revoked_at, literal(get_utc_now(), UtcDateTime)))
    )
    row = connection.execute(statement.returning(keys)).first()
    if row is None:
        raise NotFoundError("No key has this id. `cliptrace keys list` shows the ids.")
    return _build_key(row)


def _hash_secret(secret: str) -> str:
    # A slow hash protects only guessable secrets. These are random, and every request hashes one.
    return hashlib.sha256(secret.encode()).hexdigest()


def _build_key(row: Row[Any]) -> Key:
    return Key(row.id, row.name, Role(row.role), row.created_at, row.revoked_at)
