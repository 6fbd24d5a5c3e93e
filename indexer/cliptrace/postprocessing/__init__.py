"""Pure functions of matches: exclusions, shared content, coverage and duplicates."""
