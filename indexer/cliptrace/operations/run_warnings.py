"""Run warnings about the collection's content, and their redaction for search keys.

Stored runs contain warnings as text, so the prefixes that identify them must never change.
"""

from collections.abc import Iterable

EMPTY_COLLECTION_WARNING = "The collection holds no references yet."
_UNKNOWN_TAG_PREFIX = "No reference has the tag "
_DAMAGED_PROXY_PREFIX = "A reference could not be compared, because its proxy is damaged"


def format_unknown_tag_warning(tag: str) -> str:
    """Return the warning that no reference has the requested `tag`."""
    return f"{_UNKNOWN_TAG_PREFIX}{tag!r}."


def format_damaged_proxy_warning(reference_name: str) -> str:
    """Return the warning that the proxy of `reference_name` could not be read."""
    return f"{_DAMAGED_PROXY_PREFIX}: {reference_name}. Index its original again to repair it."


def redact_warnings(warnings: Iterable[str]) -> tuple[str, ...]:
    """Return `warnings` without unknown-tag warnings, and with no name in damaged-proxy ones."""
    redacted = (
        f"{_DAMAGED_PROXY_PREFIX}." if warning.startswith(_DAMAGED_PROXY_PREFIX) else warning
        for warning in warnings
        if not warning.startswith(_UNKNOWN_TAG_PREFIX)
    )
    return tuple(dict.fromkeys(redacted))
