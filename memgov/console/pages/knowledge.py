from datetime import timedelta
from typing import Any
from uuid import UUID

import django_tables2 as tables
from django import forms
from django.db.models import QuerySet
from django.http import HttpResponseBase
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from memgov.console.frame.components import (
    ActorColumn,
    MemoryColumn,
    NumberColumn,
    SubjectColumn,
    Table,
    TimeColumn,
)
from memgov.console.frame.forms import FormPage
from memgov.console.frame.lists import Action, Empty
from memgov.console.pages.deciding import Inbox
from memgov.ingest.repair.flags import decide_flags, open_flags
from memgov.ingest.repair.models import Flag
from memgov.ingest.repair.undo import Suspect, plan_undo, undo_writes
from memgov.memories.models import Agent
from memgov.memories.visibility import visible_to
from tenants.roles import Permission

SHOWN = 20
EDITORS = Permission.EDIT_MEMORIES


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
    subtitle = _("Memories that may have been planted, or have gone bad. A flag changes nothing.")
    table_class = FlagTable
    ordering = "-raised_at"
    actions = (
        Action("quarantine", _("Quarantine"), icon="biohazard", permission=EDITORS),
        Action("dismiss", _("Dismiss"), icon="x", permission=EDITORS),
    )
    empty = Empty(
        _("Nothing looks polluted"),
        _("A sudden spike in use, or a cluster of complaints, raises a flag here."),
        icon="circle-check",
    )

    def rows(self) -> QuerySet[Flag]:
        return open_flags(self.actor).select_related("memory__subject")

    def decide(self, action: str, ids: list[Any], note: str) -> int:
        return decide_flags(actor=self.actor, ids=ids, quarantine=action == "quarantine", note=note)


def _moment(label: Any) -> forms.DateTimeField:
    widget = forms.DateTimeInput({"type": "datetime-local"}, format="%Y-%m-%dT%H:%M")
    return forms.DateTimeField(label=label, widget=widget)


class UndoForm(forms.Form):
    writer = forms.ChoiceField(label=_("Key or agent"))
    since = _moment(_("From"))
    until = _moment(_("Until"))
    note = forms.CharField(label=_("Note"), required=False, max_length=2000)

    def __init__(self, *args: Any, writers: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.fields["writer"].choices = writers  # type: ignore[attr-defined]

    def suspect(self) -> Suspect:
        given = self.cleaned_data
        kind, _colon, name = given["writer"].partition(":")
        key, agent = (UUID(name), None) if kind == "key" else (None, name)
        return Suspect(key=key, agent=agent, since=given["since"], until=given["until"])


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
                actor=self.actor, suspect=form.suspect(), previewed=previewed, note=note
            )
            said = _(
                "Quarantined: %(quarantine)s. Rolled back: %(roll_back)s."
                " Reinstated: %(reinstate)s."
            )
            self.success(said % done.counts)
            return self.redirect("repair")
        plan = plan_undo(actor=self.actor, suspect=form.suspect())
        parts = {
            _("Written then, to be quarantined"): list(plan.quarantine),
            _("Edited then, to be rolled back"): list(plan.roll_back),
            _("Superseded by those, to be reinstated"): list(plan.reinstate),
            _("Archived or edited since, to be left as they are"): list(plan.skipped),
        }
        memories = visible_to(self.actor)
        preview = [
            (label, len(ids), memories.filter(pk__in=ids[:SHOWN]).order_by("id"))
            for label, ids in parts.items()
        ]
        return self.show(form, plan=plan, preview=preview)
