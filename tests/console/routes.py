"""Every route of the console, and who may read it and post to it. It runs on the demo's data."""

from collections.abc import Callable
from typing import NamedTuple

from django.urls import URLResolver, reverse

from memgov.accounts.models import Invitation
from memgov.compliance.models import Erasure, Hold
from memgov.console import urls
from memgov.core.jobs.models import Job
from memgov.ingest.uploads.check import CHECK_JOB
from memgov.ingest.uploads.models import Upload
from memgov.insights.models import Simulation, Tuning
from memgov.knowledge.facts import entity_id
from memgov.knowledge.patterns.models import Pattern
from memgov.media.models import MediaFile
from memgov.memories.models import TENANT_WIDE, Agent, Memory, Subject
from memgov.notifications.notices.models import Notice
from memgov.notifications.webhooks.models import Endpoint
from memgov.retention.models import Experiment, Sweep
from tenants.models import Plan, Tenant
from tenants.scope import current_tenant, tenant_scope

NOBODY = frozenset()
OWNERS = frozenset({"owner"})
ADMINS = OWNERS | {"admin"}
REVIEWERS = ADMINS | {"reviewer"}
OFFICERS = ADMINS | {"compliance_officer"}
AUDITORS = OFFICERS | {"auditor"}
READERS = REVIEWERS | OFFICERS
MEMBERS = READERS | AUDITORS
# An analyst is a member too, but of the others' pages may see none.
ANALYSTS = ADMINS | {"analyst"}
ROLES = MEMBERS | ANALYSTS
OPERATORS = frozenset({"operator"})
SIGNED_IN = ROLES | OPERATORS | {"outsider"}
ANYONE = SIGNED_IN | {"stranger"}


class Route(NamedTuple):
    name: str
    get: frozenset = NOBODY
    post: frozenset = NOBODY
    # Gives the route's parameters after the tenant's slug. It is called in the tenant's scope.
    args: Callable[[], list] = list
    # What a POST sends, where an empty form would not reach the check of its permission.
    data: dict | None = None


def first(model, **filters):
    return lambda: [model.objects.filter(**filters).values_list("pk", flat=True)[0]]


def patterns(urlpatterns, prefix=""):
    """The name and the whole pattern of each route."""
    for each in urlpatterns:
        if isinstance(each, URLResolver):
            yield from patterns(each.url_patterns, f"{prefix}{each.pattern}")
        else:
            yield each.name, f"{prefix}{each.pattern}"


def address(route, tenant):
    with tenant_scope(tenant):
        args = route.args()
    has_slug = "<slug:slug>" in dict(patterns(urls.urlpatterns))[route.name]
    return reverse(f"console:{route.name}", args=[tenant.slug, *args] if has_slug else args)


def an_entity():
    return [entity_id(TENANT_WIDE, "checkout service")]


def a_check():
    if not Upload.objects.filter(dry_run=True).exists():
        job = Job.objects.create(tenant=current_tenant(), kind=CHECK_JOB, state="done")
        Upload.objects.create(job=job, dry_run=True)
    return first(Upload, dry_run=True)()


def a_reviewer():
    return [current_tenant().memberships.filter(role="reviewer").earliest("pk").pk]


