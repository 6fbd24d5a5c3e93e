"""Generators of queries with known ground truth, rendered from any footage by FFmpeg."""
