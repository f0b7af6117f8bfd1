"""Generates primary keys."""

from uuid import UUID

from uuid_utils.compat import uuid7


def new_id() -> UUID:
    """Return a time-ordered UUID, so that new rows are adjacent in every index."""
    return uuid7()
