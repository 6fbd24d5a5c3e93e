"""Detection of a truncated file from its structure, where FFmpeg reports a normal end."""

import copy
import io
from collections.abc import Callable

from cliptrace.media.cursor import FileCursor

# Takes an offset and a byte count.
ReadBytes = Callable[[int, int], bytes]

# A writer that cannot seek back leaves a size near 2**31 or 2**32 as a placeholder.
PLACEHOLDER_SIZES = range(0x7F00_0000, 0x8001_0000), range(0xFFFF_0000, 2**32)
# Some writers count the file's header in the size of its body.
SIZE_TOLERANCE_BYTES = 64
# A GIF's or a PNG's end marker may be followed by padding.
TRAILER_BYTES = 4096
MAX_OGG_PAGE_BYTES, OGG_PAGE_HEADER_BYTES = 65_307, 27
FLV_TAG_HEADER_BYTES = 11
MAX_CAF_CHUNKS = 64


def is_truncated(cursor: FileCursor) -> bool:
    """Return whether the seekable file at `cursor` is truncated.

    A truncated file is shorter than its header declares, ends inside an Ogg page or an FLV tag, or
    lacks its GIF or PNG trailer.
    """
    cursor, size_bytes = copy.copy(cursor), cursor.size

    def read_bytes(offset: int, count: int) -> bytes:
        cursor.seek(max(offset, 0), io.SEEK_SET)
        return cursor.read(count)

    match read_bytes(0, 4):
        case b"OggS":
            tail = read_bytes(size_bytes - MAX_OGG_PAGE_BYTES, MAX_OGG_PAGE_BYTES)
            return _is_ogg_page_incomplete(tail)
        case b"GIF8":
            trailer = read_bytes(size_bytes - TRAILER_BYTES, TRAILER_BYTES)
            return not trailer.rstrip(b"\0\r\n ").endswith(b";")
        case b"\x89PNG":
            return b"IEND" not in read_bytes(size_bytes - TRAILER_BYTES, TRAILER_BYTES)
        case b"FLV\1":  # Each tag is followed by its size, header included.
            tag_bytes = int.from_bytes(read_bytes(size_bytes - 4, 4))
            body_bytes = int.from_bytes(read_bytes(size_bytes - 4 - tag_bytes + 1, 3))
            return tag_bytes != 0 and tag_bytes - body_bytes not in (0, FLV_TAG_HEADER_BYTES)
    return _read_declared_size(read_bytes) > size_bytes + SIZE_TOLERANCE_BYTES


def _read_declared_size(read_bytes: ReadBytes) -> int:
    """Return the file size that the header declares, or 0 if it declares none."""
    match read_bytes(0, 4):
        case b"RIFF":
            size_bytes = int.from_bytes(read_bytes(4, 4), "little")
        case b"FORM":
            size_bytes = int.from_bytes(read_bytes(4, 4))
        case b".snd":
            size_bytes = int.from_bytes(read_bytes(8, 4))
        case b"RF64" | b"BW64":
            return max(int.from_bytes(read_bytes(20, 8), "little", signed=True), 0)
        case b"riff":  # Wave64
            size_bytes = int.from_bytes(read_bytes(16, 8), "little")
            return size_bytes if size_bytes < 2**62 else 0
        case b"caff":
            return _read_caf_size(read_bytes)
        case b"\x1aE\xdf\xa3":
            header_end = _read_ebml_end(read_bytes, 4)
            return header_end and _read_ebml_end(read_bytes, header_end + 4)
        case _:
            return 0
    return 0 if any(size_bytes in sizes for sizes in PLACEHOLDER_SIZES) else size_bytes


def _read_caf_size(read_bytes: ReadBytes) -> int:
    """Return the end offset of the CAF data chunk, or 0 if the chunk is not found.

    A chunk size of -1 means unknown, and counts as 0 bytes.
    """
    offset = 8
    for _ in range(MAX_CAF_CHUNKS):
        header = read_bytes(offset, 12)
        offset += 12 + max(int.from_bytes(header[4:], signed=True), 0)
        if header[:4] == b"data":
            return offset
    return 0


def _read_ebml_end(read_bytes: ReadBytes, offset: int) -> int:
    """Return the end of the element whose size is stored at `offset`, or 0 if it is unknown."""
    length = 9 - int.from_bytes(read_bytes(offset, 1)).bit_length()
    unknown_size = (1 << 7 * length) - 1
    size_bytes = int.from_bytes(read_bytes(offset, length)) & unknown_size
    return 0 if size_bytes == unknown_size else offset + length + size_bytes


def _is_ogg_page_incomplete(tail: bytes) -> bool:
    """Return whether the last Ogg page in `tail` is shorter than its segment table declares."""
    page = tail[max(tail.rfind(b"OggS\0"), 0) :]
    segment_count = int.from_bytes(page[OGG_PAGE_HEADER_BYTES - 1 : OGG_PAGE_HEADER_BYTES])
    header_bytes = OGG_PAGE_HEADER_BYTES + segment_count
    return len(page) < header_bytes + sum(page[OGG_PAGE_HEADER_BYTES:header_bytes])
