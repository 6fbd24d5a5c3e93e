"""Computes mel spectrograms and compound descriptors from samples."""
