from django.apps import AppConfig

from memgov.embedded.signals import before_serving


class AuditConfig(AppConfig):
    name = "memgov.audit"

    def ready(self) -> None:
        from memgov.audit.signing import prepare_signing_key

        before_serving.connect(prepare_signing_key)
