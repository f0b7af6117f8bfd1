"""The policy's fields as people see them. Labels and explanations come from the model."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from django import forms
from django.utils.text import capfirst
from django.utils.translation import gettext_lazy as _

from memgov.memories.policy.models import SETTINGS, Policy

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
        _("Facts and knowledge"),
        _("How contradictions are settled, and what is proposed as knowledge."),
        (
            *("conflict_strategy", "conflict_gap_hours", "propose_confidence"),
            *("propose_references", "consolidate", "use_language_model"),
        ),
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
# It may name people, so it is shown as content is.
TYPED = "redact_patterns"


class LinesField(forms.CharField):
    widget = forms.Textarea({"rows": 3, "class": "font-monospace"})

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list) else value

    def clean(self, value: Any) -> list[str]:
        return [line for line in super().clean(value).splitlines() if line.strip()]


class PolicyForm(forms.Form):
    based_on = forms.IntegerField(widget=forms.HiddenInput)

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.fields.update(forms.fields_for_model(Policy, SETTINGS))
        self.fields["timezone"].widget.attrs["list"] = "timezones"
        self.fields[TYPED] = LinesField(
            label=self.fields[TYPED].label,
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


def _shown(policy: Policy, name: str, choices: Mapping[Any, Any]) -> str:
    value = getattr(policy, name)
    if isinstance(value, bool):
        return str(_("Yes") if value else _("No"))
    if isinstance(value, list):
        return _("%(count)s in all") % {"count": len(value)}
    return str(_("None") if value is None else choices.get(value, value))


def differences(before: Policy, after: Policy) -> list[Difference]:
    return [
        Difference(
            capfirst(str(field.verbose_name)),
            *(_shown(policy, field.name, dict(field.flatchoices)) for policy in (before, after)),
        )
        for field in Policy._meta.concrete_fields
        if field.name in SETTINGS and getattr(before, field.name) != getattr(after, field.name)
    ]
