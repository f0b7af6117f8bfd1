"""The inboxes of conflicts, proposed knowledge and repair flags."""

from collections.abc import Sequence
from datetime import timedelta
from functools import partial
from typing import Any
from uuid import UUID

import django_tables2 as tables
from django import forms
from django.db.models import QuerySet
from django.http import HttpResponseBase
from django.utils import timezone
from django.utils.html import format_html
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from django_filters import FilterSet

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
from memgov.console.frame.forms import FormPage, LabelledFilterSet
from memgov.console.frame.lists import (
    Action,
    EmptyState,
    ListPage,
    NoteForm,
    each_possible,
    report_left,
)
from memgov.console.pages.memories import REINSTATE, apply_action, memory_link, offer_displaced
from memgov.ingest.repair.displaced import displaced
from memgov.ingest.repair.flags import decide_flags, open_flags
from memgov.ingest.repair.undo import UndoTarget, plan_undo, undo_writes
from memgov.knowledge.conflicts import conflicts_of, open_conflicts, resolve_conflict, with_memories
from memgov.knowledge.filters import ConflictFilter
from memgov.knowledge.models import Conflict
from memgov.knowledge.promotion import decide_proposals, knowledge, proposals
from memgov.knowledge.repair.models import Flag
from memgov.memories.filters import SubjectFilter
from memgov.memories.models import Agent, Memory
from memgov.memories.visibility import accessible_to
from tenants.roles import Permission

STATEMENT_LENGTH = 400
MAX_MEMORIES_SHOWN = 20
EDITORS = Permission.EDIT_MEMORIES


class Inbox(ListPage):
    """A list of items that await a decision, which can have a note."""

    action_form_class = NoteForm

    def decide(self, action: str, ids: list[Any], note: str) -> int:
        """Apply the decision, and return how many items were still undecided."""
        raise NotImplementedError

    def act(self, action: str, ids: list[Any], fields: dict[str, Any]) -> None:
        counts: list[int] = []
        errors = each_possible(
            ids, lambda some: counts.append(self.decide(action, some, fields["note"]))
        )
        if count := sum(counts):
            self.success(gettext("Decisions made: %(count)s.") % {"count": count})
        report_left(
            self, {pk: error.detail for pk, error in errors.items()}, lambda pk: pk.hex[-8:]
        )
        if stale := len(ids) - count - len(errors):
            self.warn(gettext("No longer awaiting a decision: %(count)s.") % {"count": stale})


class StatementColumn(tables.Column):
    def __init__(self, verbose_name: Any) -> None:
        super().__init__(verbose_name, orderable=False, attrs={"td": {"class": "excerpt side"}})

    def render(self, value: Memory, table: Table) -> str:
        return format_html(
            '<a href="{}">{}</a><div class="text-secondary small">{} {}</div>',
            table.view.url("memory", value.pk),
            table.view.disclosure.content(value, STATEMENT_LENGTH),
            components.moment(value.stated_at),
            components.badge(_("Protected"), "blue") if value.protected else "",
        )

    def value(self, value: Memory, table: Table) -> str:
        return str(table.view.disclosure.content(value))


class ConflictTable(Table):
    id = tables.Column(_("Id"), visible=False, orderable=False)
    older = StatementColumn(_("Earlier statement"))
    newer = StatementColumn(_("Later statement"))
    subject = SubjectColumn(accessor="newer__subject")
    cause = tables.Column(_("Why it waits"))
    created_at = TimeColumn(_("Found"))


class ConflictFilters(LabelledFilterSet, ConflictFilter):
    labels = {"subject": _("Subject"), "cause": _("Why it waits"), "memory": _("Memory's id")}


