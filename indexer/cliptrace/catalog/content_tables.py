"""The tables of references' texts and concepts. Deleting a reference cascades to its rows."""

from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    Float,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    String,
    Table,
    Text,
)

from cliptrace.catalog.base import RowNumber, define_hash_key, metadata
from cliptrace.catalog.tables import references


def _define_reference_key() -> Column[int]:
    """Return a primary key column that refers to a reference's `number`."""
    key = ForeignKey(references.c.number, ondelete="CASCADE")
    return Column("number", RowNumber, key, primary_key=True, autoincrement=False)


# One row per text source. For a sidecar file, `beside` is its video's path and `stamp` its own stat
# signature: it is read again when that changes.
texts = Table(
    "texts",
    metadata,
    _define_reference_key(),
    Column("source", Text, nullable=False),
    Column("kind", String(16), nullable=False),
    Column("beside", LargeBinary),
    Column("stamp", Text),
    Column("details", JSON, nullable=False),
    Column("passages", JSON, nullable=False),
    define_hash_key("source"),
)

# All text of a reference, in the layout of `text.document.Document`. `fulltext` indexes it.
documents = Table(
    "documents",
    metadata,
    _define_reference_key(),
    Column("heading", Text, nullable=False),
    Column("terms", Text, nullable=False),
    Column("passages", Text, nullable=False),
)

# At most one row: the trained detectors, as an .npz file. `id` is new with each training.
detectors = Table(
    "detectors",
    metadata,
    Column("id", String(32), primary_key=True),
    Column("features", String(16), nullable=False),
    Column("model", Text, nullable=False),
    Column("vocabulary", LargeBinary, nullable=False),
    Column("smooths", Boolean, nullable=False),
    Column("arrays", LargeBinary, nullable=False),
)

concepts = Table(
    "concepts",
    metadata,
    Column("name", Text, primary_key=True),
    Column("examples", Integer, nullable=False),
    Column("keyframes", Integer, nullable=False),
)

# The terms related to each concept. Training computes them, so that a search needs no model.
concept_terms = Table(
    "concept_terms",
    metadata,
    Column("term", Text, primary_key=True),
    Column("concept", ForeignKey(concepts.c.name, ondelete="CASCADE"), primary_key=True),
    Column("similarity", Float, nullable=False),
)

# Keyframe times (float32 seconds) and features (float16), and the detectors that last scored them.
keyframes = Table(
    "keyframes",
    metadata,
    _define_reference_key(),
    Column("extractor", String(64), nullable=False),
    Column("detectors_id", String(32)),
    Column("times", LargeBinary, nullable=False),
    Column("vectors", LargeBinary, nullable=False),
)

# `scores` has a float16 for each keyframe. `seen` is their maximum, at `time_s`, and `score` is
# that maximum after smoothing over references with similar texts.
detections = Table(
    "detections",
    metadata,
    _define_reference_key(),
    Column("concept", ForeignKey(concepts.c.name, ondelete="CASCADE"), primary_key=True),
    Column("score", Float, nullable=False),
    Column("seen", Float, nullable=False),
    Column("time_s", Float, nullable=False),
    Column("scores", LargeBinary, nullable=False),
    Index(None, "concept", "score"),
)
