from collections.abc import Collection
from enum import Enum

from memgov.memories.models import DORMANT

# A memory's id as its 16 bytes. A search handles hundreds, and a UUID is slow to make and to hash.
Key = bytes


class Tier(Enum):
    """The two halves of the index, by their tables."""

    FULL = "search_entry"
    COMPACT = "search_compactentry"


def tier_of(state: str) -> Tier:
    return Tier.COMPACT if state in DORMANT else Tier.FULL


def tiers_of(states: Collection[str]) -> list[Tier]:
    held = set(map(tier_of, states))
    return [tier for tier in Tier if tier in held]
