"""Routes that list, read and cancel jobs."""
