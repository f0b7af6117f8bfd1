from memgov.accounts.models import Invitation
from memgov.core.personal_data import declare_impersonal

# It names a colleague, never a subject.
declare_impersonal(Invitation)
