"""Pages that list and export memories, with their bulk actions."""

from collections.abc import Collection
from functools import partial
from typing import Any
from uuid import UUID

import django_tables2 as tables
from django.db.models import QuerySet
from django.http import HttpRequest, StreamingHttpResponse
from django.utils import timezone
from django.utils.html import format_html, format_html_join
from django.utils.http import content_disposition_header
from django.utils.translation import gettext_lazy as _

from memgov.compliance.export import MEDIA_TYPE, export_memories
from memgov.console.frame import components
from memgov.console.frame.components import (
    MemoryColumn,
    NumberColumn,
    SubjectColumn,
    Table,
    TimeColumn,
    ValueColumn,
)
from memgov.console.frame.forms import LabelledFilterSet, WordsFilter
from memgov.console.frame.lists import (
    Action,
    EmptyState,
    ListPage,
    NoteForm,
    each_possible,
    report_left,
)
from memgov.console.frame.views import TenantPage
from memgov.ingest.edit import edit_memories
from memgov.ingest.repair.displaced import displaced, reinstate_memories
from memgov.insights.trends.value_order import by_value
from memgov.knowledge.conflicts import disputed_among
from memgov.knowledge.filters import DisputeAwareFilter
from memgov.memories.models import Memory, Reason, State
from memgov.memories.policy.models import current_policy
from memgov.memories.transitions import confirm_memory, quarantine_memories
from memgov.memories.value import scores
from memgov.memories.visibility import accessible_to, uncertain, visible_to
from memgov.retention.disposal import archive_memories, discard_memories
from memgov.retention.restore import keep_memories, restore_memories
from tenants.actors import Actor
from tenants.roles import Permission

# The actions on memories, shared by the list and the detail page.
_EDIT = Permission.EDIT_MEMORIES
CONFIRM = Action("confirm", _("Still true"), icon="check", permission=_EDIT)
PROTECT = Action("protect", _("Protect"), icon="shield-check", permission=_EDIT)
UNPROTECT = Action("unprotect", _("Unprotect"), icon="shield-off", permission=_EDIT)
ARCHIVE = Action("archive", _("Archive"), icon="archive", permission=_EDIT)
QUARANTINE = Action("quarantine", _("Quarantine"), icon="eye-off", permission=_EDIT)
RESTORE = Action("restore", _("Restore"), icon="restore", permission=_EDIT)
DELETE = Action(
    "delete",
    _("Delete"),
    icon="trash",
    permission=_EDIT,
    confirm=_("Delete? It can be restored from the backups until it is purged or too old."),
    destructive=True,
    asks_reason=True,
)
KEEP = Action("keep", _("Keep"), icon="heart", permission=_EDIT)
REINSTATE = Action("reinstate", _("Bring back"), icon="restore", permission=_EDIT)

_SERVICES = {
    "archive": archive_memories,
    "quarantine": quarantine_memories,
    "restore": restore_memories,
    "delete": discard_memories,
    "keep": keep_memories,
    "reinstate": reinstate_memories,
}
_DONE = {
    "keep": _("Kept: %(count)s."),
    "reinstate": _("Memories brought back: %(count)s."),
    "confirm": _("Memories confirmed: %(count)s."),
    "protect": _("Memories protected: %(count)s."),
    "unprotect": _("Memories no longer protected: %(count)s."),
    "archive": _("Memories archived: %(count)s."),
    "quarantine": _("Memories quarantined: %(count)s."),
    "restore": _("Memories restored: %(count)s."),
    "delete": _("Memories deleted: %(count)s. They can be restored from the backups."),
}


NAMES = frozenset(_DONE)
_FOR_BACKUPS = (RESTORE.name, KEEP.name, REINSTATE.name)


def memory_link(page: TenantPage, memory_id: UUID) -> str:
    """Link to a memory by its short id. Messages are stored, so they must not quote it."""
    return format_html('<a href="{}">{}</a>', page.url("memory", memory_id), memory_id.hex[-8:])


