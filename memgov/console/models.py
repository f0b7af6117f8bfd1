"""The table of Django's database cache."""

from django.db import models


class CacheEntry(models.Model):
    """The table of Django's database cache, declared so that `migrate` makes it.

    It counts attempts to sign in. They are not kept in Redis, so the limits hold while it is down.
    """

    cache_key = models.CharField(max_length=255, primary_key=True)
    value = models.TextField()
    expires = models.DateTimeField(db_index=True)
