"""Searches the indexes for a query's features, and votes for candidates."""
