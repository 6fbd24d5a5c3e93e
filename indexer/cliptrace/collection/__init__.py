"""The public interface: the `Collection` facade and `compare`. The logic is in `operations`."""

from cliptrace.collection.facade import Collection

__all__ = ["Collection"]
