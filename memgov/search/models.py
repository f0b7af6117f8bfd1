"""The search index."""

from collections.abc import Collection
from enum import Enum
from typing import ClassVar

from django.db import models
from pgvector.django import HalfVectorField

from memgov.memories.models import DORMANT, Memory
from memgov.search.partitions import PartitionedByTenant
from tenants.isolation import TenantModel
from tenants.models import Tenant

_KEYS = {
    "primary_key": "(memory_id, space, tenant_id)",
    "index": "(owner, space, tenant_id, stamp)",
}


class EmbeddingModel(models.Model):
    """A tenant's use of one embedding model.

    Global and free of content, so that a process can load every model in use as it starts.
    """

    class Role(models.TextChoices):
        SERVING = "serving"
        BUILDING = "building"
        RETIRED = "retired"

    id = models.AutoField(primary_key=True)
    tenant = models.ForeignKey(Tenant, models.CASCADE, related_name="+")
    role = models.CharField(max_length=10, choices=Role)
    name = models.TextField(db_column="model")
    dimensions = models.PositiveIntegerField()
    # What the model gives all texts alike, as float32. It is taken off every vector.
    center = models.BinaryField()

    class Meta:
        db_table = "search_space"
        constraints = [
            models.UniqueConstraint(
                fields=["tenant", "role"], condition=~models.Q(role="retired"), name="one_space"
            )
        ]


class IndexStats(TenantModel):
    """One owner's part of the index."""

    pk = models.CompositePrimaryKey("owner", "tenant_id")
    owner = models.BigIntegerField()
    # Its entries, in both tables and every space.
    size = models.IntegerField()
    # Tells a process that its shelf is out of date. See `stamps`.
    stamp = models.BigIntegerField()

    class Meta:
        db_table = "search_corpus"


class IndexEntry(TenantModel):
    """An entry is never updated, only replaced by one with another stamp."""

    memory = models.ForeignKey(
        Memory, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="+"
    )
    owner = models.BigIntegerField()
    space = models.IntegerField()
    stamp = models.BigIntegerField()
    # The memory's conversation and turn as one number, so that neighbours differ by one. Else 0.
    place = models.BigIntegerField()
    stated_at = models.DateTimeField()
    # Whether it holds a question, which the next turn probably answers.
    asks = models.BooleanField()
    # The length of its vector: how much of the text the model could read.
    familiarity = models.FloatField()
    # The sign of each of the vector's components.
    bits = models.BinaryField()
    # The hash of each term as often as it occurs, and of the speaker's name.
    signature = models.BinaryField()
    speaker = models.BinaryField()

    class Meta:
        abstract = True


class Entry(IndexEntry):
    """A memory that an ordinary search finds."""

    pk = models.CompositePrimaryKey("memory_id", "space", "tenant_id")
    vector = HalfVectorField()

    sensitive_columns: ClassVar[tuple[str, ...]] = ("bits", "signature", "speaker", "vector")

    class Meta:
        constraints = [PartitionedByTenant(name="entry_partitions", **_KEYS)]


class CompactEntry(IndexEntry):
    """All that the index keeps of an archived or deleted memory."""

    pk = models.CompositePrimaryKey("memory_id", "space", "tenant_id")

    sensitive_columns: ClassVar[tuple[str, ...]] = ("bits", "signature", "speaker")

    class Meta:
        constraints = [PartitionedByTenant(name="compact_partitions", **_KEYS)]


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
