"""Timeouts and a limit for client connections, neither of which uvicorn provides."""
