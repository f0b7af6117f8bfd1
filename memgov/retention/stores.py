from memgov.memories.registry import register_rows
from memgov.retention.models import Backup, PlannedChange, QueueItem, Regret

register_rows("backups", Backup)
register_rows("queue_items", QueueItem)
register_rows("sweep_plans", PlannedChange)
register_rows("regrets", Regret)
