from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from memgov.client.stdio import SUMMARY
from memgov.operations.local import mcp


class Command(BaseCommand):
    """Lists `mcp` in the help. memgov.cli runs it, without Django."""

    help = SUMMARY

    def add_arguments(self, parser: CommandParser) -> None:
        mcp.add_arguments(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        raise CommandError("Run it as `memgov mcp` or `manage.py mcp`.")
