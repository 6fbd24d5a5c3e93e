"""Compaction, garbage collection, backup, reindexing and integrity checks."""
