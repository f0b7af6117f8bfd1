"""The search index."""

from typing import Any, ClassVar

from django.db import models
from pgvector.django import HalfVectorField

from memgov.memories.models import Memory
from memgov.search.partitions import PartitionedByTenant
from tenants.isolation import TenantModel
from tenants.models import Tenant


class VaryingBitField(models.Field):  # type: ignore[type-arg]
    def db_type(self, connection: Any) -> str:
        return "varbit"


class Space(models.Model):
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
    model = models.TextField()
    dimensions = models.PositiveIntegerField()
    # What the model gives all texts alike, as float32. It is taken off every vector.
    center = models.BinaryField()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["tenant", "role"], condition=~models.Q(role="retired"), name="one_space"
            )
        ]


class Corpus(TenantModel):
    """How many memories and terms one owner has in the full index."""

    pk = models.CompositePrimaryKey("owner", "tenant_id")
    owner = models.BigIntegerField()
    size = models.IntegerField()
    length = models.BigIntegerField()


class IndexRow(TenantModel):
    memory = models.ForeignKey(
        Memory, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="+"
    )
    # The memory's number of terms.
    length = models.SmallIntegerField()

    class Meta:
        abstract = True


class Posting(IndexRow):
    pk = models.CompositePrimaryKey("term", "tenant_id", "memory_id")
    # Hashed with the owner, so that nobody can tell which words two subjects share.
    term = models.BigIntegerField()
    frequency = models.SmallIntegerField()

    sensitive_columns: ClassVar[tuple[str, ...]] = ("term",)

    class Meta:
        constraints = [
            PartitionedByTenant(
                name="posting_partitions",
                primary_key="(term, tenant_id, memory_id) INCLUDE (frequency, length)",
                index="(memory_id)",
            )
        ]


class Sketch(IndexRow):
    owner = models.BigIntegerField()
    space = models.IntegerField()
    # The sign of each of the vector's components.
    bits = VaryingBitField()
    # Four bytes of each term's hash, in order, and of the speaker's.
    signature = models.BinaryField()
    speaker = models.BinaryField()
    # Whether it holds a question, which the next turn probably answers.
    asks = models.BooleanField()

    class Meta:
        abstract = True


class Entry(Sketch):
    """A memory that an ordinary search finds."""

    pk = models.CompositePrimaryKey("memory_id", "space", "tenant_id")
    # As long as the model's familiarity with the text, so that a product weighs that in.
    vector = HalfVectorField()

    sensitive_columns: ClassVar[tuple[str, ...]] = ("bits", "signature", "speaker", "vector")

    class Meta:
        constraints = [
            PartitionedByTenant(
                name="entry_partitions",
                primary_key="(memory_id, space, tenant_id)",
                index="(owner, space, tenant_id) INCLUDE (memory_id, bits)",
            )
        ]


class CompactEntry(Sketch):
    """All that the index keeps of an archived or deleted memory."""

    pk = models.CompositePrimaryKey("memory_id", "space", "tenant_id")
    familiarity = models.FloatField()

    sensitive_columns: ClassVar[tuple[str, ...]] = ("bits", "signature", "speaker")

    class Meta:
        constraints = [
            PartitionedByTenant(
                name="compact_partitions",
                primary_key="(memory_id, space, tenant_id)",
                index="(owner, space, tenant_id)",
            )
        ]
