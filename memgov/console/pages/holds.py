"""Pages that list, place, release and export legal holds."""

from functools import cached_property
from typing import Any
from uuid import UUID

import django_tables2 as tables
from django import forms
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _
from django_filters import FilterSet, UUIDFilter
from django_stubs_ext import StrOrPromise

from memgov.compliance.export import export_hold
from memgov.compliance.holds import (
    get_hold,
    held_memories,
    hold_warnings,
    place_hold,
    release_hold,
    with_coverage,
)
from memgov.compliance.models import Hold
from memgov.console.frame.components import ActorColumn, StatusColumn, Table, TimeColumn, download
from memgov.console.frame.forms import FormMixin
from memgov.console.frame.lists import Action, EmptyState, ListPage, NoteForm
from memgov.console.pages.compliance_base import (
    CompliancePage,
    NamesField,
    NoteField,
    SubjectFilter,
    chosen_target,
)
from memgov.console.pages.subjects import HeldTable
from memgov.core.inputs import NAME_LENGTH, FlagFilter
from memgov.memories.models import Memory
from tenants.roles import Permission


def _status(hold: Any) -> tuple[StrOrPromise, str]:
    if hold.released_at:
        return _("Released"), ""
    return (
        (_("In force"), "purple") if hold.covers_memories else (_("Covers nothing yet"), "yellow")
    )


class HoldFilters(FilterSet):
    subject = SubjectFilter("subject__digest")
    memory = UUIDFilter("items__memory", label=_("Memory's id"))
    in_force = FlagFilter("released_at", "isnull", label=_("In force"))


class HoldTable(Table):
    covers = tables.Column(
        _("Covers"), empty_values=(), orderable=False, attrs={"td": {"class": "headline"}}
    )
    reason = tables.Column(_("Reason"), orderable=False, attrs={"td": {"class": "typed"}})
    status = StatusColumn(_("Status"), _status)
    placed_by = ActorColumn(_("Placed by"), orderable=False, attrs={"td": {"class": "name"}})
    placed_at = TimeColumn(_("Placed on"))
    released_at = TimeColumn(_("Released on"))

    def value_covers(self, record: Hold) -> str:
        if record.subject:
            return str(self.view.disclosure.subject(record.subject))
        if record.digests:
            return _("Subject %(id)s") % {"id": record.digests[0][:8]}
        return _("Memories: %(count)s") % {"count": record.memory_count}

    def render_covers(self, record: Hold) -> str:
        url = self.view.url("hold", record.pk)
        return format_html('<a href="{}">{}</a>', url, self.value_covers(record))

    def render_reason(self, value: str) -> str:
        return str(self.view.disclosure.text(value))


class Holds(CompliancePage, ListPage):
    template_name = "console/compliance/holds.html"
    title = _("Legal holds")
    subtitle = _("What a hold covers is not deleted, purged or erased until it is released.")
    table_class = HoldTable
    filterset_class = HoldFilters
    empty = EmptyState(_("No holds"), _("Place one when a dispute needs data kept."), icon="lock")
    action_form_class = NoteForm
    actions = (
        Action(
            "release",
            _("Release"),
            icon="lock-open",
            permission=Permission.MANAGE_COMPLIANCE,
            confirm=_("Erasures that wait for these holds will finish at once. Release them?"),
        ),
    )

    def rows(self) -> QuerySet[Hold]:
        holds = with_coverage(Hold.objects.select_related("subject"))
        return holds.order_by("-released_at", "-placed_at")

    def act(self, action: str, ids: list[Any], fields: dict[str, Any]) -> None:
        for hold_id in ids:
            release_hold(actor=self.actor, hold_id=hold_id, **fields)
        self.success(_("Holds released: %(count)s.") % {"count": len(ids)})


class HeldMemories(CompliancePage, ListPage):
    template_name = "console/compliance/hold.html"
    title = _("Memories under this hold")
    subtitle = _("Those that await erasure are not listed here, but they are in the evidence.")
    nav = "holds"
    table_class = HeldTable
    ordering = "-created_at"
    empty = EmptyState(_("No memories"), icon="stack-2")

    @cached_property
    def hold(self) -> Hold:
        return get_hold(self.kwargs["pk"])

    def rows(self) -> QuerySet[Memory]:
        return held_memories(self.hold).filter(concealment=None).select_related("subject", "agent")

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        hidden = held_memories(self.hold).filter(concealment__isnull=False).count()
        return super().get_context_data(hold=self.hold, awaiting_erasure=hidden, **context)


class HoldExport(CompliancePage):
    permission = Permission.MANAGE_COMPLIANCE

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        lines = export_hold(actor=self.actor, hold_id=self.kwargs["pk"])
        return download(f"hold-{self.kwargs['pk']}.jsonl", lines)


class HoldForm(forms.Form):
    subject = forms.CharField(
        label=_("Subject"),
        required=False,
        max_length=NAME_LENGTH,
        help_text=_("The hold covers their aliases too, and what is written later."),
    )
    memories = NamesField(
        max_lines=1000, label=_("Or memories"), help_text=_("One id on each line.")
    )
    reason = NoteField(label=_("Reason"), required=True)

    def clean_memories(self) -> list[UUID]:
        return [forms.UUIDField().clean(line) for line in self.cleaned_data["memories"]]

    def clean(self) -> None:
        if not self.errors and bool(self["subject"].data) == bool(self.cleaned_data["memories"]):
            raise forms.ValidationError(_("Give either a subject or a list of memories."))


class PlaceHold(FormMixin, CompliancePage):
    title = _("Place a hold")
    submit_label = _("Place the hold")
    permission = Permission.MANAGE_COMPLIANCE
    nav = "holds"
    form_class = HoldForm
    repeat_warning = _("You have already placed this hold.")

    def form_options(self) -> dict[str, Any]:
        subject, memories = chosen_target(self.request)
        name = self.disclosure.subject(subject) if subject else ""
        return {"initial": {"subject": name, "memories": "\n".join(map(str, memories))}}

    def save(self, form: HoldForm) -> HttpResponse:
        hold = place_hold(actor=self.actor, **form.cleaned_data)
        if warnings := hold_warnings(hold):
            self.warn(" ".join(warnings))
        else:
            self.success(_("The hold is in force."))
        return self.redirect("holds")
