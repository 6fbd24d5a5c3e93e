"""Adds references: hashes files, fingerprints new content, and commits many files at a time."""
