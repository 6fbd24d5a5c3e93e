"""A segment: the inverted lists of a set of references, in one immutable file.

The references are concatenated on the segment's timeline, so one tick identifies both a reference
and a time in it. Each modality has a posting list for every word in use. A bitmap marks those
words, and a word's rank in the bitmap is the index of its list: a lookup takes constant time, and
a small segment does not store a million empty lists.

The array names in `open_segment` and `write_inverted_lists` are part of the file format.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from cliptrace.core.arrays import Array
from cliptrace.core.errors import DamagedDataError, raise_if_resource_exhausted
from cliptrace.index.array_file import ArrayWriter, map_arrays

# The values are the prefixes of the stored array names.
Modality = Literal["visual", "audio"]
# The number of uint32 values stored with each code: the tick and, for video, the keypoint geometry.
PAYLOAD_WIDTHS: dict[Modality, int] = {"visual": 2, "audio": 1}
# The timeline's resolution. A uint32 of ticks spans 19,000 hours, far more than one segment.
TICK_S = 0.016
WORD_COUNT = 2**20


@dataclass(frozen=True)
class Postings:
    """`words` uint32 (n,), `codes` uint64 (n,) and `payload` uint32 (n, width), tick first."""

    words: Array
    codes: Array
    payload: Array

    @classmethod
    def from_parts(cls, modality: Modality, parts: Iterable["Postings"]) -> "Postings":
        """Return the concatenation of `parts`, or empty postings if `parts` is empty."""
        empty = np.empty((0, PAYLOAD_WIDTHS[modality]), np.uint32)
        all_parts = [cls(empty[:, 0], np.empty(0, np.uint64), empty), *parts]
        return cls(
            np.concatenate([part.words for part in all_parts]),
            np.concatenate([part.codes for part in all_parts]),
            np.concatenate([part.payload for part in all_parts]),
        )

    def take_rows(self, rows: Array) -> "Postings":
        """Return the postings at the indices `rows`."""
        return Postings(self.words[rows], self.codes[rows], self.payload.take(rows, axis=0))

    def shift_ticks(self, ticks: Array | int) -> "Postings":
        """Return a copy with `ticks`, a scalar or an array (n,), added to the postings' ticks."""
        payload = self.payload.copy()
        payload[:, 0] = payload[:, 0].astype(np.int64) + ticks
        return Postings(self.words, self.codes, payload)


@dataclass(frozen=True)
class Fingerprint:
    """The postings of one reference in both modalities. Ticks count from its start."""

    visual: Postings
    audio: Postings

    @property
    def nbytes(self) -> int:
        """The total size of the arrays, in bytes."""
        return sum(a.nbytes for part in (self.visual, self.audio) for a in vars(part).values())

    @property
    def tick_count(self) -> int:
        """The number of ticks that the reference occupies on a segment's timeline."""
        return 1 + max(int(part.payload[:, 0].max(initial=0)) for part in (self.visual, self.audio))

    def get_postings(self, modality: Modality) -> Postings:
        """Return the postings of `modality`."""
        return self.visual if modality == "visual" else self.audio


