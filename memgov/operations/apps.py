from django.apps import AppConfig
from django.db.backends.signals import connection_created


class OperationsConfig(AppConfig):
    name = "memgov.operations"

    def ready(self) -> None:
        from memgov.operations.startup_checks import require_row_security

        connection_created.connect(require_row_security)
