from memgov.memories.registry import declare_impersonal
from memgov.recovery.models import PendingRestore

declare_impersonal(PendingRestore)
