"""The tables of the search index."""

from collections.abc import Collection
from enum import Enum
from typing import ClassVar

from django.db import models
from pgvector.django import HalfVectorField

from memgov.memories.models import DORMANT, Memory
from memgov.search.partitions import PartitionedByTenant
from tenants.isolation import TenantModel
from tenants.models import Tenant

# Raise it when a text's terms, vector or passages change. A job then replaces the older entries.
INDEX_VERSION = 3

_KEYS = {
    "primary_key": "(memory_id, space, tenant_id)",
    "index": "(owner, space, tenant_id, stamp)",
}
_SENSITIVE = ("bits", "signature", "speaker", "passages")


class EmbeddingModel(models.Model):
    """An embedding model that one tenant uses, is moving to, or has retired.

    The table is global and holds no content, so that a process can load every model in use at
    start.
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
    # The mean vector of unrelated texts, as float32. It is subtracted from every vector.
    center = models.BinaryField()

    class Meta:
        db_table = "search_space"
        constraints = [
            models.UniqueConstraint(
                fields=["tenant", "role"], condition=~models.Q(role="retired"), name="one_space"
            )
        ]


class IndexStats(TenantModel):
    """The size and version of one owner's index. See `Memory.owner`."""

    pk = models.CompositePrimaryKey("owner", "tenant_id")
    owner = models.BigIntegerField()
    # The number of entries, in both tables and for every model.
    size = models.IntegerField()
    # The version, which tells a process that its cached index is stale. See `index.indexing`.
    stamp = models.BigIntegerField()

    class Meta:
        db_table = "search_corpus"


class IndexEntry(TenantModel):
    """What the index stores of a memory. An entry is never updated, only replaced."""

    memory = models.ForeignKey(
        Memory, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="+"
    )
    owner = models.BigIntegerField()
    # The id of its `EmbeddingModel`.
    space = models.IntegerField()
    # The version of the owner's index that added it.
    stamp = models.BigIntegerField()
    # The memory's conversation and turn as one number, so that neighbours differ by one. Else 0.
    place = models.BigIntegerField()
    stated_at = models.DateTimeField()
    # Whether the text has a question, which the next turn probably answers.
    asks = models.BooleanField()
    # The model's reliability on the text, which is its vector's length.
    familiarity = models.FloatField()
    # The sign of each of the vector's components.
    bits = models.BinaryField()
    # The keyed hashes of its terms, with repeats, and that of the speaker's name.
    signature = models.BinaryField()
    speaker = models.BinaryField()
    # Of a long text, the sign bits of each passage.
    passages = models.BinaryField(db_default=b"")
    # The `INDEX_VERSION` that made it, or 0 if its passages were left for later.
    version = models.SmallIntegerField(db_default=1)
    # What `bits` and `passages` are encrypted with: see `vector_keys`. With 0, they and the vector
    # are as an earlier release stored them, in the clear.
    nonce = models.BigIntegerField(db_default=0)

    class Meta:
        abstract = True


def _outdated(name: str) -> models.Index:
    condition = models.Q(version__lt=INDEX_VERSION)
    return models.Index(fields=["tenant"], condition=condition, name=name)


def _in_the_clear(name: str) -> models.Index:
    return models.Index(fields=["tenant"], condition=models.Q(nonce=0), name=name)


class Entry(IndexEntry):
    """The entry of a memory that an ordinary search finds."""

    pk = models.CompositePrimaryKey("memory_id", "space", "tenant_id")
    vector = HalfVectorField()

    sensitive_columns: ClassVar[tuple[str, ...]] = (*_SENSITIVE, "vector")

    class Meta:
        indexes = [_outdated("entry_outdated"), _in_the_clear("entry_clear")]
        constraints = [PartitionedByTenant(name="entry_partitions", **_KEYS)]


class CompactEntry(IndexEntry):
    """The entry of an archived or deleted memory, which has no full vector."""

    pk = models.CompositePrimaryKey("memory_id", "space", "tenant_id")

    sensitive_columns: ClassVar[tuple[str, ...]] = _SENSITIVE

    class Meta:
        indexes = [_outdated("compact_outdated"), _in_the_clear("compact_clear")]
        constraints = [PartitionedByTenant(name="compact_partitions", **_KEYS)]


# A memory's id as its 16 bytes. A search handles hundreds, and a UUID is slow to make and to hash.
Key = bytes


class Tier(Enum):
    """The two tables of entries."""

    FULL = "search_entry"
    COMPACT = "search_compactentry"


TABLES: dict[Tier, type[Entry | CompactEntry]] = {Tier.FULL: Entry, Tier.COMPACT: CompactEntry}


def tier_of(state: str) -> Tier:
    """Return the table that holds the entries of memories in this state."""
    return Tier.COMPACT if state in DORMANT else Tier.FULL


def tiers_of(states: Collection[str]) -> list[Tier]:
    held = set(map(tier_of, states))
    return [tier for tier in Tier if tier in held]
