from typing import Any

from django.core.management.base import BaseCommand

from memgov.core.errors import ServiceError
from memgov.home import SetupError
from memgov.operations.local.servers import program
from memgov.search.embedding import ensure_model
from memgov.search.rerank import RERANKER
from memgov.text.encoder import ENCODER


class Command(BaseCommand):
    help = "Fetch the models and PostgreSQL's programs now, so that no start has to."
    needs_instance = False
    requires_system_checks = ()

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            models = (ensure_model(), ENCODER.ensure(), RERANKER.ensure())
            self.stdout.write("\n".join(map(str, (*models, program("pg_dump").parent))))
        except ServiceError as error:
            raise SetupError(error.detail) from None
