"""Find which parts of a clip were copied from which videos, and where."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cliptrace.collection import Collection
    from cliptrace.collection.comparison import compare
    from cliptrace.core.control import Control
    from cliptrace.core.errors import CliptraceError
    from cliptrace.core.limits import Limits
    from cliptrace.core.records import (
        Added,
        Details,
        Exclusion,
        Failure,
        Reference,
        Run,
        RunMatch,
        Searched,
        Skipped,
        Verdict,
    )
    from cliptrace.core.search_options import Modality, Profile, SearchOptions

__all__ = [
    "Added",
    "CliptraceError",
    "Collection",
    "Control",
    "Details",
    "Exclusion",
    "Failure",
    "Limits",
    "Modality",
    "Profile",
    "Reference",
    "Run",
    "RunMatch",
    "SearchOptions",
    "Searched",
    "Skipped",
    "Verdict",
    "compare",
]

# The module of each exported name that is not in `core.records`.
_MODULES = {
    "Collection": "collection",
    "CliptraceError": "core.errors",
    "Control": "core.control",
    "Limits": "core.limits",
    "Modality": "core.search_options",
    "Profile": "core.search_options",
    "SearchOptions": "core.search_options",
    "compare": "collection.comparison",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Import and return `name` on first use, so that `--help` and workers load few modules."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES.get(name, 'core.records')}"), name)
