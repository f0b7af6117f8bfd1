"""The review queue, and the decisions that can be undone."""

from datetime import timedelta
from typing import Any
from uuid import UUID

import django_tables2 as tables
from django import forms
from django.contrib.postgres.forms import SimpleArrayField
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _
from django_filters import ChoiceFilter
from guardian.shortcuts import get_users_with_perms

from memgov.console.frame import components
from memgov.console.frame.components import (
    ActorColumn,
    MemoryColumn,
    NumberColumn,
    SubjectColumn,
    Table,
    TimeColumn,
    ValueColumn,
)
from memgov.console.frame.forms import LabelledFilterSet, WordsFilter
from memgov.console.frame.lists import Action, EmptyState, ListPage, NoteForm, report_left
from memgov.console.frame.views import TenantPage
from memgov.console.pages.memories import memory_link
from memgov.core.personal_data import among
from memgov.memories.guards import Guard
from memgov.memories.models import TtlClass
from memgov.memories.policy.models import current_policy
from memgov.retention.filters import QueueFilter
from memgov.retention.models import Decision, QueueItem
from memgov.retention.review import (
    MAX_ITEMS,
    MAX_UNDONE,
    Obstacle,
    Outcome,
    assign,
    decide,
    decided_items,
    open_items,
    undo_decisions,
)
from tenants.roles import Permission

# The session key for the items of the user's last decisions, which the undo button takes back.
DECISIONS = "decisions:{}"
MAX_DECISIONS = 20
UNDO_OFFERED = timedelta(hours=12)

_CAUSES = dict([*Guard.choices, *Obstacle.choices])
_DONE = {
    "approve": _("Approved: %(count)s."),
    "keep": _("Kept: %(count)s."),
    "protect": _("Protected: %(count)s."),
    "archive": _("Archived: %(count)s."),
    "reclassify": _("Given another class: %(count)s."),
    "assign": _("Assigned: %(count)s."),
    "undo": _("Back in the queue: %(count)s."),
}


def report(page: TenantPage, action: str, outcome: Outcome) -> None:
    """Show a decision's outcome as messages."""
    if outcome.applied:
        page.success(_DONE[action] % {"count": len(outcome.applied)})
    if waiting := len(outcome.awaiting_second):
        page.success(_("Waiting for a second approver: %(count)s.") % {"count": waiting})
    items = QueueItem.objects.filter(pk__in=among(list(outcome.stale)), memory__concealment=None)
    memories = dict(items.values_list("pk", "memory"))
    causes = {item: _CAUSES[cause] for item, cause in outcome.stale.items()}
    report_left(page, causes, lambda i: memory_link(page, memories[i]) if i in memories else "—")


def _decisions(page: TenantPage) -> list[tuple[float, list[str]]]:
    """Return the time and the items of each decision that the user can still undo, oldest first."""
    since = (timezone.now() - UNDO_OFFERED).timestamp()
    stored = page.request.session.get(DECISIONS.format(page.tenant.pk), [])
    return [(at, items) for at, items in stored if at > since]


def _save_decisions(page: TenantPage, decisions: list[tuple[float, list[str]]]) -> None:
    page.request.session[DECISIONS.format(page.tenant.pk)] = decisions[-MAX_DECISIONS:]


class Filters(LabelledFilterSet, QueueFilter):
    q = WordsFilter("memory_id")
    assigned = ChoiceFilter(
        choices=[("me", _("Me")), ("nobody", _("Nobody"))], method="by_assignee"
    )
    labels = {
        "q": _("Search"),
        "subject": _("Subject"),
        "reason": _("Reason"),
        "assigned": _("Assigned to"),
        "ttl_class": _("Class"),
        "min_value": _("Value from"),
        "max_value": _("Value up to"),
        "queued_before": _("Queued before"),
    }

    def by_assignee(
        self, items: QuerySet[QueueItem], field: str, whose: str
    ) -> QuerySet[QueueItem]:
        return items.filter(
            assignee=self.request.user.pk if self.request and whose == "me" else None
        )


class QueueTable(Table):
    id = tables.Column(_("Id"), accessor="memory_id", visible=False, orderable=False)
    memory = MemoryColumn("memory")
    subject = SubjectColumn(accessor="memory__subject")
    reason = tables.Column(_("Reason"), attrs={"td": {"class": "name"}})
    value = ValueColumn(_("Value"))
    importance = NumberColumn(_("Importance"), visible=False)
    dynamic = NumberColumn(_("Use"), visible=False)
    frequency = NumberColumn(_("Frequency"), visible=False)
    queued_at = TimeColumn(_("Queued"))
    assignee = tables.Column(
        _("Reviewer"),
        accessor="assignee_id",
        empty_values=(),
        orderable=False,
        attrs={"td": {"class": "name"}},
    )

    def render_value(self, record: QueueItem) -> str:
        parts = _("importance %(importance).2f, use %(dynamic).2f, frequency %(frequency).2f")
        tooltip = parts % record.score._asdict()
        return format_html('<span title="{}">{}</span>', tooltip, components.meter(record.value))

    def value_value(self, record: QueueItem) -> float:
        return round(record.value, 4)

    def render_assignee(self, record: QueueItem) -> str:
        if not record.first_approver:
            return self.value_assignee(record) or "—"
        first = _("Approved by %(name)s") % {"name": self.view.people.name(record.first_approver)}
        badge = components.badge(_("1 of 2 approvals"), "blue")
        return format_html('{}<div title="{}">{}</div>', self.value_assignee(record), first, badge)

    def value_assignee(self, record: QueueItem) -> str:
        return (
            str(self.view.people.name(f"user:{record.assignee_id}")) if record.assignee_id else ""
        )


