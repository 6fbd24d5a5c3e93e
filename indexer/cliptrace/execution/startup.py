"""Reduces a process's start-up and exit time."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def freeze_imported_objects() -> Iterator[None]:
    """Disable garbage collection in the context, then exempt all existing objects from it.

    Large imports create many long-lived objects and no garbage, so scanning them is wasted time.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
