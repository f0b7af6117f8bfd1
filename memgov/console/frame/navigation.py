"""The sidebar's sections, and which of them a user may see."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, replace

from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from tenants.roles import Permission


@dataclass(frozen=True)
class Entry:
    label: StrOrPromise
    # A route's name, without the namespace. Pages that belong under it give it as their `nav`.
    route: str
    icon: str
    # The permission that it needs in the tenant. None for the operator's pages, which have no
    # tenant.
    permission: Permission | None = Permission.VIEW


@dataclass(frozen=True)
class Section:
    label: StrOrPromise
    entries: Sequence[Entry]
    # Other sections expand only on their own pages, so that every heading fits on a laptop screen.
    expanded: bool = False


SECTIONS = [
    Section("", [Entry(_("Overview"), "overview", icon="layout-dashboard")]),
    Section(
        _("Remember"),
        [
            Entry(_("Memories"), "memories", icon="stack-2"),
            Entry(_("Files"), "files", icon="upload"),
            Entry(_("Verification"), "verification", icon="help-circle"),
            Entry(
                _("Playground"),
                "playground",
                icon="message-search",
                permission=Permission.VIEW_CONTENT,
            ),
        ],
        expanded=True,
    ),
    Section(
        _("Facts"),
        [
            Entry(_("Conflicts"), "conflicts", icon="git-compare"),
            Entry(_("Entities"), "entities", icon="affiliate", permission=Permission.VIEW_CONTENT),
            Entry(_("Knowledge"), "proposals", icon="bulb"),
            Entry(_("Patterns"), "patterns", icon="arrow-forward"),
            Entry(_("Repair"), "repair", icon="tool"),
        ],
    ),
    Section(
        _("Forget"),
        [
            Entry(_("Coming up"), "upcoming", icon="calendar-plus"),
            Entry(_("Review"), "review", icon="checklist"),
            Entry(_("Backups"), "backups", icon="restore"),
            Entry(_("Sweeps"), "sweeps", icon="wind"),
            Entry(_("Policy"), "policy", icon="adjustments-horizontal"),
        ],
        expanded=True,
    ),
    Section(
        _("Measure"),
        [
            Entry(_("Policy lab"), "lab", icon="flask"),
            Entry(_("Memory health"), "health", icon="activity"),
            Entry(_("Statistics"), "statistics", icon="report", permission=Permission.STATISTICS),
        ],
    ),
    Section(
        _("Compliance"),
        [
            Entry(_("Requests"), "requests", icon="eraser", permission=Permission.VIEW_COMPLIANCE),
            Entry(
                _("Subjects"), "subjects", icon="user-search", permission=Permission.VIEW_COMPLIANCE
            ),
            Entry(_("Legal holds"), "holds", icon="lock", permission=Permission.VIEW_COMPLIANCE),
            Entry(
                _("Consents"), "consents", icon="user-check", permission=Permission.VIEW_COMPLIANCE
            ),
            Entry(
                _("Audit log"), "audit", icon="list-details", permission=Permission.VIEW_COMPLIANCE
            ),
            Entry(
                _("Deletion report"), "report", icon="report", permission=Permission.VIEW_COMPLIANCE
            ),
        ],
    ),
    Section(
        _("Settings"),
        [
            Entry(_("General"), "settings", icon="settings", permission=Permission.MANAGE_ACCESS),
            Entry(_("Members"), "members", icon="users", permission=Permission.MANAGE_ACCESS),
            Entry(_("API keys"), "keys", icon="key", permission=Permission.MANAGE_ACCESS),
            Entry(_("Agents"), "agents", icon="robot", permission=Permission.MANAGE_ACCESS),
            Entry(_("Webhooks"), "webhooks", icon="link", permission=Permission.MANAGE_ACCESS),
        ],
    ),
    Section(
        _("Operator"),
        [
            Entry(_("Tenants"), "operator-tenants", icon="building", permission=None),
            Entry(_("Plans"), "operator-plans", icon="stack-2", permission=None),
            Entry(_("Health"), "operator-health", icon="heartbeat", permission=None),
            Entry(_("Jobs"), "operator-jobs", icon="checklist", permission=None),
        ],
    ),
]


def sections_for(
    permissions: Container[str], *, operator: bool, current: str = ""
) -> list[Section]:
    def is_open(entry: Entry) -> bool:
        return operator if entry.permission is None else entry.permission in permissions

    return [
        replace(
            section,
            entries=entries,
            expanded=section.expanded or any(entry.route == current for entry in entries),
        )
        for section in SECTIONS
        if (entries := list(filter(is_open, section.entries)))
    ]