class DecisionForm(NoteForm):
    ttl_class = forms.ChoiceField(
        label=_("Class"),
        choices=[choice for choice in TtlClass.choices if choice[0] != TtlClass.EPHEMERAL],
        required=False,
    )
    reviewer = forms.ChoiceField(label=_("Reviewer"), required=False)

    def __init__(self, *args: Any, reviewers: list[str], **options: Any) -> None:
        super().__init__(*args, **options)
        choices = [*zip(reviewers, reviewers, strict=True), ("", _("Nobody"))]
        self.fields["reviewer"].choices = choices  # type: ignore[attr-defined]


def _action(name: str, label: Any, *, icon: str, key: str = "") -> Action:
    return Action(name, label, icon, Permission.REVIEW, key=key)


class Review(ListPage):
    template_name = "console/retention/review.html"
    title = _("Review")
    change_permission = Permission.REVIEW
    table_class = QueueTable
    filterset_class = Filters
    content_filters = ("q", "subject")
    ordering = "value"
    arrival_field = "queued_at"
    max_selection = MAX_ITEMS
    actions = (
        _action(Decision.APPROVE, Decision.APPROVE.label, icon="check", key="a"),
        _action(Decision.KEEP, Decision.KEEP.label, icon="heart", key="s"),
        _action(Decision.PROTECT, Decision.PROTECT.label, icon="shield-check", key="p"),
        _action(Decision.ARCHIVE, Decision.ARCHIVE.label, icon="archive", key="r"),
        _action(Decision.RECLASSIFY, Decision.RECLASSIFY.label, icon="category"),
        _action("assign", _("Assign"), icon="user-check"),
    )
    empty = EmptyState(
        _("The queue is clear"),
        _("A sweep puts memories here when they are due to go but too valuable to go unseen."),
        icon="circle-check",
    )

    def rows(self) -> QuerySet[QueueItem]:
        return open_items().prefetch_related("memory__subject")

    def action_form(self, data: Any = None) -> forms.Form:
        reviewers: Any = get_users_with_perms(
            self.tenant, only_with_perms_in=[Permission.REVIEW], with_group_users=False
        )
        return DecisionForm(
            data,
            auto_id="action_%s",
            initial={"reviewer": self.user.email, "ttl_class": TtlClass.GENERAL},
            reviewers=sorted(reviewer.email for reviewer in reviewers),
        )

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        decided = next((items for _at, items in reversed(_decisions(self))), [])
        return super().get_context_data(policy=current_policy(), just_decided=decided, **context)

    def act(self, action: str, ids: list[Any], fields: dict[str, Any]) -> None:
        if action == "assign":
            outcome = assign(actor=self.actor, item_ids=ids, email=fields["reviewer"])
        else:
            ttl_class = fields["ttl_class"] if action == Decision.RECLASSIFY else None
            outcome = decide(
                actor=self.actor,
                item_ids=ids,
                decision=action,
                note=fields["note"],
                ttl_class=ttl_class,
            )
        decided = [*outcome.applied, *outcome.awaiting_second]
        if action != "assign" and len(decided) > MAX_UNDONE:
            # The button must not take back an earlier decision in this one's place.
            _save_decisions(self, [])
        elif action != "assign" and decided:
            latest = (timezone.now().timestamp(), list(map(str, decided)))
            _save_decisions(self, [*_decisions(self), latest])
        report(self, action, outcome)


class DecisionTable(Table):
    id = tables.Column(_("Id"), accessor="memory_id", visible=False, orderable=False)
    memory = MemoryColumn("memory")
    subject = SubjectColumn(accessor="memory__subject")
    decision = tables.Column(_("Decision"))
    value = ValueColumn(_("Value"))
    decided_by = ActorColumn(_("By"), attrs={"td": {"class": "name"}})
    decided_at = TimeColumn(_("When"))


class Decided(ListPage):
    template_name = "console/retention/decided.html"
    title = _("Review")
    subtitle = _("A decision can be undone until its memory is used, changed or purged.")
    nav = "review"
    change_permission = Permission.REVIEW
    table_class = DecisionTable
    ordering = "-decided_at"
    actions = (Action("undo", _("Undo"), icon="arrow-back-up", permission=Permission.REVIEW),)
    empty = EmptyState(
        _("No decisions yet"), _("What reviewers decide shows here."), icon="checklist"
    )

    def rows(self) -> QuerySet[QueueItem]:
        return decided_items().prefetch_related("memory__subject")

    def act(self, action: str, ids: list[Any], fields: dict[str, Any]) -> None:
        report(self, action, undo_decisions(actor=self.actor, item_ids=ids))


class UndoForm(forms.Form):
    items = SimpleArrayField(forms.UUIDField(), max_length=MAX_UNDONE, required=False)


class Undo(TenantPage):
    """Undoes the last decision, from the button on the review queue."""

    http_method_names = ["post"]
    permission = Permission.REVIEW

    def post(self, request: HttpRequest) -> HttpResponse:
        form, decisions = UndoForm(request.POST), _decisions(self)
        items = form.cleaned_data["items"] if form.is_valid() else []
        items = items or next((list(map(UUID, last)) for _at, last in reversed(decisions)), [])
        if not items:
            self.warn(_("There is no decision to undo."))
            return self.back()
        report(self, "undo", undo_decisions(actor=self.actor, item_ids=items))
        undone = set(map(str, items))
        _save_decisions(self, [(at, ids) for at, ids in decisions if not undone >= set(ids)])
        return self.back()