@dataclass(frozen=True)
class InvertedLists:
    """One modality's inverted lists.

    `word_bitmap` uint64 marks the words in use, and `bitmap_ranks` uint32 counts the set bits
    before each of its entries. List i is the rows from `list_offsets[i]` to `list_offsets[i + 1]`
    of `codes` and `payload`.
    """

    word_bitmap: Array
    bitmap_ranks: Array
    list_offsets: Array
    codes: Array
    payload: Array

    def read_word_range(self, start: int, end: int) -> Postings:
        """Return the postings of the words from `start` up to `end`, both multiples of 64."""
        bitmap = self.word_bitmap[start // 64 : end // 64]
        bits = np.unpackbits(bitmap.view(np.uint8), bitorder="little")
        words = (start + np.flatnonzero(bits)).astype(np.uint32)
        first_list = int(self.bitmap_ranks[start // 64])
        offsets = self.list_offsets[first_list : first_list + len(words) + 1]
        rows = slice(offsets[0], offsets[-1])
        return Postings(np.repeat(words, np.diff(offsets)), self.codes[rows], self.payload[rows])


@dataclass(frozen=True)
class Segment:
    """A mapped segment. Reference i has the digest `digests[i]` and starts at `first_ticks[i]`."""

    digests: Array
    first_ticks: Array
    lists: Mapping[Modality, InvertedLists]

    def mask_live_references(self, deleted: frozenset[str]) -> Array:
        """Return a bool mask (references,) that is True where the digest is not in `deleted`."""
        return np.array([digest.decode() not in deleted for digest in self.digests.tolist()], bool)


def open_segment(path: Path) -> Segment:
    """Memory-map the segment at `path`. Raise `DamagedDataError` if it is missing or malformed."""
    try:
        arrays = map_arrays(path)
        lists = {
            modality: InvertedLists(
                word_bitmap=arrays[f"{modality}.used"],
                bitmap_ranks=arrays[f"{modality}.ranks"],
                list_offsets=arrays[f"{modality}.starts"],
                codes=arrays[f"{modality}.codes"],
                payload=arrays[f"{modality}.payload"],
            )
            for modality in PAYLOAD_WIDTHS
        }
        return Segment(arrays["digests"], arrays["first_ticks"], lists)
    except (OSError, ValueError, KeyError, TypeError) as error:
        if isinstance(error, OSError):
            raise_if_resource_exhausted(error)
        message = f"Index segment {path.name} cannot be read. Run `cliptrace check`."
        raise DamagedDataError(message) from error


def write_segment(path: Path, fingerprints: Mapping[str, Fingerprint]) -> None:
    """Write a segment of `fingerprints`, keyed by digest, to `path`. The caller syncs the file."""
    first_ticks = np.cumsum([0, *(each.tick_count for each in fingerprints.values())])

    def iterate_slices(modality: Modality) -> Iterable[Postings]:
        pairs = zip(fingerprints.values(), first_ticks, strict=False)
        parts = (each.get_postings(modality).shift_ticks(tick) for each, tick in pairs)
        yield Postings.from_parts(modality, parts)

    sizes = {}
    for modality in PAYLOAD_WIDTHS:
        words = [each.get_postings(modality).words for each in fingerprints.values()]
        sizes[modality] = count_list_sizes([np.concatenate([np.empty(0, np.uint32), *words])])
    write_inverted_lists(path, list(fingerprints), first_ticks, sizes, iterate_slices)


def count_list_sizes(word_batches: Iterable[Array]) -> Array:
    """Return the number of occurrences of each word in `word_batches`: int64 (WORD_COUNT,)."""
    sizes = np.zeros(WORD_COUNT, np.int64)
    for words in word_batches:
        np.add.at(sizes, words, 1)
    return sizes


def write_inverted_lists(
    path: Path,
    digests: Sequence[str | bytes],
    first_ticks: Array,
    sizes: Mapping[Modality, Array],
    iterate_slices: Callable[[Modality], Iterable[Postings]],
) -> None:
    """Write a segment to `path`, with `sizes[modality][word]` postings in each list.

    `iterate_slices` yields a modality's postings in ascending ranges of words, in any order within
    a range. Within a list, the postings keep their input order.
    """
    arrays = {"digests": np.array(digests, bytes), "first_ticks": first_ticks.astype("<u4")}
    streamed_layout: dict[str, tuple[str, tuple[int, ...]]] = {}
    for modality, width in PAYLOAD_WIDTHS.items():
        is_used = sizes[modality] > 0
        bitmap = np.packbits(is_used, bitorder="little").view("<u8")
        ranks = np.append(0, np.cumsum(np.bitwise_count(bitmap)))
        offsets = np.append(0, np.cumsum(sizes[modality][is_used]))
        arrays[f"{modality}.used"] = bitmap
        arrays[f"{modality}.ranks"] = ranks.astype("<u4")
        arrays[f"{modality}.starts"] = offsets.astype("<u4")
        streamed_layout[f"{modality}.codes"] = ("<u8", (int(offsets[-1]),))
        streamed_layout[f"{modality}.payload"] = ("<u4", (int(offsets[-1]), width))
    layout = {name: (array.dtype.str, array.shape) for name, array in arrays.items()}
    with path.open("wb") as file:
        writer = ArrayWriter(file, layout | streamed_layout)
        for name, array in arrays.items():
            writer.append_rows(name, array)
        for modality in PAYLOAD_WIDTHS:
            for postings in iterate_slices(modality):
                ordered = postings.take_rows(compute_stable_order(postings.words))
                writer.append_rows(f"{modality}.codes", ordered.codes)
                writer.append_rows(f"{modality}.payload", ordered.payload)


def compute_stable_order(keys: Array) -> Array:
    """Return the stable argsort, int64 (n,), of non-negative `keys` below 2**32.

    Keys and indices are packed and sorted together, because NumPy vectorizes its plain sort but not
    its stable argsort.
    """
    packed = keys.astype(np.uint64) << np.uint64(32) | np.arange(len(keys), dtype=np.uint64)
    packed.sort()
    return (packed & np.uint64(2**32 - 1)).view(np.int64)
