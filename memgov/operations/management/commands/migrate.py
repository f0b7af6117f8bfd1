from typing import Any

from django.conf import settings
from django.core.management.base import CommandParser
from django.core.management.commands import migrate
from django.db import connections

from memgov.compliance.table_rewrite import without_rewrites
from memgov.operations.local.offline_database import revoke_other_roles_sql


class Command(migrate.Command):
    help = "Bring the database's tables up to date. `memgov up` does this by itself."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        # The application's role may not change the schema.
        if "owner" in settings.DATABASES:
            parser.set_defaults(database="owner")

    def handle(self, *args: Any, **options: Any) -> None:
        with without_rewrites():
            super().handle(*args, **options)
        with connections[options["database"]].cursor() as cursor:
            cursor.execute(revoke_other_roles_sql().as_string())
