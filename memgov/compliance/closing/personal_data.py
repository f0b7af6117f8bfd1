from memgov.compliance.closing.models import Closure
from memgov.core.personal_data import declare_impersonal

declare_impersonal(Closure)
