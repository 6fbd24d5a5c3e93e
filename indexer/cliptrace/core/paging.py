"""Page sizes that the catalog's lists and the HTTP API share."""

DEFAULT_PAGE_SIZE = 100
MAX_PAGE_SIZE = 1000
