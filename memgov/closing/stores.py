from memgov.closing.models import Closure
from memgov.memories.registry import declare_impersonal

declare_impersonal(Closure)
