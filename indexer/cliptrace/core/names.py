"""Escapes and normalizes user-supplied text for the catalog and for terminals."""

import re
from collections.abc import Sequence

from cliptrace.core.errors import InvalidInputError

# Names and tags are indexed, and PostgreSQL bounds the size of an index entry.
MAX_NAME_CHARS = 500

# C0 and C1 controls, line separators, and bidirectional formatting characters.
_CONTROL_CHARACTERS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def escape_for_storage(text: str) -> str:
    """Return `text` with NUL and undecodable file name bytes escaped, for a database or JSON."""
    return text.encode("utf-8", "backslashreplace").decode().replace("\0", r"\x00")


def escape_for_terminal(text: str) -> str:
    """Return `text` with every character escaped that a terminal or a log would interpret."""
    return _CONTROL_CHARACTERS.sub(
        lambda match: match[0].encode("unicode_escape").decode(), escape_for_storage(text)
    )


def normalize_tags(tags: Sequence[str]) -> list[str]:
    """Return `tags` in order, stripped and escaped, without blanks and duplicates.

    Raises `InvalidInputError` for a single string, or for a tag longer than `MAX_NAME_CHARS`.
    """
    if isinstance(tags, str):
        raise InvalidInputError("The tags must be a sequence of strings, not one string.")
    normalized = list(dict.fromkeys(escape_for_storage(tag.strip()) for tag in tags if tag.strip()))
    if (max_length := max(map(len, normalized), default=0)) > MAX_NAME_CHARS:
        raise InvalidInputError(
            f"A tag may have at most {MAX_NAME_CHARS} characters, not {max_length}."
        )
    return normalized
