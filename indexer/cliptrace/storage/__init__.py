"""The data directory, leases and input files."""
