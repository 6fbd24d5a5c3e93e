"""Verifies video candidates on gradient fields."""
