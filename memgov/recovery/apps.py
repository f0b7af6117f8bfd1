from django.apps import AppConfig

from memgov.embedded.signals import before_serving


class RecoveryConfig(AppConfig):
    """Installed after `audit`, whose key it signs with, and before any app that adds events."""

    name = "memgov.recovery"

    def ready(self) -> None:
        from memgov.recovery.resuming import resume

        before_serving.connect(resume)