ROUTES = [
    Route("home", SIGNED_IN),
    # It sends an analyst on.
    Route("overview", ROLES),
    Route("notice-dismiss", post=ADMINS, args=first(Notice)),
    Route("memories", MEMBERS, ADMINS, data={"action": "protect"}),
    Route("memory-export", OFFICERS),
    Route("memory-add", ADMINS, ADMINS),
    Route("memory", MEMBERS, ADMINS, first(Memory, version=2), {"action": "confirm"}),
    Route("memory-edit", ADMINS, ADMINS, first(Memory, version=2)),
    Route("memory-rollback", post=ADMINS, args=lambda: [*first(Memory, version=2)(), 1]),
    Route("files", MEMBERS),
    Route("file-add", ADMINS, ADMINS),
    Route("file", READERS, args=first(MediaFile, kind="audio")),
    Route("file-original", READERS, args=first(MediaFile, kind="image")),
    Route("imports", ADMINS, ADMINS),
    Route("import", ADMINS, args=first(Upload, dry_run=False)),
    Route("import-check", ADMINS, args=a_check),
    Route("verification", MEMBERS, ADMINS, data={"action": "confirm"}),
    Route("playground", READERS),
    Route("upcoming", MEMBERS),
    Route("upcoming-list", MEMBERS, ADMINS, data={"action": "keep"}),
    Route("displaced", MEMBERS, ADMINS, data={"action": "reinstate"}),
    Route("review", MEMBERS, REVIEWERS, data={"action": "keep"}),
    Route("review-decided", MEMBERS, REVIEWERS, data={"action": "undo"}),
    Route("review-undo", post=REVIEWERS),
    Route("backups", MEMBERS, ADMINS, data={"action": "restore"}),
    Route("sweeps", MEMBERS, ADMINS),
    Route("sweep", MEMBERS, args=first(Sweep, dry_run=True)),
    Route("policy", MEMBERS, ADMINS),
    Route("conflicts", MEMBERS, REVIEWERS, data={"action": "both"}),
    Route("entities", READERS),
    Route("entity", READERS, args=an_entity),
    Route("graph", READERS, args=an_entity),
    Route("proposals", MEMBERS, REVIEWERS, data={"action": "approve"}),
    Route("knowledge", MEMBERS, REVIEWERS, data={"action": "reject"}),
    Route("patterns", MEMBERS, REVIEWERS, data={"action": "approve"}),
    Route("pattern-run", post=REVIEWERS),
    Route("pattern", REVIEWERS, REVIEWERS, first(Pattern)),
    Route("statistics", ANALYSTS, ANALYSTS),
    Route("repair", MEMBERS, ADMINS, data={"action": "dismiss"}),
    Route("repair-undo", ADMINS, ADMINS),
    Route("lab", MEMBERS),
    Route("simulate", ADMINS, ADMINS),
    Route("simulation", MEMBERS, ADMINS, first(Simulation)),
    Route("tune", post=ADMINS),
    Route("tuning", MEMBERS, ADMINS, first(Tuning)),
    Route("experiment-start", ADMINS, ADMINS),
    Route("experiment", MEMBERS, ADMINS, first(Experiment)),
    Route("health", MEMBERS),
    Route("policy-history", MEMBERS),
    Route("policy-rollback", post=ADMINS, args=lambda: [1]),
    Route("requests", AUDITORS),
    Route("request-new", OFFICERS, OFFICERS),
    Route("request", AUDITORS, OFFICERS, first(Erasure, stage="waiting"), {"action": "keep"}),
    Route("request-extend", OFFICERS, OFFICERS, first(Erasure, stage="received")),
    Route("request-confirm", OFFICERS, OFFICERS, first(Erasure, stage="received")),
    Route("request-refuse", OFFICERS, OFFICERS, first(Erasure, stage="received")),
    Route("request-erase", OFFICERS, OFFICERS, first(Erasure, stage="received")),
    Route("erase", OFFICERS, OFFICERS),
    Route("external-id-allow", OFFICERS, OFFICERS),
    Route("receipt", AUDITORS, args=first(Erasure, outcome="erased")),
    Route("receipt-verify", AUDITORS, AUDITORS),
    Route("subjects", AUDITORS),
    Route("subject", AUDITORS, args=first(Subject, erased_at=None)),
    Route("subject-export", OFFICERS, args=first(Subject, erased_at=None)),
    Route("subject-review", OFFICERS, OFFICERS, first(Subject, erased_at=None)),
    Route("subject-aliases", OFFICERS, OFFICERS, first(Subject, erased_at=None)),
    Route("subject-profiling", OFFICERS, OFFICERS, first(Subject, erased_at=None)),
    Route("subject-restrict", OFFICERS, OFFICERS, first(Subject, erased_at=None)),
    Route("consent-new", OFFICERS, OFFICERS, first(Subject, erased_at=None)),
    Route("consents", AUDITORS, OFFICERS, data={"action": "revoke"}),
    Route("holds", AUDITORS, OFFICERS, data={"action": "release"}),
    Route("hold-new", OFFICERS, OFFICERS),
    Route("hold-export", OFFICERS, args=first(Hold, released_at=None)),
    Route("hold", AUDITORS, args=first(Hold)),
    Route("audit", AUDITORS),
    Route("audit-check", AUDITORS, AUDITORS),
    Route("audit-event", AUDITORS, args=lambda: [1]),
    Route("report", AUDITORS),
    Route("settings", ADMINS, ADMINS),
    Route("tenant-close", OWNERS, OWNERS),
    Route("tenant-export", OWNERS),
    Route("members", ADMINS),
    Route("member", ADMINS, ADMINS, a_reviewer),
    Route("member-remove", ADMINS, ADMINS, a_reviewer),
    Route("invite", ADMINS, ADMINS),
    Route("invitation-withdraw", post=ADMINS, args=first(Invitation)),
    # Without an invitation's token it is for nobody.
    Route("join"),
    Route("keys", ADMINS, ADMINS, data={"action": "revoke"}),
    Route("key-new", ADMINS, ADMINS),
    Route("agents", ADMINS),
    Route("agent", ADMINS, ADMINS, first(Agent), {"action": "revoke"}),
    Route("webhooks", ADMINS),
    Route("webhook-new", ADMINS, ADMINS),
    Route("webhook", ADMINS, ADMINS, first(Endpoint), {"action": "again"}),
    Route("webhook-edit", ADMINS, ADMINS, first(Endpoint)),
    Route("webhook-test", post=ADMINS, args=first(Endpoint)),
    Route("webhook-rotate", post=ADMINS, args=first(Endpoint)),
    Route("webhook-delete", post=ADMINS, args=first(Endpoint)),
    Route("operator-tenants", OPERATORS),
    Route("operator-tenant-new", OPERATORS, OPERATORS),
    Route("operator-tenant", OPERATORS, OPERATORS, first(Tenant)),
    Route("operator-invite", OPERATORS, OPERATORS, first(Tenant)),
    Route("operator-suspend", post=OPERATORS, args=first(Tenant)),
    Route("operator-resume", post=OPERATORS, args=first(Tenant)),
    Route("operator-close", OPERATORS, OPERATORS, lambda: [current_tenant().pk]),
    Route("operator-plans", OPERATORS, OPERATORS, data={"action": "delete"}),
    Route("operator-plan-new", OPERATORS, OPERATORS),
    Route("operator-plan", OPERATORS, OPERATORS, first(Plan)),
    Route("operator-health", OPERATORS, OPERATORS),
    Route("operator-jobs", OPERATORS),
]
