"""Declares that invitations hold no subject's data."""

from memgov.accounts.models import Invitation
from memgov.core.personal_data import declare_impersonal

# An invitation names a future member, never a subject.
declare_impersonal(Invitation)
