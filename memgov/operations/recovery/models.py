from django.db import models


class PendingRestore(models.Model):
    """Committed with the restored data, and gone once every chain records the restore.

    So if `memgov restore` is cut short in between, the next start finishes its work.
    """

    backup = models.TextField()
    backup_made_at = models.TextField()
    # By tenant's uid: the sequence and head that the replaced database had reached.
    heads = models.JSONField()
