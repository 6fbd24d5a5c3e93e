"""Immutable, memory-mapped index segments, and the codebooks that they are built with."""
