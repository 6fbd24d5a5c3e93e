"""Distinguishes still images from animations and motion photos by structure, without decoding."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO

HEIF_BRANDS = frozenset({b"avif", b"avis", b"heic", b"heix", b"hevc", b"mif1", b"msf1"})
# The top-level boxes of a HEIF file that contains only images.
HEIF_IMAGE_BOXES = frozenset({b"meta", b"mdat", b"free", b"skip"})
JPEG_END_MARKER = b"\xff\xd9"
WEBP_ANIMATION_FLAG = 0x02
GIF_EXTENSION, GIF_IMAGE, GIF_COLOR_TABLE_FLAG = b"!", b",", 0x80
BOX_HEADER_BYTES = 8
SCAN_BLOCK_BYTES = 1 << 20
# These bound the work on a malformed file. Valid images stay far below them.
MAX_BOX_COUNT = 256
MAX_MP4_CANDIDATES = 64


@dataclass(frozen=True)
class ImageFile:
    """A classified image file.

    `video_offset` is 0 for an animation, the byte offset of a motion photo's MP4, or else None.
    """

    video_offset: int | None

    @property
    def has_video(self) -> bool:
        return self.video_offset is not None


def inspect_image(file: BinaryIO) -> ImageFile | None:
    """Classify a seekable JPEG, PNG, GIF, WebP, AVIF or HEIC file. Return None for any other."""
    header = _read_bytes_at(file, 0, 21)
    if header.startswith(b"\xff\xd8\xff"):
        size_bytes = file.seek(0, io.SEEK_END)
        has_trailer = _read_bytes_at(file, size_bytes - 2, 2) != JPEG_END_MARKER
        return ImageFile(_find_mp4(file, 0) if has_trailer else None)
    if header[4:8] == b"ftyp" and header[8:12] in HEIF_BRANDS:
        return ImageFile(_find_heif_video(file))
    if header.startswith(b"\x89PNG\r\n\x1a\n"):
        is_animated = _is_animated_png(file)
    elif header.startswith((b"GIF87a", b"GIF89a")):
        is_animated = _is_animated_gif(file)
    elif header.startswith(b"RIFF") and header[8:12] == b"WEBP":
        is_animated = header[12:16] == b"VP8X" and bool(header[-1] & WEBP_ANIMATION_FLAG)
    else:
        return None
    return ImageFile(0 if is_animated else None)


def _read_bytes_at(file: BinaryIO, offset: int, size_bytes: int) -> bytes:
    file.seek(offset)
    return file.read(size_bytes)


def _iterate_boxes(file: BinaryIO, offset: int) -> Iterator[tuple[bytes, int]]:
    """Yield the type and offset of each ISO base media box from `offset` on."""
    file_bytes = file.seek(0, io.SEEK_END)
    for _ in range(MAX_BOX_COUNT):
        if offset + BOX_HEADER_BYTES > file_bytes:
            return
        header = _read_bytes_at(file, offset, 2 * BOX_HEADER_BYTES)
        yield header[4:8], offset
        size_bytes = int.from_bytes(header[:4])
        if size_bytes == 1:
            size_bytes = int.from_bytes(header[8:])
        if size_bytes < BOX_HEADER_BYTES:
            return
        offset += size_bytes


def _find_heif_video(file: BinaryIO) -> int | None:
    """Return the byte offset of the video in the HEIF `file`, or None if it has no video.

    The offset is 0 for an image sequence, and otherwise that of an embedded MP4.
    """
    for box_type, offset in _iterate_boxes(file, 0):
        if box_type == b"moov":
            return 0
        if offset and box_type not in HEIF_IMAGE_BOXES:
            return _find_mp4(file, offset)
    return None


def _find_mp4(file: BinaryIO, start: int) -> int | None:
    """Return the byte offset of the first MP4 in `file` at or after `start`, or None.

    An MP4 is a sequence of boxes that starts with `ftyp` and includes `moov`.
    """
    candidate_count = 0
    while len(block := _read_bytes_at(file, start, SCAN_BLOCK_BYTES)) >= BOX_HEADER_BYTES:
        if (type_index := block.find(b"ftyp", 4)) < 0:
            start += len(block) - BOX_HEADER_BYTES + 1
            continue
        start += type_index - 4
        if any(box_type == b"moov" for box_type, _ in _iterate_boxes(file, start)):
            return start
        start, candidate_count = start + 1, candidate_count + 1
        if candidate_count == MAX_MP4_CANDIDATES:
            break
    return None


def _is_animated_png(file: BinaryIO) -> bool:
    """Return whether an animation control chunk with several frames precedes the image data."""
    offset = 8
    for _ in range(MAX_BOX_COUNT):
        header = _read_bytes_at(file, offset, 12)
        if header[4:8] == b"acTL":
            return int.from_bytes(header[8:]) > 1
        if header[4:8] in (b"IDAT", b""):
            break
        offset += 12 + int.from_bytes(header[:4])
    return False


def _is_animated_gif(file: BinaryIO) -> bool:
    """Return whether the GIF has a second image descriptor."""
    _skip_gif_color_table(file, _read_bytes_at(file, 10, 3)[:1])
    has_image = False
    while (introducer := file.read(1)) in (GIF_EXTENSION, GIF_IMAGE):
        if introducer == GIF_IMAGE:
            if has_image:
                return True
            has_image = True
            _skip_gif_color_table(file, file.read(9)[8:])
        file.read(1)  # The extension's label, or the image's LZW code size.
        while size_bytes := int.from_bytes(file.read(1)):
            file.seek(size_bytes, io.SEEK_CUR)
    return False


def _skip_gif_color_table(file: BinaryIO, flag_byte: bytes) -> None:
    """Seek past the color table that `flag_byte` declares, if any."""
    if (flags := int.from_bytes(flag_byte)) & GIF_COLOR_TABLE_FLAG:
        file.seek(3 * (2 << (flags & 7)), io.SEEK_CUR)