def offer_displaced(page: TenantPage, ids: Collection[UUID]) -> None:
    """Offer to bring back what these quarantined or deleted memories had superseded."""
    if count := displaced(page.actor, ids).count():
        text = _("Memories that these had superseded, and that stay hidden: %(count)s.")
        link = (page.url("displaced"), _("Bring them back"))
        page.warn(format_html('{} <a href="{}">{}</a>', text % {"count": count}, *link))


def _is_done(action: str, memory: Memory) -> bool:
    state = memory.effective_state(timezone.now())[0]
    return {
        "protect": memory.protected,
        "unprotect": not memory.protected,
        "archive": state == State.ARCHIVED,
        "quarantine": state == State.QUARANTINED,
        "restore": state == State.ACTIVE,
        "delete": state == State.DELETED,
        "reinstate": memory.reason != Reason.SUPERSEDED,
    }.get(action, False)


def _act(actor: Actor, action: str, ids: list[UUID], note: str) -> None:
    if action in _SERVICES:
        _SERVICES[action](actor=actor, ids=ids, note=note)
    elif action == CONFIRM.name:
        for memory_id in ids:
            confirm_memory(actor=actor, memory_id=memory_id, note=note)
    else:
        edit_memories(actor=actor, ids=ids, changes={"protected": action == PROTECT.name})


def apply_action(
    page: TenantPage, action: str, ids: list[UUID], note: str = "", *, offer: bool = True
) -> None:
    """Apply an action to each memory that allows it, and name the others."""
    found = accessible_to(page.actor).select_related("task").defer("content").in_bulk(ids)
    left: dict[UUID, Any] = {}
    for pk in ids:
        if pk not in found:
            left[pk] = _("It no longer exists")
        elif _is_done(action, found[pk]):
            left[pk] = _("It was already so")
        elif found[pk].state == State.DELETED and action not in _FOR_BACKUPS:
            left[pk] = _("It is deleted: keep or restore it first")
    wanted = [pk for pk in ids if pk not in left]
    errors = each_possible(wanted, lambda some: _act(page.actor, action, some, note))
    left |= {pk: error.detail.replace(str(pk), "…") for pk, error in errors.items()}
    if done := [pk for pk in wanted if pk not in errors]:
        page.success(_DONE[action] % {"count": len(done)})
    report_left(page, left, partial(memory_link, page))
    if offer and action in (QUARANTINE.name, DELETE.name):
        offer_displaced(page, done)


def state_badges(memory: Memory, *, disputed: bool) -> str:
    now = timezone.now()
    state = State(memory.effective_state(now)[0])
    badges = [components.badge(state.label, state)]
    if memory.protected:
        badges.append(components.badge(_("Protected"), "blue"))
    if memory.frozen:
        restricted = memory.is_restricted
        badges.append(components.badge(_("Restricted") if restricted else _("On hold"), "purple"))
    if disputed:
        badges.append(components.badge(_("Disputed"), "yellow"))
    elif memory.is_uncertain(current_policy(), now):
        badges.append(components.badge(_("Uncertain")))
    return format_html_join(" ", "{}", zip(badges))


class Filters(LabelledFilterSet, DisputeAwareFilter):
    q = WordsFilter("pk")
    labels = {
        "q": _("Search"),
        "subject": _("Subject"),
        "state": _("State"),
        "ttl_class": _("Class"),
        "agent": _("Agent"),
        "tag": _("Tag"),
        "reason": _("Reason"),
        "protected": _("Protected"),
        "uncertain": _("Uncertain"),
        "conversation": _("Conversation"),
        "task": _("Task"),
        "event": _("Event"),
        "external_id": _("External id"),
        "created_after": _("Stated from"),
        "created_before": _("Stated before"),
    }


