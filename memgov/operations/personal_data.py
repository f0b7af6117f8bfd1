"""Declares that the tables of operations and recovery hold no personal data."""

from memgov.core.personal_data import declare_impersonal
from memgov.operations.models import Rekeying
from memgov.operations.recovery.models import PendingRestore

declare_impersonal(Rekeying)


declare_impersonal(PendingRestore)
