"""Compares each candidate with its reference's proxy, and scores the evidence."""
