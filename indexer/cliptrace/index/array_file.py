"""A file of named arrays that is read through one memory map.

The layout: 8 magic bytes, the header's length as a little-endian uint64, a JSON header that gives
each array's dtype, shape and offset, and then the arrays, each aligned to 64 bytes.
"""

import json
import math
import mmap
from collections.abc import Mapping
from pathlib import Path
from typing import BinaryIO

import numpy as np

from cliptrace.core.arrays import Array

MAGIC = b"CLIPSEG1"
ALIGNMENT = 64
Layout = Mapping[str, tuple[str, tuple[int, ...]]]


class ArrayWriter:
    """Writes arrays of known dtype and shape incrementally, so that none has to fit in memory."""

    def __init__(self, file: BinaryIO, layout: Layout) -> None:
        header, size = {}, 0
        for name, (dtype, shape) in layout.items():
            header[name] = (dtype, shape, size)
            size += _align_size(np.dtype(dtype).itemsize * math.prod(shape))
        text = json.dumps(header).encode()
        file.write(MAGIC + len(text).to_bytes(8, "little") + text)
        base = _align_size(file.tell())
        file.truncate(base + size)
        self._file, self._layout = file, layout
        self._positions = {name: base + offset for name, (_, _, offset) in header.items()}

    def append_rows(self, name: str, rows: Array) -> None:
        """Write `rows` after those already written to the array `name`, cast to its dtype."""
        self._file.seek(self._positions[name])
        self._file.write(np.ascontiguousarray(rows, self._layout[name][0]).data)
        self._positions[name] = self._file.tell()


def map_arrays(path: Path) -> dict[str, Array]:
    """Return read-only views of the arrays at `path` by name. Raise `ValueError` if malformed."""
    with path.open("rb") as file:
        data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    if data[:8] != MAGIC:
        raise ValueError(f"{path.name} does not start with the magic bytes {MAGIC!r}.")
    end = 16 + int.from_bytes(data[8:16], "little")
    return {
        name: np.frombuffer(data, dtype, math.prod(shape), _align_size(end) + offset).reshape(shape)
        for name, (dtype, shape, offset) in json.loads(data[16:end]).items()
    }


def _align_size(size: int) -> int:
    """Round `size` up to a multiple of `ALIGNMENT` bytes."""
    return -(-size // ALIGNMENT) * ALIGNMENT
