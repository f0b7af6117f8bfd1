"""Entering and showing a policy that is only being tried."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from django import forms
from django.utils.text import capfirst
from django.utils.translation import gettext as _

from memgov.console.frame.forms import FormPage
from memgov.memories.policy.current import current_policy
from memgov.memories.policy.models import Policy
from memgov.retention.policies import settings_of
from tenants.roles import Permission


class CandidateForm(forms.Form):
    names: ClassVar[Sequence[str]]

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.fields = forms.fields_for_model(Policy, list(self.names)) | self.fields

    def changes(self) -> dict[str, Any]:
        return {name: self.cleaned_data[name] for name in self.names}


class CandidatePage(FormPage):
    template_name = "console/lab/candidate.html"
    permission = Permission.MANAGE_POLICY
    nav = "lab"

    def form_options(self) -> dict[str, Any]:
        return {"initial": settings_of(current_policy())}


def in_brief(changes: Mapping[str, Any]) -> str:
    """Lists are left out: the patterns to redact may name people."""
    said = [
        f"{field.verbose_name} {_('None') if value is None else value}"
        for field in Policy._meta.concrete_fields
        if not isinstance(value := changes.get(field.name, []), list)
    ]
    return str(capfirst(", ".join(said) or _("The policy in force")))
