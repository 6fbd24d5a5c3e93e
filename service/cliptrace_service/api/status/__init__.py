"""Routes for health checks and metrics."""
