from memgov.memories.registry import register_rows
from memgov.repair.models import Flag

register_rows("flags", Flag)
