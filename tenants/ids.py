from uuid import UUID

from uuid_utils.compat import uuid7


def new_id() -> UUID:
    """Ids rise with time, so that new rows land together in every index that holds them."""
    return uuid7()
