"""The records that describe a file's content from its hashing to its commit."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from cliptrace.core.records import Details
from cliptrace.execution.tasks import StagedFingerprint
from cliptrace.storage.files import FileChecksum
from cliptrace.storage.inputs import InputFile
from cliptrace.storage.staged_files import StagedFile


@dataclass
class Content:
    """One content hash and every input that has it. `upload_name` is None unless it is an upload.

    `stale_paths` and `has_damaged_proxy` are set only if the content is a reference already.
    """

    checksum: FileChecksum
    inputs: list[InputFile]
    upload_name: str | None = None
    details: Details = field(default_factory=Details)
    stale_paths: Sequence[Path] = ()
    has_damaged_proxy: bool = False

    @property
    def digest(self) -> str:
        """The SHA-256 of the content, in hexadecimal."""
        return self.checksum.sha256

    @property
    def name(self) -> str:
        """The name of a new reference: the upload's, or else the first input's."""
        return self.inputs[0].path.name if self.upload_name is None else self.upload_name

    @property
    def stat_signatures(self) -> dict[Path, str]:
        """The paths to record, with their stat signatures. An upload has none."""
        inputs = self.inputs if self.upload_name is None else ()
        return {resolve_source_path(source): source.stat_signature for source in inputs}


@dataclass(frozen=True)
class StagedContent:
    """Content whose fingerprint and proxy await a commit. `staged_at_s` is a monotonic time."""

    content: Content
    fingerprint: StagedFingerprint
    proxy: StagedFile
    staged_at_s: float


def resolve_source_path(source: InputFile) -> Path:
    """Return the path to record for `source`: its directory is resolved, but not a file symlink."""
    return source.path.parent.resolve() / source.path.name
