from typing import Any

import django_tables2 as tables
from django import forms
from django.contrib.postgres.forms import SimpleArrayField
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext_lazy as _

from memgov.console.frame.components import (
    ActorColumn,
    MemoryColumn,
    SubjectColumn,
    Table,
    TimeColumn,
    ValueColumn,
)
from memgov.console.frame.lists import Action, Empty, ListPage
from memgov.console.frame.views import TenantPage
from memgov.console.pages.review import report
from memgov.retention.models import QueueItem
from memgov.retention.undoing import MAX_UNDONE, decided_items, undo_decisions
from tenants.roles import Permission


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
    empty = Empty(_("No decisions yet"), _("What reviewers decide shows here."), icon="checklist")

    def rows(self) -> QuerySet[QueueItem]:
        return decided_items().prefetch_related("memory__subject")

    def act(self, action: str, ids: list[Any], fields: dict[str, Any]) -> None:
        report(self, action, undo_decisions(actor=self.actor, item_ids=ids))


class UndoForm(forms.Form):
    items = SimpleArrayField(forms.UUIDField(), max_length=MAX_UNDONE)


class Undo(TenantPage):
    """The button that the queue offers after each decision."""

    http_method_names = ["post"]
    permission = Permission.REVIEW

    def post(self, request: HttpRequest) -> HttpResponse:
        form = UndoForm(request.POST)
        if form.is_valid():
            outcome = undo_decisions(actor=self.actor, item_ids=form.cleaned_data["items"])
            report(self, "undo", outcome)
        return self.back()