class MemoryTable(Table):
    id = tables.Column(_("Id"), visible=False, orderable=False)
    memory = MemoryColumn()
    subject = SubjectColumn()
    agent = tables.Column(_("Agent"), accessor="agent__name", visible=False, orderable=False)
    state = tables.Column(_("State"))
    ttl_class = tables.Column(_("Class"))
    importance = NumberColumn(_("Importance"), visible=False)
    value = ValueColumn(_("Value"))
    created_at = TimeColumn(_("Stated"))

    def render_state(self, record: Memory) -> str:
        return state_badges(record, disputed=record.pk in self.view.disputed)

    def value_state(self, record: Memory) -> str:
        return record.effective_state(timezone.now())[0]

    def order_value(self, memories: QuerySet[Memory], is_descending: bool) -> tuple[Any, bool]:
        return by_value(memories, descending=is_descending), True


class Memories(ListPage):
    template_name = "console/memories/list.html"
    title = _("Memories")
    subtitle = _("All that agents remember. Looking here does not count as use.")
    table_class: type[Table] = MemoryTable
    filterset_class = Filters
    content_filters = ("q", "subject", "tag", "conversation", "task", "event", "external_id")
    ordering = "-created_at"
    sorts_keys_only = True
    actions = (
        PROTECT,
        UNPROTECT,
        ARCHIVE,
        QUARANTINE,
        RESTORE,
        DELETE,
    )
    action_form_class = NoteForm
    empty = EmptyState(
        _("No memories yet"),
        _("Add one, import a file, or let an agent write one."),
        icon="stack-2",
    )

    def rows(self) -> QuerySet[Memory]:
        return visible_to(self.actor).prefetch_related("subject", "agent", "task")

    def decorate(self, rows: list[Any]) -> None:
        ids = [memory.pk for memory in rows]
        scored = scores(ids, current_policy(), timezone.now())
        self.disputed = disputed_among(self.actor, ids)
        for memory in rows:
            memory.value = scored[memory.pk].value if memory.pk in scored else None

    def act(self, action: str, ids: list[Any], fields: dict[str, Any]) -> None:
        apply_action(self, action, ids, fields["note"])


class ExportMemories(Memories):
    """Exports the memories that match the list's filters, as JSON Lines that can be imported."""

    http_method_names = ["get"]
    permission = Permission.MANAGE_COMPLIANCE

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        self.require(Permission.VIEW_CONTENT)
        lines = export_memories(actor=self.actor, memories=self.filtered()[0])
        name = f"{self.tenant.slug}-memories-{timezone.localdate()}.jsonl"
        headers = {"Content-Disposition": str(content_disposition_header(True, name))}
        return StreamingHttpResponse(lines, content_type=MEDIA_TYPE, headers=headers)


class UncertainFilters(Filters):
    labels = {name: Filters.labels[name] for name in ("q", "subject", "ttl_class")}


class UncertainTable(Table):
    id = tables.Column(_("Id"), visible=False, orderable=False)
    memory = MemoryColumn()
    subject = SubjectColumn()
    doubt = tables.Column(_("Why"), empty_values=(), orderable=False)
    confidence = ValueColumn(_("Confidence"))
    confirmed_at = TimeColumn(_("Last confirmed"))

    def render_doubt(self, record: Memory) -> str:
        if record.confidence >= current_policy().verify_below:
            return str(_("Not confirmed in time"))
        return str(_("Called wrong") if record.errors else _("Written with low confidence"))


class Verification(ListPage):
    title = _("Verification")
    subtitle = _("Agents are told that these are uncertain. Confirm, correct or delete them.")
    table_class = UncertainTable
    filterset_class = UncertainFilters
    content_filters = ("q", "subject")
    ordering = "confidence"
    actions = (CONFIRM, QUARANTINE, DELETE)
    action_form_class = NoteForm
    empty = EmptyState(
        _("Nothing is in doubt"),
        _("Memories show here when agents call them wrong, or an environment fact goes stale."),
        icon="circle-check",
    )

    def rows(self) -> QuerySet[Memory]:
        doubtful = visible_to(self.actor).filter(uncertain(current_policy(), timezone.now()))
        return doubtful.prefetch_related("subject")

    def act(self, action: str, ids: list[Any], fields: dict[str, Any]) -> None:
        apply_action(self, action, ids, fields["note"])
