from typing import Any

import django_tables2 as tables
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.html import format_html
from django.utils.timesince import timeuntil
from django.utils.translation import gettext_lazy as _

from memgov.console.frame import markup
from memgov.console.frame.components import (
    ActorColumn,
    MemoryColumn,
    SubjectColumn,
    Table,
    TimeColumn,
    ValueColumn,
)
from memgov.console.frame.filters import Labelled, WordsFilter
from memgov.console.frame.lists import Empty, ListPage, NoteForm
from memgov.console.pages import actions as do
from memgov.memories.models import Reason
from memgov.memories.policy.current import current_policy
from memgov.retention.backups import purge_at
from memgov.retention.filters import BackupFilter
from memgov.retention.models import Backup


class BackupFilters(Labelled, BackupFilter):
    q = WordsFilter("memory_id")
    labels = {
        "q": _("Search"),
        "subject": _("Subject"),
        "reason": _("Reason"),
        "deleted_after": _("Deleted from"),
        "deleted_before": _("Deleted before"),
        "sweep": _("Sweep"),
    }


class BackupTable(Table):
    id = tables.Column(_("Id"), accessor="memory_id", visible=False, orderable=False)
    memory = MemoryColumn("memory")
    subject = SubjectColumn(accessor="memory__subject")
    reason = tables.Column(_("Reason"), accessor="memory__reason")
    value = ValueColumn(_("Value"))
    approved_by = ActorColumn(_("Approved by"), visible=False)
    deleted_at = TimeColumn(_("Deleted"))
    left = tables.Column(_("Time left"), empty_values=(), orderable=False)

    def render_left(self, record: Backup) -> str:
        if record.memory.frozen:
            return markup.badge(_("Kept while on hold"), "purple")
        if record.memory.reason == Reason.MAX_AGE:
            return markup.badge(_("Cannot be restored"), "red")
        until = purge_at(record, current_policy())
        if until <= timezone.now():
            return markup.badge(_("Until the next sweep"), "red")
        left = markup.badge(timeuntil(until, depth=1), "" if record.important else "yellow")
        return format_html('<span title="{}">{}</span>', self.value_left(record), left)

    def value_left(self, record: Backup) -> str:
        return timezone.localtime(purge_at(record, current_policy())).isoformat(timespec="seconds")


class Backups(ListPage):
    title = _("Backups")
    subtitle = _("Deleted memories. A restore brings one back whole, with its history and usage.")
    table_class = BackupTable
    filterset_class = BackupFilters
    main_filters = ("q", "subject", "reason")
    content_filters = ("q", "subject")
    ordering = "-deleted_at"
    arrival_field = "deleted_at"
    actions = (do.RESTORE,)
    action_form_class = NoteForm
    empty = Empty(
        _("Nothing is in backup"),
        _("What a sweep or a person deletes waits here before it is purged."),
        icon="restore",
    )

    def rows(self) -> QuerySet[Backup]:
        return Backup.objects.filter(memory__concealment=None).prefetch_related("memory__subject")

    def act(self, action: str, ids: list[Any], fields: dict[str, Any]) -> None:
        do.carry_out(self, action, ids, fields["note"])
