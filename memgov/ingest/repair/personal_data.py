from memgov.core.personal_data import register_rows
from memgov.ingest.repair.models import Flag
from memgov.knowledge.exports import register_export

register_rows("flags", Flag)
register_export("flags", Flag, "memory", "memory", "sign", "raised_at", "closed_at")
