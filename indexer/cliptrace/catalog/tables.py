"""The tables of the collection itself."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    String,
    Table,
    Text,
    false,
)

from cliptrace.catalog.base import RowNumber, UtcDateTime, define_hash_key, metadata

# One row. Each commit that retires a file increments `generation`.
state = Table(
    "state",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("generation", BigInteger, nullable=False),
    Column("model_sha256", String(64)),
    Column("thresholds", JSON, nullable=False),
)

# The live totals are denormalized here, so that no search or start-up has to count references.
segments = Table(
    "segments",
    metadata,
    Column("id", String(32), primary_key=True),
    Column("size_bytes", BigInteger, nullable=False),
    Column("sha256", String(64), nullable=False),
    Column("live_count", Integer, nullable=False),
    Column("live_ms", BigInteger, nullable=False),
)

# `exclusions` lists [start, end, modality]. `compared` is true once its overlaps are recorded.
references = Table(
    "reference_files",
    metadata,
    Column("number", RowNumber, primary_key=True),
    Column("id", String(32), nullable=False, unique=True),
    Column("digest", String(64), nullable=False, unique=True),
    Column("segment_id", ForeignKey(segments.c.id), nullable=False, index=True),
    Column("name", Text, nullable=False),
    Column("stem", Text, nullable=False, index=True),
    Column("duration_ms", BigInteger, nullable=False),
    Column("width", Integer, nullable=False),
    Column("height", Integer, nullable=False),
    Column("has_sound", Boolean, nullable=False),
    Column("size_bytes", BigInteger, nullable=False),
    Column("proxy_bytes", BigInteger, nullable=False),
    Column("proxy_sha256", String(64), nullable=False),
    Column("title", Text, nullable=False, default=""),
    Column("description", Text, nullable=False, default=""),
    Column("added_at", UtcDateTime, nullable=False),
    Column("exclusions", JSON, nullable=False, default=()),
    Column("compared", Boolean, nullable=False, default=False),
    # The proxy's stat signature when it last matched `proxy_sha256`. Null if it must be verified.
    Column("proxy_stamp", Text),
    # Whether `name` is the name of an indexed file, and so follows renames. An upload's does not.
    Column("is_named_by_path", Boolean, nullable=False, server_default=false()),
    sqlite_autoincrement=True,
)

tags = Table(
    "tags",
    metadata,
    Column("reference_id", ForeignKey(references.c.id, ondelete="CASCADE"), primary_key=True),
    Column("tag", Text, primary_key=True, index=True),
    Column("position", Integer, nullable=False),
)

# `path` is the file system's bytes. The file is not hashed again until its stat signature, `stamp`,
# changes.
sources = Table(
    "sources",
    metadata,
    Column("path", LargeBinary, nullable=False),
    Column(
        "reference_id", ForeignKey(references.c.id, ondelete="CASCADE"), nullable=False, index=True
    ),
    Column("stamp", Text, nullable=False),
    define_hash_key("path"),
)

# The content hashes of deleted references, which batch indexing skips. None of them is live.
deletions = Table(
    "deletions",
    metadata,
    Column("digest", String(64), primary_key=True),
    Column("deleted_at", UtcDateTime, nullable=False),
)

# Files that hold deleted content. One is not hashed again until its stat signature changes.
deleted_sources = Table(
    "deleted_sources",
    metadata,
    Column("path_sha256", String(64), primary_key=True),
    Column(
        "digest", ForeignKey(deletions.c.digest, ondelete="CASCADE"), nullable=False, index=True
    ),
    Column("stamp", Text, nullable=False),
)

# All matches, at any score, of the `later` reference's proxy in the `earlier` reference.
overlaps = Table(
    "reference_overlaps",
    metadata,
    Column("later", ForeignKey(references.c.digest, ondelete="CASCADE"), primary_key=True),
    Column(
        "earlier", ForeignKey(references.c.digest, ondelete="CASCADE"), primary_key=True, index=True
    ),
    Column("matches", JSON, nullable=False),
)

# Deleted references whose fingerprints are still in a segment.
tombstones = Table(
    "tombstones",
    metadata,
    Column("segment_id", ForeignKey(segments.c.id, ondelete="CASCADE"), primary_key=True),
    Column("digest", String(64), primary_key=True),
    Column("deleted_at", UtcDateTime, nullable=False),
)

# Files that are not live from `generation` on. They are removed once no reader holds a lease on an
# earlier generation.
retired = Table(
    "retired_files",
    metadata,
    Column("path", Text, primary_key=True),
    Column("generation", BigInteger, nullable=False),
)

runs = Table(
    "runs",
    metadata,
    Column("number", RowNumber, primary_key=True),
    Column("id", String(64), nullable=False, unique=True),
    Column("owner", Text),
    Column("created_at", UtcDateTime, nullable=False, index=True),
    Column("document", JSON, nullable=False),
    Column("judged", Boolean, nullable=False, default=False, index=True),
    Index(None, "owner", "number"),
    sqlite_autoincrement=True,
)
