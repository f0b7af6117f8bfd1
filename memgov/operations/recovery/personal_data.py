from memgov.core.personal_data import declare_impersonal
from memgov.operations.recovery.models import PendingRestore

declare_impersonal(PendingRestore)
