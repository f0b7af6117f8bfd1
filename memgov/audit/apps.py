from django.apps import AppConfig

from memgov.embedded.signals import before_serving


class AuditConfig(AppConfig):
    name = "memgov.audit"

    def ready(self) -> None:
        from memgov.audit.signing import create_signing_key

        before_serving.connect(create_signing_key)
