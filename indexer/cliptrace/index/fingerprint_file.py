"""The temporary file that stages one fingerprint between its worker and a segment."""

import io
from pathlib import Path

import numpy as np

from cliptrace.index.segment import Fingerprint, Postings


def save_fingerprint(path: Path, fingerprint: Fingerprint) -> None:
    """Write the six arrays of `fingerprint` to `path`, as consecutive .npy records."""
    with path.open("wb") as file:
        for postings in (fingerprint.visual, fingerprint.audio):
            for array in (postings.words, postings.codes, postings.payload):
                # Buffered, because NumPy does not report a full disk when it writes to a file.
                np.save(content := io.BytesIO(), array)
                file.write(content.getbuffer())


def load_fingerprint(path: Path) -> Fingerprint:
    """Read the fingerprint that `save_fingerprint` wrote to `path`."""
    with path.open("rb") as file:
        arrays = [np.load(file) for _ in range(6)]
    return Fingerprint(Postings(*arrays[:3]), Postings(*arrays[3:]))
