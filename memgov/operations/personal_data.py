from memgov.core.personal_data import declare_impersonal
from memgov.operations.models import Rekeying

declare_impersonal(Rekeying)
