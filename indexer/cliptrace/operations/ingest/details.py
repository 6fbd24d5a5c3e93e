"""Merges the details that come with a file into the reference that already has its content."""

from dataclasses import dataclass, field

from cliptrace.core.names import escape_for_storage, normalize_tags
from cliptrace.core.records import Details, Reference


@dataclass(frozen=True)
class DetailsMerge:
    """The result of a merge: the `changes` to store, and the `kept_fields` that ignored a value."""

    changes: Details = field(default_factory=Details)
    kept_fields: tuple[str, ...] = ()

    @property
    def updated_fields(self) -> tuple[str, ...]:
        """The names of the fields that `changes` sets."""
        return tuple(name for name, value in vars(self.changes).items() if value is not None)

    @property
    def warnings(self) -> tuple[str, ...]:
        """A warning that describes the merge, or an empty tuple if there is nothing to report.

        The warning includes no field values, because job results outlive a deleted reference.
        """
        sentences = []
        if self.kept_fields:
            sentences.append(f"Kept its existing {' and '.join(self.kept_fields)}.")
        if filled := [name for name in self.updated_fields if name != "tags"]:
            sentences.append(f"Filled in its empty {' and '.join(filled)}.")
        if self.changes.tags:
            sentences.append("Added the new tags to its tags.")
        introduction = "A reference with this content already exists."
        return (" ".join([introduction, *sentences]),) if sentences else ()


def merge_details(reference: Reference, given: Details) -> DetailsMerge:
    """Return the changes that fill empty fields and append new tags. No value is replaced."""
    texts, kept_fields = {}, []
    for name in ("title", "description"):
        existing, value = getattr(reference, name), escape_for_storage(getattr(given, name) or "")
        if value and not existing:
            texts[name] = value
        elif value and value != existing:
            kept_fields.append(name)
    tags = tuple(normalize_tags([*reference.tags, *(given.tags or ())]))
    changes = Details(**texts, tags=None if tags == reference.tags else tags)
    return DetailsMerge(changes, tuple(kept_fields))
