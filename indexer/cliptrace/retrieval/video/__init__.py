"""Hamming Embedding and geometric voting."""
