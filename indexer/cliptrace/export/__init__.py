"""Formats results as CSV and HTML."""
