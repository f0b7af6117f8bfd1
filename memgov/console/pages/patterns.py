"""The list of patterns, and the page on which one is reworded and approved."""

from functools import cached_property
from typing import Any

import django_tables2 as tables
from django import forms
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _
from django_filters import ChoiceFilter, FilterSet

from memgov.console.frame import components
from memgov.console.frame.components import NumberColumn, Table, ValueColumn
from memgov.console.frame.forms import FormPage
from memgov.console.frame.lists import Action, EmptyState
from memgov.console.frame.views import TenantPage
from memgov.console.pages.knowledge import Inbox
from memgov.knowledge.patterns.models import MAX_WORDING, Pattern, PatternRun, PatternState
from memgov.knowledge.patterns.review import (
    counted_patterns,
    decide_pattern,
    get_pattern,
    start_run,
)
from tenants.roles import Permission

TONES: dict[str, str] = {PatternState.PROPOSED: "blue", PatternState.APPROVED: "green"}


class PatternTable(Table):
    id = tables.Column(_("Id"), visible=False, orderable=False)
    text = tables.Column(_("Pattern"), orderable=False, attrs={"td": {"class": "excerpt"}})
    subjects = NumberColumn(_("Subjects"))
    confidence = ValueColumn(_("Confidence"))
    lift = tables.Column(_("Lift"))
    state = tables.Column(_("State"))
    used = NumberColumn(_("Helped"))
    wrong = NumberColumn(_("Called wrong"))

    def render_text(self, record: Pattern) -> str:
        events = self.view.disclosure.text(f"{record.if_event} → {record.then_event}")
        if Permission.REVIEW in self.view.permissions:
            events = format_html('<a href="{}">{}</a>', self.view.url("pattern", record.pk), events)
        wording = self.view.disclosure.text(record.wording)
        return format_html('{}<div class="text-secondary small">{}</div>', events, wording)

    def value_text(self, record: Pattern) -> str:
        text = f"{record.if_event} → {record.then_event} {record.wording}"
        return str(self.view.disclosure.text(text.strip()))

    def render_state(self, record: Pattern) -> str:
        if record.kept_failing:
            return components.badge(_("Kept failing"), "orange")
        return components.badge(record.get_state_display(), TONES.get(record.state, ""))

    def value_state(self, record: Pattern) -> str:
        return record.state


class PatternFilters(FilterSet):
    state = ChoiceFilter(choices=PatternState.choices, label=_("State"), empty_label=_("Any"))


class Patterns(Inbox):
    template_name = "console/knowledge/patterns.html"
    title = _("Patterns")
    subtitle = _(
        "Events that follow each other. Once approved, one is a strategy: agents are told of it"
        " when a subject has just had the first event."
    )
    table_class = PatternTable
    filterset_class = PatternFilters
    ordering = "-subjects"
    actions = (
        Action("approve", _("Approve"), icon="check", permission=Permission.REVIEW),
        Action("reject", _("Reject"), icon="x", permission=Permission.REVIEW),
    )
    empty = EmptyState(
        _("No pattern has been found"),
        _("Write memories with an event, such as bought:phone. A pattern needs 20 subjects."),
        icon="arrow-forward",
    )

    def rows(self) -> QuerySet[Pattern]:
        return counted_patterns()

    def decide(self, action: str, ids: list[Any], note: str) -> int:
        for pk in ids:
            decide_pattern(actor=self.actor, pattern_id=pk, approve=action == "approve", note=note)
        return len(ids)

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        run = PatternRun.objects.select_related("job").order_by("-job__created_at").first()
        return super().get_context_data(run=run, **context)


class StartRun(TenantPage):
    http_method_names = ["post"]
    permission = Permission.REVIEW

    def post(self, request: HttpRequest) -> HttpResponse:
        start_run(actor=self.actor)
        return self.redirect("patterns")


class StrategyForm(forms.Form):
    wording = forms.CharField(
        label=_("What agents are told"),
        required=False,
        max_length=MAX_WORDING,
        widget=forms.Textarea({"rows": 3}),
        help_text=_("Every matching subject's agent reads this, so name nobody."),
    )
    note = forms.CharField(label=_("Note"), required=False, max_length=2000)


class ApprovePattern(FormPage):
    template_name = "console/knowledge/pattern.html"
    title = _("Approve a pattern")
    nav = "patterns"
    permission = Permission.REVIEW
    form_class = StrategyForm
    submit_label = _("Approve")
    edits = True

    @cached_property
    def pattern(self) -> Pattern:
        return get_pattern(self.kwargs["pk"])

    def form_options(self) -> dict[str, Any]:
        return {"initial": {"wording": self.disclosure.text(self.pattern.text)}}

    def save(self, form: StrategyForm) -> HttpResponseBase:
        decide_pattern(
            actor=self.actor,
            pattern_id=self.pattern.pk,
            approve=True,
            wording=form.cleaned_data["wording"] if "wording" in self.edited else None,
            note=form.cleaned_data["note"],
        )
        self.success(_("Approved. It is now a strategy."))
        return self.redirect("patterns")
