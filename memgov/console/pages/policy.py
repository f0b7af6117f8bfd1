"""Pages that edit the policy, preview a change, and show its history."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import django_tables2 as tables
from django import forms
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import get_object_or_404
from django.template.loader import render_to_string
from django.template.response import TemplateResponse
from django.utils.html import format_html_join
from django.utils.text import capfirst
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from memgov.console.frame.components import ActorColumn, Table, TimeColumn, spread_chart
from memgov.console.frame.forms import FormPage
from memgov.console.frame.lists import ListPage
from memgov.console.frame.submissions import Change, sent_as
from memgov.console.frame.views import TenantPage
from memgov.console.pages.retention import shortfall_reasons
from memgov.memories.policy.models import (
    PRESETS,
    SETTINGS,
    Policy,
    Sensitive,
    current_policy,
    timezone_names,
)
from memgov.retention.forecast.sweeps import next_sweep_time, preview, preview_next
from memgov.retention.policies import (
    FREE_TEXT_SETTINGS,
    candidate_policy,
    change_policy,
    roll_back_policy,
    settings_of,
)
from tenants.roles import Permission

# The groups of the policy form. Labels and help texts come from the model.
GROUPS: list[tuple[Any, Any, tuple[str, ...]]] = [
    (
        _("Value"),
        _("A memory's value is the weighted sum of three parts. The weights add up to 1."),
        ("alpha", "beta", "gamma", "decay_lambda"),
    ),
    (
        _("What is spared"),
        _("Memories that a sweep leaves alone."),
        ("protect_at", "keep_above", "grace_days"),
    ),
    (
        _("Time to live"),
        _("What expires is demoted and watched for a while. Expiry itself never deletes."),
        ("task_ttl_days", "environment_ttl_days", "buffer_size", "ignored_limit", "observe_days"),
    ),
    (
        _("Sweeps and the quota"),
        _("Shares of the quota run from 0 to 1: 0.8 is 80 in 100."),
        ("trigger_at", "target_at", "urgent_at", "max_per_subject", "sweep_hour", "timezone"),
    ),
    (
        _("Review and backups"),
        _("Who approves what is queued, and how long it can be undone."),
        (
            *("auto_approve_below", "review_timeout_days", "backup_days", "important_backup_days"),
            *("disposal", "second_approver"),
        ),
    ),
    (
        _("Archive"),
        _("An archived memory is out of ordinary searches and off the quota."),
        ("archive_below", "archive_unused_days", "archive_fallback"),
    ),
    (
        _("Confidence"),
        _("It affects ranking, never deletion."),
        ("verify_below", "min_confidence", "confidence_half_life_days"),
    ),
    (
        _("Extraction"),
        _("What is taken from chat messages. Other writes are stored as they are."),
        ("never_store", "instructions"),
    ),
    (_("Files"), _("How pictures, recordings and documents are found."), ("visual_weight",)),
    (
        _("Facts and knowledge"),
        _("How contradictions are settled, and what is proposed as knowledge."),
        (
            *("conflict_strategy", "conflict_gap_hours", "propose_confidence"),
            *("propose_references", "consolidate", "use_language_model"),
        ),
    ),
    (
        _("Profiles"),
        _("What is inferred about subjects."),
        ("profiling", "profile_special_categories"),
    ),
    (
        _("Patterns and statistics"),
        _("What is learnt from many subjects together."),
        ("pattern_window_days", "privacy_budget"),
    ),
    (
        _("Compliance"),
        _("What the law or your own rules ask for."),
        ("max_age_days", "audit_days", "erasure_deadline_days", "redact", "redact_patterns"),
    ),
]
PRESET_TEXTS = {
    "default": (_("Balanced"), _("Importance, use and frequency count about alike.")),
    "assistant": (_("Personal assistant"), _("What a memory says counts most.")),
    "support": (_("Customer support"), _("What helped to finish tasks counts most.")),
    "knowledge_base": (_("Knowledge base"), _("What is looked up often counts most.")),
    "never_delete": (_("Never delete"), _("Archives instead, and searches the archive last.")),
    "gdpr_strict": (_("Strict GDPR"), _("Deletes everything for good after 180 days.")),
}


class LinesField(forms.CharField):
    widget = forms.Textarea({"rows": 3, "class": "font-monospace"})

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list) else value

    def clean(self, value: Any) -> list[str]:
        return [line for line in super().clean(value).splitlines() if line.strip()]


class FreeTextField(forms.CharField):
    widget = forms.Textarea({"rows": 4})

    def clean(self, value: Any) -> str:
        # A browser sends each line break as two characters.
        return str(super().clean(value)).replace("\r\n", "\n")


class PolicyForm(forms.Form):
    based_on = forms.IntegerField(widget=forms.HiddenInput)

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.fields.update(forms.fields_for_model(Policy, SETTINGS))
        self.fields["timezone"].widget.attrs["list"] = "timezones"
        kinds, text = self.fields["never_store"], self.fields["instructions"]
        self.fields["never_store"] = forms.MultipleChoiceField(
            label=kinds.label,
            help_text=kinds.help_text,
            choices=Sensitive.choices,
            widget=forms.CheckboxSelectMultiple,
            required=False,
        )
        self.fields["instructions"] = FreeTextField(
            label=text.label, help_text=text.help_text, required=False, strip=False
        )
        self.fields["redact_patterns"] = LinesField(
            label=self.fields["redact_patterns"].label,
            help_text=_("Regular expressions of your own, one on each line."),
            required=False,
            strip=False,
        )

    def groups(self) -> Iterator[tuple[Any, Any, list[forms.BoundField]]]:
        grouped = {name for _title, _text, names in GROUPS for name in names}
        others = (_("Other"), "", tuple(name for name in SETTINGS if name not in grouped))
        for title, text, names in (*GROUPS, others):
            if fields := [self[name] for name in names if name in self.fields]:
                yield title, text, fields

    def settings(self) -> dict[str, Any]:
        return {name: self.cleaned_data[name] for name in SETTINGS}


class Difference(NamedTuple):
    label: str
    before: str
    after: str


def _display_value(policy: Policy, name: str, choices: Mapping[Any, Any]) -> str:
    value = getattr(policy, name)
    if isinstance(value, bool):
        return str(_("Yes") if value else _("No"))
    if name == "never_store":
        return "; ".join(str(Sensitive(each).label) for each in value) or gettext("None")
    if name == "instructions":
        return _("%(count)s characters") % {"count": len(value)}
    if isinstance(value, list):
        return _("%(count)s in all") % {"count": len(value)}
    return str(_("None") if value is None else choices.get(value, value))


def differences(before: Policy, after: Policy) -> list[Difference]:
    return [
        Difference(
            capfirst(str(field.verbose_name)),
            *(
                _display_value(policy, field.name, dict(field.flatchoices))
                for policy in (before, after)
            ),
        )
        for field in Policy._meta.concrete_fields
        if field.name in SETTINGS and getattr(before, field.name) != getattr(after, field.name)
    ]


def preview_page(page: TenantPage, candidate: Policy, **context: Any) -> HttpResponse:
    """Render a policy's changes, and compare the current sweep plan with the candidate's."""
    current = current_policy()
    now, then, tonight = preview(current), preview(candidate), preview_next(candidate)
    counted = {
        "demoted": gettext("Demoted"),
        "queued": gettext("Queued"),
        "deleted": gettext("Deleted"),
        "archived": gettext("Archived"),
        "purged": gettext("Purged"),
    }
    plans = (now, then, tonight)
    effects = [(label, *(p.counts[name] for p in plans)) for name, label in counted.items()]
    if any(plan.deleted_for_good for plan in plans):
        effects.insert(3, (gettext("Of those, for good"), *(p.deleted_for_good for p in plans)))
    limit, limit_before = candidate.max_age_days, current.max_age_days
    page_context = {
        **page.frame(),
        "title": gettext("Preview the change"),
        "differences": differences(current, candidate),
        "effects": [*effects, (gettext("Usage after"), *(plan.usage_after for plan in plans))],
        "next_sweep": next_sweep_time(candidate),
        "shortfall_causes": shortfall_reasons(then.shortfall_reasons),
        "spread": spread_chart(then.value_spread, candidate),
        "new_age_limit": limit if limit != limit_before else None,
    }
    return TemplateResponse(page.request, "console/policy/preview.html", page_context | context)


def _is_filled_in(form: forms.BaseForm, preset: Mapping[str, Any]) -> bool:
    wanted = PolicyForm(initial=dict(preset))
    return all(sent_as(form[name]) == sent_as(wanted[name]) for name in preset)


class EditPolicy(FormPage):
    """The policy form.

    It leads to a preview, which posts the same fields back to save or edit them.
    """

    template_name = "console/policy/edit.html"
    title = _("Policy")
    change_permission = Permission.MANAGE_POLICY
    form_class = PolicyForm
    edits = True

    def form_options(self) -> dict[str, Any]:
        policy = current_policy()
        return {"initial": {**settings_of(policy), "based_on": policy.version}}

    def submitted(self) -> QueryDict:
        """Return what was typed, with the fields of a chosen preset filled in."""
        data = self.request.POST.copy()
        for name, value in PRESETS.get(data.get("preset", ""), {}).items():
            data[name] = str(value)
        return data

    def must_review(self, changes: Sequence[Change]) -> bool:
        # Any change makes the preview that the user saw untrue.
        return bool(changes) or "preset" in self.request.POST

    def render_form(self, form: forms.BaseForm, **context: Any) -> HttpResponse:
        if not self.disclosure.allowed:
            # They may name people.
            for name in FREE_TEXT_SETTINGS:
                del form.fields[name]
        presets = [
            (name, *PRESET_TEXTS.get(name, (name, "")), _is_filled_in(form, fields))
            for name, fields in PRESETS.items()
        ]
        zones = sorted(timezone_names())
        return super().render_form(
            form, policy=current_policy(), presets=presets, zones=zones, **context
        )

    def save(self, form: PolicyForm) -> HttpResponse:
        step = self.request.POST.get("step")
        if step == "edit":
            return self.render_form(form)
        if step != "save":
            return preview_page(self, candidate_policy(form.settings()), form=form)
        based_on = form.cleaned_data["based_on"]
        policy = change_policy(actor=self.actor, changes=form.settings(), based_on=based_on)
        self.success(_("Version %(version)s is in force.") % {"version": policy.version})
        return self.redirect("policy")


class VersionTable(Table):
    version = tables.Column(_("Version"))
    changes = tables.Column(_("Changes"), orderable=False, attrs={"td": {"class": "excerpt"}})
    created_by = ActorColumn(_("By"))
    created_at = TimeColumn(_("When"))
    status = tables.Column(
        _("Standing"), empty_values=(), orderable=False, exclude_from_export=True
    )

    def render_changes(self, value: list[Any]) -> str:
        return format_html_join("", "<div>{}: {} → <strong>{}</strong></div>", value)

    def value_changes(self, value: list[Any]) -> str:
        return "; ".join("{}: {} → {}".format(*change) for change in value)

    def render_status(self, record: Policy) -> str:
        context = {**self.view.frame(), "policy": record}
        return render_to_string("console/policy/version_status.html", context, self.view.request)


class History(ListPage):
    title = _("History of the policy")
    subtitle = _("Each change saves a version. Rolling back saves an earlier one as the next.")
    nav = "policy"
    table_class = VersionTable
    ordering = "-version"

    def rows(self) -> QuerySet[Policy]:
        return Policy.objects.all()

    def decorate(self, rows: list[Any]) -> None:
        earlier = Policy.objects.filter(version__in=[policy.version - 1 for policy in rows])
        before = {policy.version + 1: policy for policy in earlier}
        for policy in rows:
            policy.changes = differences(before.get(policy.version, policy), policy)


class RollBack(TenantPage):
    http_method_names = ["post"]
    nav = "policy"
    permission = Permission.MANAGE_POLICY

    def post(self, request: HttpRequest) -> HttpResponse:
        earlier = get_object_or_404(Policy.objects.all(), version=self.kwargs["version"])
        if request.POST.get("step") != "save":
            return preview_page(self, earlier)
        policy = roll_back_policy(actor=self.actor, version=earlier.version)
        self.success(_("Version %(version)s is in force.") % {"version": policy.version})
        return self.redirect("policy-history")
