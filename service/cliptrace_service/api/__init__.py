"""The HTTP API: a package for each resource, and modules that all routes share."""
