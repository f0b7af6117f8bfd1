import json
import sys
from dataclasses import asdict
from typing import Any

from django.core.management.base import BaseCommand, CommandParser

from memgov.operations.doctor import run_checks


class Command(BaseCommand):
    help = "Check the settings, servers, keys, files and workers. Exits with 1 if a check fails."
    needs_instance = False
    requires_system_checks = ()

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--json", action="store_true", help="print the result as JSON")

    def handle(self, *args: Any, **options: Any) -> None:
        found = run_checks()
        ok = all(finding.verdict != "failed" for finding in found)
        if options["json"]:
            self.stdout.write(json.dumps({"ok": ok, "checks": list(map(asdict, found))}))
        else:
            for finding in found:
                self.stdout.write(f"{finding.verdict:<8} {finding.check:<16} {finding.detail}")
        if not ok:
            sys.exit(1)
