"""The background work of a server: jobs, webhook deliveries and cleanup."""
