"""The roles of API keys. The command line imports this module without loading SQLAlchemy."""

from enum import StrEnum


class Role(StrEnum):
    SEARCH = "search"
    ADMIN = "admin"
