"""Time a text search over HTTP, relative to the bare full-text query. Requires the `test` extra.

    python benchmarks/finding/speed.py DATA [--references 100000]

The references are synthetic. Each has scores for ten concepts, and 80 words from a Zipf
distribution in which the words of queries.csv are common. DATA is filled once, and then reused.
"""

import argparse
import re
import sqlite3
import statistics
import sys
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import astuple
from pathlib import Path

import httpx
import numpy as np
from sqlalchemy import Connection

from cliptrace import Collection
from cliptrace.catalog import concepts, content_tables, references, segments
from cliptrace.catalog.fulltext import full_text
from cliptrace.concepts.choices import Features
from cliptrace.concepts.records import Concept, Extractor, TrainedModel
from cliptrace.core.arrays import Array
from cliptrace.core.csv_reader import read_table
from cliptrace.core.results import MediaInfo
from cliptrace.storage.files import FileChecksum, wait_for_lock
from cliptrace.text.document import Document
from cliptrace.text.terms import tokenize_query, tokenize_texts

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
from support.server import Server

VOCABULARY_SIZE, COMMON_WORD_COUNT = 50_000, 5000
PASSAGE_COUNT, WORDS_PER_PASSAGE, KEYFRAME_COUNT = 8, 10, 12
CONCEPT_NAMES = [f"concept {index}" for index in range(10)]
REPEATS = 5
BARE_QUERY = (
    "SELECT rowid, bm25(document_index) AS score FROM document_index "
    "WHERE document_index MATCH ? ORDER BY score LIMIT ?"
)


def draw_words(
    rng: np.random.Generator, reference_count: int, sentences: Sequence[str]
) -> tuple[Array, Array]:
    """Return the vocabulary, and indices into it of shape (references, passages, words)."""
    vocabulary = np.array([f"w{index}" for index in range(VOCABULARY_SIZE)], object)
    query_words = sorted({word for each in sentences for word in re.findall("[a-z]+", each)})
    frequencies = 1 / np.arange(10, VOCABULARY_SIZE + 10)
    common = frequencies[:COMMON_WORD_COUNT] / frequencies[:COMMON_WORD_COUNT].sum()
    indices = rng.choice(COMMON_WORD_COUNT, len(query_words), replace=False, p=common)
    vocabulary[indices] = query_words
    shape = reference_count, PASSAGE_COUNT, WORDS_PER_PASSAGE
    return vocabulary, rng.choice(VOCABULARY_SIZE, shape, p=frequencies / frequencies.sum())


def fill_catalog(collection: Collection, reference_count: int, sentences: Sequence[str]) -> None:
    """Insert `reference_count` synthetic references directly into the catalog's tables.

    Indexing that many media files would take minutes.
    """
    rng = np.random.default_rng(0)
    vocabulary, word_indices = draw_words(rng, reference_count, sentences)
    stems = np.array([terms[0] for terms in tokenize_texts(list(vocabulary))], object)
    no_file, info = FileChecksum(0, ""), MediaInfo(90, 640, 360, True)
    concept_records = tuple(Concept(name, 0, 0) for name in CONCEPT_NAMES)
    no_terms: dict[str, dict[str, float]] = {name: {} for name in CONCEPT_NAMES}
    model = TrainedModel(Extractor(Features.LOCAL), False, b"", concept_records, no_terms)
    with collection.catalog.begin_write() as connection:
        connection.exec_driver_sql("PRAGMA cache_size = -500000")
        segments.insert_segment(connection, "none", no_file)
        concepts.replace_detectors(connection, model)
        for number, indices in enumerate(word_indices, start=1):
            name, file = f"clip{number}.mp4", FileChecksum(0, f"{number:064x}")
            references.insert_reference(
                connection, name=name, file=file, info=info, proxy=no_file, segment_id="none"
            )
            insert_document(connection, number, vocabulary[indices], stems[indices])
            insert_concept_scores(connection, number, rng)
        full_text(connection).purge_deleted_terms()


