"""The route that describes the key of a request."""
