from django.conf import settings
from django.core.management.base import CommandParser
from django.core.management.commands import migrate


class Command(migrate.Command):
    help = "Bring the database's tables up to date. `memgov up` does this by itself."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        # The application's role may not change the schema.
        if "owner" in settings.DATABASES:
            parser.set_defaults(database="owner")
