"""Runs every check, whatever an earlier one found, unless it needs what that one lacked."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from django.db import DatabaseError

from memgov.core.errors import ServiceError
from memgov.home import SetupError
from memgov.operations import findings

Verdict = Literal["ok", "warning", "failed", "skipped"]

# Each with its name, and the check that it depends on.
CHECKS: list[tuple[str, Callable[[], str], str | None]] = [
    ("settings", findings.essential_settings, None),
    ("web", findings.web_security, "settings"),
    ("database", findings.database, "settings"),
    ("row security", findings.row_security, "database"),
    ("owner role", findings.owner_role, "database"),
    ("server settings", findings.server_settings, "database"),
    ("connections", findings.connection_room, "database"),
    ("clock", findings.clock, "database"),
    ("keys", findings.keys, "database"),
    ("files", findings.files, "keys"),
    ("backups", findings.backups, "files"),
    ("embedding model", findings.embedding_model, "settings"),
    ("broker", findings.broker, "settings"),
    ("workers", findings.workers, "broker"),
    ("scheduler", findings.scheduler, "database"),
    ("jobs", findings.jobs, "database"),
]


@dataclass(frozen=True)
class Finding:
    check: str
    verdict: Verdict
    detail: str


def _run(check: Callable[[], str]) -> tuple[Verdict, str]:
    try:
        return "ok", check()
    except findings.CautionError as caution:
        return "warning", str(caution)
    except (SetupError, ServiceError, DatabaseError, OSError) as error:
        return "failed", str(error).partition("\n")[0]


def examine() -> list[Finding]:
    found: dict[str, Finding] = {}
    for name, check, needs in CHECKS:
        if needs and found[needs].verdict in {"failed", "skipped"}:
            found[name] = Finding(name, "skipped", f"It needs: {needs}.")
        else:
            found[name] = Finding(name, *_run(check))
    return list(found.values())
