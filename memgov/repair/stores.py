from memgov.knowledge.exports import register_export
from memgov.memories.registry import register_rows
from memgov.repair.models import Flag

register_rows("flags", Flag)
register_export("flags", Flag, "memory", "memory", "sign", "raised_at", "closed_at")