class Conflicts(Inbox):
    title = _("Conflicts")
    subtitle = _("Statements that may not both hold. The one that you do not keep is superseded.")
    table_class = ConflictTable
    filterset_class = ConflictFilters
    ordering = "-created_at"
    actions = (
        Action("older", _("Keep the earlier"), icon="arrow-left", permission=Permission.REVIEW),
        Action("newer", _("Keep the later"), icon="arrow-right", permission=Permission.REVIEW),
        Action("both", _("Keep both"), icon="checks", permission=Permission.REVIEW),
    )
    empty = EmptyState(
        _("No conflict is waiting"),
        _("Statements that contradict each other show here, unless the policy settles them."),
        icon="circle-check",
    )

    def rows(self) -> QuerySet[Conflict]:
        return with_memories(open_conflicts(self.actor))

    def decide(self, action: str, ids: list[Any], note: str) -> int:
        decided = 0
        for conflict in conflicts_of(self.actor).filter(pk__in=ids).order_by("id"):
            sides = {"older": conflict.older_id, "newer": conflict.newer_id}
            keep = [side for name, side in sides.items() if action in (name, "both")]
            # One decision can close another conflict, by superseding a side of it.
            if open_conflicts(self.actor).filter(pk=conflict.pk).exists():
                resolve_conflict(actor=self.actor, conflict_id=conflict.pk, keep=keep, note=note)
                decided += 1
        return decided


class ProposalTable(Table):
    id = tables.Column(_("Id"), visible=False, orderable=False)
    memory = MemoryColumn()
    subject = SubjectColumn()
    confidence = ValueColumn(_("Confidence"))
    reference_count = NumberColumn(_("References"))


class KnowledgeTable(ProposalTable):
    decided_by = ActorColumn(_("Approved by"), accessor="promotion__decided_by")
    decided_at = TimeColumn(_("Approved"), accessor="promotion__decided_at")


class ProposalFilters(FilterSet):
    subject = SubjectFilter(label=_("Subject"), strip=False)


class Proposals(Inbox):
    template_name = "console/knowledge/proposals.html"
    title = _("Knowledge")
    subtitle = _(
        "Facts that proved themselves. Once approved, one is in every context of its subject."
    )
    table_class: type[Table] = ProposalTable
    filterset_class = ProposalFilters
    ordering = "-reference_count"
    actions: Sequence[Action] = (
        Action("approve", _("Approve"), icon="check", permission=Permission.REVIEW),
        Action(
            "reject",
            _("Reject"),
            icon="x",
            permission=Permission.REVIEW,
            confirm=_("Reject? A memory is not proposed again unless its text changes."),
        ),
    )
    empty = EmptyState(
        _("Nothing is proposed"),
        _("A memory is proposed when its confidence and references meet the policy."),
        icon="bulb",
    )

    def rows(self) -> QuerySet[Memory]:
        return proposals(self.actor).select_related("subject")

    def decide(self, action: str, ids: list[Any], note: str) -> int:
        return decide_proposals(actor=self.actor, ids=ids, approve=action == "approve", note=note)


class Approved(Proposals):
    nav = "proposals"
    title = _("Approved knowledge")
    subtitle = _("Protected, and in every context of its subject. An edit needs another approval.")
    table_class = KnowledgeTable
    actions = (
        Action(
            "reject",
            _("Withdraw"),
            icon="x",
            permission=Permission.REVIEW,
            confirm=_("Withdraw? It is not proposed again unless its text changes."),
        ),
    )
    empty = EmptyState(_("Nothing is approved yet"), icon="bulb")

    def rows(self) -> QuerySet[Memory]:
        return knowledge(self.actor).select_related("subject", "promotion")


class FlagTable(Table):
    memory = MemoryColumn("memory")
    subject = SubjectColumn(accessor="memory__subject")
    sign = tables.Column(_("Why"), attrs={"td": {"class": "name"}})
    count = NumberColumn(_("Count"))
    writer = ActorColumn(_("Written by"), accessor="memory__source")
    raised_at = TimeColumn(_("Found"))


class Flags(Inbox):
    template_name = "console/knowledge/flags.html"
    title = _("Repair")
    subtitle = _("Memories that may be planted, wrong or unwanted. A flag changes nothing.")
    table_class = FlagTable
    ordering = "-raised_at"
    actions = (
        Action("quarantine", _("Quarantine"), icon="biohazard", permission=EDITORS),
        Action("dismiss", _("Dismiss"), icon="x", permission=EDITORS),
    )
    empty = EmptyState(
        _("Nothing is flagged"),
        _("A spike in use, several complaints or an unclear request to forget raises a flag."),
        icon="circle-check",
    )

    def rows(self) -> QuerySet[Flag]:
        return open_flags(self.actor).select_related("memory__subject")

    def decide(self, action: str, ids: list[Any], note: str) -> int:
        return decide_flags(actor=self.actor, ids=ids, quarantine=action == "quarantine", note=note)

    def act(self, action: str, ids: list[Any], fields: dict[str, Any]) -> None:
        super().act(action, ids, fields)
        offer_displaced(
            self, list(Flag.objects.filter(pk__in=ids).values_list("memory", flat=True))
        )


