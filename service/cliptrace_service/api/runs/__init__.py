"""Routes that search and read stored runs."""
