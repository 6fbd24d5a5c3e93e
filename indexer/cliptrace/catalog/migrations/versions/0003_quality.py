"""Add quality measurements, and queue every reference for another comparison.

Overlaps stored before this revision lack verified intervals. They stay until they are replaced.
"""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    """Create `reference_quality`, and mark every reference as not compared."""
    op.create_table(
        "reference_quality",
        sa.Column("digest", sa.String(64), nullable=False),
        sa.Column("payload", sa.LargeBinary(), nullable=False),
        sa.Column("is_upload", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(
            ["digest"],
            ["reference_files.digest"],
            name=op.f("fk_reference_quality_digest"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("digest", name=op.f("pk_reference_quality")),
    )
    references = sa.table("reference_files", sa.column("compared", sa.Boolean()))
    op.execute(references.update().values(compared=False))
