from django.apps import AppConfig
from django.db.backends.signals import connection_created

from memgov.embedded.signals import before_serving


class OperationsConfig(AppConfig):
    name = "memgov.operations"

    def ready(self) -> None:
        from memgov.operations.guards import mark_file_store, refuse_unbound_role

        before_serving.connect(mark_file_store)
        connection_created.connect(refuse_unbound_role)
