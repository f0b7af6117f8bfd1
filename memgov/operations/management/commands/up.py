from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from memgov.operations.local import up


class Command(BaseCommand):
    """Lists `up` in the help. memgov.cli runs it, before Django has read any settings."""

    help = up.SUMMARY

    def add_arguments(self, parser: CommandParser) -> None:
        up.add_arguments(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        raise CommandError("Run it as `memgov up` or `manage.py up`.")
