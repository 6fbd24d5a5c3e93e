"""Verifies audio candidates on whitened spectrograms."""
