from django.apps import AppConfig
from django.db.backends.signals import connection_created


class OperationsConfig(AppConfig):
    name = "memgov.operations"

    def ready(self) -> None:
        from memgov.operations.guards import refuse_unbound_role

        connection_created.connect(refuse_unbound_role)