class DisplacedTable(Table):
    id = tables.Column(_("Id"), visible=False, orderable=False)
    memory = MemoryColumn()
    subject = SubjectColumn()
    state = tables.Column(_("State"))
    state_changed_at = TimeColumn(_("Since"))


class Displaced(ListPage):
    title = _("Displaced memories")
    subtitle = _("Each was superseded by a memory that has since been quarantined or deleted.")
    nav = "repair"
    table_class = DisplacedTable
    ordering = "-state_changed_at"
    actions = (REINSTATE,)
    action_form_class = NoteForm
    empty = EmptyState(_("Nothing is displaced"), icon="circle-check")

    def rows(self) -> QuerySet[Memory]:
        return displaced(self.actor).select_related("subject")

    def act(self, action: str, ids: list[Any], fields: dict[str, Any]) -> None:
        apply_action(self, action, ids, fields["note"])


def _datetime_field(label: Any) -> forms.DateTimeField:
    widget = forms.DateTimeInput({"type": "datetime-local"}, format="%Y-%m-%dT%H:%M")
    return forms.DateTimeField(label=label, widget=widget)


class UndoForm(forms.Form):
    writer = forms.ChoiceField(label=_("Key or agent"))
    since = _datetime_field(_("From"))
    until = _datetime_field(_("Until"))
    note = forms.CharField(label=_("Note"), required=False, max_length=2000)

    def __init__(self, *args: Any, writers: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.fields["writer"].choices = writers  # type: ignore[attr-defined]

    def target(self) -> UndoTarget:
        given = self.cleaned_data
        kind, _colon, name = given["writer"].partition(":")
        key, agent = (UUID(name), None) if kind == "key" else (None, name)
        return UndoTarget(key=key, agent=agent, since=given["since"], until=given["until"])


class Undo(FormPage):
    template_name = "console/knowledge/undo.html"
    title = _("Undo a writer's work")
    subtitle = _("Takes back what one key or agent wrote in a period. Nothing is deleted.")
    permission = EDITORS
    nav = "repair"
    form_class = UndoForm

    def form_options(self) -> dict[str, Any]:
        keys = self.tenant.api_keys.order_by("name").values_list("pk", "name")
        agents = Agent.objects.order_by("name").values_list("name", flat=True)
        writers = [
            (_("API keys"), [(f"key:{pk}", name) for pk, name in keys]),
            (_("Agents"), [(f"agent:{name}", name) for name in agents]),
        ]
        soon = timezone.localtime() + timedelta(minutes=1)
        return {"writers": writers, "initial": {"since": soon - timedelta(days=1), "until": soon}}

    def save(self, form: UndoForm) -> HttpResponseBase:
        if previewed := self.request.POST.get("preview"):
            note = form.cleaned_data["note"]
            done = undo_writes(
                actor=self.actor, target=form.target(), previewed=previewed, note=note
            )
            message = _(
                "Quarantined: %(quarantine)s. Rolled back: %(roll_back)s."
                " Reinstated: %(reinstate)s. Restored: %(restore)s."
            )
            self.success(message % done.counts)
            causes = {pk: cause.label for pk, cause in done.skipped.items()}
            report_left(self, causes, partial(memory_link, self))
            return self.redirect("repair")
        plan = plan_undo(actor=self.actor, target=form.target())
        parts: dict[Any, list[UUID]] = {
            _("Written then, to be quarantined"): list(plan.quarantine),
            _("Edited then, to be rolled back"): list(plan.roll_back),
            _("Superseded by it, to be reinstated"): plan.reinstate,
            _("Removed by it, to be restored"): plan.restore,
            _("Protection to be put back as it was"): list(plan.protection),
        }
        parts = {label: ids for label, ids in parts.items() if ids}
        for pk, cause in plan.skipped.items():
            label = _("Left as it is: %(cause)s") % {"cause": cause.label}
            parts.setdefault(label, []).append(pk)
        memories = accessible_to(self.actor)
        preview = [
            (label, len(ids), memories.filter(pk__in=ids[:MAX_MEMORIES_SHOWN]).order_by("id"))
            for label, ids in parts.items()
        ]
        return self.render_form(form, plan=plan, preview=preview)
