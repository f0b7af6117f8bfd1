"""What each role of a member, and each scope of a key, may do."""

from django.db import models
from django.utils.translation import gettext_lazy as _


class Scope(models.TextChoices):
    READ = "read", _("Read and search memories")
    WRITE = "write", _("Write memories and send feedback")
    ERASE = "erase", _("Erase, hold and restrict")
    AUDIT = "audit", _("Read the audit trail")
    ADMIN = "admin", _("Govern policy, sweeps, reviews and keys")
    STATISTICS = "statistics", _("Count subjects, with noise")


class Permission(models.TextChoices):
    VIEW = "view_governance", _("See usage, memories' scores, sweeps and the policy")
    VIEW_CONTENT = "view_content", _("See what memories say")
    EDIT_MEMORIES = "edit_memories", _("Add, edit, delete and restore memories")
    REVIEW = "review_queue", _("Decide on the review queue")
    MANAGE_POLICY = "manage_policy", _("Change the policy and start sweeps")
    VIEW_COMPLIANCE = "view_compliance", _("See requests, receipts, holds and the audit trail")
    MANAGE_COMPLIANCE = "manage_compliance", _("Erase, hold, restrict and export")
    STATISTICS = "ask_statistics", _("Count subjects, with noise")
    MANAGE_ACCESS = "manage_access", _("Manage members, keys and agents")
    CLOSE_TENANT = "close_tenant", _("Appoint owners and close the tenant")


class Role(models.TextChoices):
    OWNER = "owner", _("Owner")
    ADMIN = "admin", _("Admin")
    REVIEWER = "reviewer", _("Reviewer")
    OFFICER = "compliance_officer", _("Compliance officer")
    AUDITOR = "auditor", _("Auditor")
    ANALYST = "analyst", _("Analyst")


ROLE_PERMISSIONS: dict[str, frozenset[Permission]] = {
    Role.OWNER: frozenset(Permission),
    Role.ADMIN: frozenset(Permission) - {Permission.CLOSE_TENANT},
    Role.REVIEWER: frozenset({Permission.VIEW, Permission.VIEW_CONTENT, Permission.REVIEW}),
    Role.OFFICER: frozenset(
        {
            Permission.VIEW,
            Permission.VIEW_CONTENT,
            Permission.VIEW_COMPLIANCE,
            Permission.MANAGE_COMPLIANCE,
        }
    ),
    Role.AUDITOR: frozenset({Permission.VIEW, Permission.VIEW_COMPLIANCE}),
    Role.ANALYST: frozenset({Permission.STATISTICS}),
}
