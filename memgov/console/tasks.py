"""The periodic task that deletes expired sessions."""

from datetime import timedelta

from django.contrib.sessions.backends.db import SessionStore

from memgov.core.jobs.runner import repeat


def forget_expired_sessions() -> None:
    SessionStore.clear_expired()


repeat(forget_expired_sessions, timedelta(hours=1))
