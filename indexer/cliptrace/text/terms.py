"""Converts text to index terms, in the same way for documents and queries and for every database.

A term contains only letters, marks and digits, so it cannot be interpreted as query syntax.
"""

import atexit
import re
import sqlite3
import threading
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import pairwise

from cliptrace.core.errors import InvalidInputError

MAX_QUERY_CHARS = 1000
# Longer words are truncated, in both documents and queries.
MAX_TERM_CHARS = 60

_HAN = "\u3005\u3400-\u4dbf\u4e00-\u9fff\U00020000-\U000323af"
# Scripts without spaces between words: Han, kana, Thai, Lao, Myanmar and Khmer. Korean attaches
# particles to its words, so Hangul is included.
_UNSPACED = (
    f"{_HAN}\u3041-\u3096\u309d\u309e\u30a1-\u30fa\u30fc-\u30fe"
    "\u0e01-\u0e4e\u0e81-\u0ece\u1000-\u103f\u1780-\u17d3\uac00-\ud7a3"
)
# Python's \w leaves out the vowel signs of the Indic scripts.
_INDIC = "\u0900-\u0963\u0966-\u0df3"
_WORD = f"([{_UNSPACED}]+)|((?:[^\\W_{_UNSPACED}]|[{_INDIC}])+)"
# Accents, Hebrew and Arabic vowel points, and invisible characters inside a word.
_IGNORED = re.compile("[\u0300-\u036f\u05b0-\u05bd\u064b-\u0652\u0640\xad\u200c-\u200f\u2060]")
_APOSTROPHE = re.compile(r"['\u2019]s\b")
# The ASCII spellings of letters that have no Unicode decomposition.
_ASCII_FOLDING = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "\u0131": "i", "æ": "ae", "œ": "oe", "þ": "th"}
)
_STOP_WORDS = (
    "a about an and are as at be been but by for from had has have he her his i in into is it its "
    "me my of on or our s she so some t than that the their them then there these they this those "
    "to was we were what when where which while who whose with you your"
)
_stemmer_lock = threading.Lock()


def tokenize_texts(texts: Iterable[str]) -> list[list[str]]:
    """Return the terms of each text, in order. Unspaced scripts give all unigrams and bigrams."""
    return _stem_words([_split_words(text, is_unigram=lambda _character: True) for text in texts])


def tokenize_query(query: str) -> list[str]:
    """Return the distinct terms of `query`. Stop words are dropped unless it has no other words."""
    if len(query) > MAX_QUERY_CHARS:
        raise InvalidInputError(
            f"The query has {len(query):,} characters; the limit is {MAX_QUERY_CHARS:,} characters."
        )
    words = _split_words(query, is_unigram=_is_han)
    stop_words = set(_STOP_WORDS.split())
    content_words = [word for word in words if word not in stop_words]
    return list(dict.fromkeys(_stem_words([content_words or words])[0]))


def _split_words(text: str, is_unigram: Callable[[str], bool]) -> list[str]:
    """Return the words of `text`, with case and accents folded.

    A run in an unspaced script gives its bigrams, and each character for which `is_unigram` is
    true.
    """
    folded = _IGNORED.sub("", unicodedata.normalize("NFKD", text).casefold()).translate(
        _ASCII_FOLDING
    )
    words: list[str] = []
    for run, word in _compile_word_pattern().findall(
        unicodedata.normalize("NFC", _APOSTROPHE.sub("", folded))
    ):
        if word or len(run) == 1:
            words.append((word or run)[:MAX_TERM_CHARS])
        else:
            words += filter(is_unigram, run)
            words += map("".join, pairwise(run))
    return words


@cache
def _compile_word_pattern() -> re.Pattern[str]:
    """Return the word pattern. It is compiled lazily, because that takes several milliseconds."""
    return re.compile(_WORD)


def _is_han(character: str) -> bool:
    """Return whether `character` is Han. Unlike one kana or Thai letter, it can be a word."""
    return unicodedata.name(character, "").startswith("CJK")


def _stem_words(texts: Sequence[list[str]]) -> list[list[str]]:
    """Return `texts` with each ASCII word replaced by its stem from SQLite's Porter stemmer.

    Stored documents and concept terms contain these stems, so the algorithm is part of the stored
    format. Neither of Snowball's English stemmers is equivalent: for "technology", SQLite gives
    "technolog" and Snowball's `porter` gives "technologi".
    """
    ascii_words = list({word for words in texts for word in words if word.isascii()})
    with _stemmer_lock:
        stemmer = _open_stemmer()
        try:
            stemmer.execute("INSERT INTO words VALUES (?)", (" ".join(ascii_words),))
            rows = stemmer.execute("SELECT offset, term FROM stems").fetchall()
        finally:
            stemmer.rollback()
    stems = {ascii_words[offset]: stem for offset, stem in rows}
    return [[stems.get(word, word) for word in words] for words in texts]


@cache
def _open_stemmer() -> sqlite3.Connection:
    """Return an empty in-memory FTS5 table `words`, whose terms can be read from `stems`."""
    stemmer = sqlite3.connect(":memory:", check_same_thread=False)
    atexit.register(stemmer.close)
    stemmer.execute("CREATE VIRTUAL TABLE words USING fts5(text, tokenize='porter ascii')")
    stemmer.execute("CREATE VIRTUAL TABLE stems USING fts5vocab(words, instance)")
    return stemmer
