"""The record of a restore that is not yet finished."""

from django.db import models


class PendingRestore(models.Model):
    """A restore that the audit chains do not record yet.

    The row is committed with the restored data and deleted once every chain records the restore. If
    `memgov restore` is interrupted in between, the next start finishes its work.
    """

    backup = models.TextField()
    backup_made_at = models.TextField()
    # By tenant's uid: the sequence and head that the replaced database had reached.
    heads = models.JSONField()
