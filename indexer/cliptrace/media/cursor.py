"""The file-like object through which FFmpeg reads a file or a pipe."""

import io
from typing import BinaryIO


class FileCursor:
    """An independent read position in a file that other readers may share.

    It has no `name` attribute, so FFmpeg detects the format from the content, never from a file
    extension.
    """

    def __init__(self, file: BinaryIO) -> None:
        self.file = file
        self._is_seekable = file.seekable()
        self._start = self._position = 0
        self._peeked = b""
        self.size = file.seek(0, io.SEEK_END) if self._is_seekable else 0

    def read(self, size: int, /) -> bytes:
        """Return up to `size` bytes from the current position, and advance it."""
        if self._is_seekable:
            if self._position >= self.size:
                return b""
            self.file.seek(self._start + self._position)
        if self._peeked:
            data, self._peeked = self._peeked[:size], self._peeked[size:]
        else:
            data = self.file.read(size)
        self._position += len(data)
        return data

    def seekable(self) -> bool:
        """Return whether the underlying file supports seeking."""
        return self._is_seekable

    def seek(self, offset: int, whence: int, /) -> int:
        """Return the new position, or -1 if it would be negative, as with a corrupt index."""
        position = offset + (0, self._position, self.size)[whence]
        if position < 0:
            return -1
        self._position = position
        return position

    def tell(self) -> int:
        """Return the position in bytes, relative to the end of any skipped prefix."""
        return self._position

    def peek_bytes(self, size: int) -> bytes:
        """Return the next `size` bytes without consuming them, or fewer at the end of the file."""
        data = b""
        while len(data) < size and (block := self.read(size - len(data))):
            data += block
        self._position -= len(data)
        if not self._is_seekable:
            self._peeked = data + self._peeked
        return data

    def skip_prefix(self, size: int) -> None:
        """Exclude the first `size` bytes from the file. Call this before any read."""
        if self._is_seekable:
            self._start, self.size = self._start + size, max(self.size - size, 0)
        else:
            while size > 0 and (data := self.read(min(size, io.DEFAULT_BUFFER_SIZE))):
                size -= len(data)
            self._position = 0