def insert_document(connection: Connection, number: int, words: Array, stems: Array) -> None:
    """Insert and index a reference's text. `words` and `stems` are (passages, words)."""
    lines = [f" {' '.join(row)} " for row in stems]
    passages = (f"{time_s}\t{' '.join(row)}" for time_s, row in enumerate(words))
    document = Document(lines[0], "\n".join(lines), "\n".join(passages))
    row = (number, *astuple(document))
    connection.exec_driver_sql("INSERT INTO documents VALUES (?, ?, ?, ?)", row)
    full_text(connection).add_document(number, document)


def insert_concept_scores(connection: Connection, number: int, rng: np.random.Generator) -> None:
    """Insert a reference's keyframe times, and a random score for each concept and keyframe."""
    times_s = np.arange(KEYFRAME_COUNT, dtype=np.float32).tobytes()
    connection.exec_driver_sql(
        "INSERT INTO keyframes VALUES (?, '', '', ?, x'')", (number, times_s)
    )
    table = (rng.random((len(CONCEPT_NAMES), KEYFRAME_COUNT)) ** 30).astype(np.float16)
    rows = zip(CONCEPT_NAMES, table.max(1).tolist(), map(bytes, table), strict=True)
    connection.exec_driver_sql(
        "INSERT INTO detections VALUES (?, ?, ?, ?, 0, ?)",
        [(number, concept, maximum, maximum, scores) for concept, maximum, scores in rows],
    )


def map_terms_to_concepts(collection: Collection, sentences: Sequence[str]) -> None:
    """Replace the concepts' related terms, so that each term of `sentences` has one concept."""
    terms = sorted({term for sentence in sentences for term in tokenize_query(sentence)})
    with collection.catalog.begin_write() as connection:
        connection.execute(content_tables.concept_terms.delete())
        for index, term in enumerate(terms):
            concept = CONCEPT_NAMES[index % len(CONCEPT_NAMES)]
            row = {"term": term, "concept": concept, "similarity": 1}
            connection.execute(content_tables.concept_terms.insert(), row)


def time_searches_ms(
    client: httpx.Client, database: sqlite3.Connection, sentences: Sequence[str], limit: int
) -> tuple[float, float]:
    """Return the search times of a direct SQLite query and of an HTTP request, in ms.

    Each time is the median over `sentences` of the minimum of `REPEATS` runs.
    """
    bare_times_s, http_times_s = [], []
    for sentence in sentences:
        expression = " OR ".join(f'"{term}"' for term in tokenize_query(sentence))
        times_s = []
        for _ in range(REPEATS):
            start_s = time.perf_counter()
            database.execute(BARE_QUERY, (expression, limit)).fetchall()
            middle_s = time.perf_counter()
            client.get("/v1/references", params={"q": sentence, "limit": limit}).raise_for_status()
            times_s.append((middle_s - start_s, time.perf_counter() - middle_s))
        bare_s, http_s = np.min(times_s, 0)
        bare_times_s.append(bare_s)
        http_times_s.append(http_s)
    return 1000 * statistics.median(bare_times_s), 1000 * statistics.median(http_times_s)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--references", type=int, default=100_000)
    args = parser.parse_args()
    rows = read_table(Path(__file__).with_name("queries.csv"), ["query"]).rows
    sentences = [row.cells["query"] for row in rows]
    with Collection(args.data, upkeep=False) as collection:
        if not collection.references(limit=1).items:
            fill_catalog(collection, args.references, sentences)
        with (
            wait_for_lock(collection.directory.merge_lock),  # No segment file exists to merge.
            Server(args.data, cores=1) as server,
            closing(sqlite3.connect(collection.directory.catalog)) as database,
        ):
            for label, concept_sentences in (("text", []), ("text and concepts", sentences)):
                map_terms_to_concepts(collection, concept_sentences)
                for limit in (20, 100):
                    bare_ms, http_ms = time_searches_ms(
                        server.admin, database, sentences[::8], limit
                    )
                    print(
                        f"{label}, {limit} results: bare {bare_ms:.1f} ms, "
                        f"HTTP {http_ms:.1f} ms, ratio {http_ms / bare_ms:.2f}"
                    )


if __name__ == "__main__":
    main()
