"""Routes that record and export verdicts on matches."""
