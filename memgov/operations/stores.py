from memgov.memories.registry import declare_impersonal
from memgov.operations.models import Rekeying

declare_impersonal(Rekeying)
