"""Pages that list, create and revoke API keys."""

from datetime import timedelta
from typing import Any

import django_tables2 as tables
from django import forms
from django.conf import settings
from django.db.models import QuerySet
from django.http import HttpResponse
from django.template.response import TemplateResponse
from django.utils import timezone
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _
from django_filters import CharFilter, FilterSet
from django_stubs_ext import StrOrPromise

from memgov.accounts.keys import MAX_RATE, active_keys_filter, create_key, revoke_key
from memgov.console.frame.components import (
    ActorColumn,
    AutocompleteInput,
    StatusColumn,
    Table,
    TimeColumn,
    label_with_hint,
)
from memgov.console.frame.forms import FormPage
from memgov.console.frame.lists import Action, EmptyState, ListPage
from memgov.console.pages.subjects import agent_names
from memgov.core.inputs import NAME_LENGTH, FlagFilter
from memgov.memories.models import Subject
from tenants.models import ApiKey
from tenants.roles import Permission, Scope

EXPIRING_SOON = timedelta(days=14)


def _status(key: ApiKey) -> tuple[StrOrPromise, str]:
    if key.revoked_at:
        return _("Revoked"), "red"
    if key.expires_at and key.expires_at <= timezone.now():
        return _("Expired"), ""
    if key.expires_at and key.expires_at <= timezone.now() + EXPIRING_SOON:
        return _("Expires soon"), "yellow"
    return _("In force"), "green"


class KeyFilters(FilterSet):
    name = CharFilter(lookup_expr="icontains", label=_("Name"))
    agent = CharFilter(label=_("Agent"))
    in_force = FlagFilter(method="_in_force", label=_("In force"))

    def _in_force(self, keys: QuerySet[ApiKey], name: str, wanted: bool) -> QuerySet[ApiKey]:
        return keys.filter(active_keys_filter() if wanted else ~active_keys_filter())


class KeyTable(Table):
    name = tables.Column(_("Name"), attrs={"td": {"class": "headline"}})
    prefix = tables.Column(_("Starts with"), visible=False)
    status = StatusColumn(_("Status"), _status)
    scopes = tables.Column(_("Scopes"), orderable=False)
    limits = tables.Column(_("Limits"), empty_values=(), orderable=False)
    principal = ActorColumn(_("Responsible"), orderable=False, attrs={"td": {"class": "name"}})
    created_at = TimeColumn(_("Created"), visible=False)
    last_used_at = TimeColumn(_("Last used"))
    expires_at = TimeColumn(_("Expires"))

    def render_name(self, record: ApiKey) -> str:
        return format_html('{} <span class="aside code">{}…</span>', record.name, record.prefix)

    def value_name(self, value: str) -> str:
        return value

    def render_scopes(self, value: list[str]) -> str:
        return ", ".join(scope for scope in Scope.values if scope in value)

    def render_limits(self, record: ApiKey) -> str:
        limits = []
        if record.agent:
            limits.append(_("Agent: %(name)s") % {"name": record.agent})
        if record.subject_digest:
            subject = self.view.subjects.get(record.subject_digest)
            name = self.view.disclosure.subject(subject) if subject else _("Erased")
            limits.append(_("Subject: %(name)s") % {"name": name})
        if record.redact:
            limits.append(str(_("Redacted")))
        if record.requests_per_minute:
            limits.append(_("%(count)s requests a minute") % {"count": record.requests_per_minute})
        return " · ".join(limits) or "—"


class Keys(ListPage):
    template_name = "console/administration/keys.html"
    title = _("API keys")
    subtitle = _("How agents and other programs reach this tenant.")
    permission = Permission.MANAGE_ACCESS
    changes_while_inactive = True
    table_class = KeyTable
    filterset_class = KeyFilters
    empty = EmptyState(
        _("No keys yet"), _("Create one for each program that uses memgov."), icon="key"
    )
    actions = (
        Action(
            "revoke",
            _("Revoke"),
            icon="ban",
            confirm=_("Programs that use these keys stop working at once. Revoke them?"),
            destructive=True,
        ),
    )

    def rows(self) -> QuerySet[ApiKey]:
        return self.tenant.api_keys.order_by("-revoked_at", "-created_at")

    def decorate(self, rows: list[ApiKey]) -> None:
        digests = {key.subject_digest for key in rows}
        subjects = Subject.objects.filter(digest__in=digests, erased_at=None)
        self.subjects = {subject.digest: subject for subject in subjects}

    def act(self, action: str, ids: list[Any], fields: dict[str, Any]) -> None:
        for key_id in ids:
            revoke_key(actor=self.actor, key_id=key_id)
        self.success(_("Keys revoked: %(count)s.") % {"count": len(ids)})


class KeyForm(forms.Form):
    name = forms.CharField(
        label=_("Name"), max_length=100, help_text=_("The program that will use it.")
    )
    scopes = forms.MultipleChoiceField(
        label=_("Scopes"),
        widget=forms.CheckboxSelectMultiple,
        choices=lambda: [
            (scope.value, label_with_hint(scope.value, scope.label)) for scope in Scope
        ],
        initial=[Scope.READ, Scope.WRITE],
    )
    agent = forms.CharField(
        label=_("Bind to an agent"),
        widget=AutocompleteInput(agent_names),
        required=False,
        max_length=NAME_LENGTH,
        help_text=_("Optional. It then writes as this agent, and reads only what the agent may."),
    )
    subject = forms.CharField(
        label=_("Bind to a subject"),
        required=False,
        max_length=NAME_LENGTH,
        help_text=_("Optional. It then reaches no other subject's memories."),
    )
    days = forms.TypedChoiceField(
        label=_("Expires"),
        required=False,
        coerce=int,
        choices=[
            ("", _("Never")),
            (7, _("In a week")),
            (30, _("In 30 days")),
            (90, _("In 90 days")),
            (365, _("In a year")),
        ],
    )
    requests_per_minute = forms.IntegerField(
        label=_("Requests a minute"),
        required=False,
        min_value=1,
        max_value=MAX_RATE,
        help_text=_("Optional. It keeps one program from using up the plan's rate."),
    )
    redact = forms.BooleanField(
        label=_("Redact what it reads"),
        required=False,
        help_text=_("Masks card numbers, national ids, secrets and the policy's own patterns."),
    )


class NewKey(FormPage):
    title = _("Create a key")
    submit_label = _("Create the key")
    permission = Permission.MANAGE_ACCESS
    nav = "keys"
    form_class = KeyForm
    repeat_warning = _("You have already created this key. Its secret cannot be shown again.")

    def form_options(self) -> dict[str, Any]:
        return {"initial": {"agent": self.request.GET.get("agent", "")}}

    def save(self, form: KeyForm) -> HttpResponse:
        """Create the key and show its secret.

        There is no redirect, because the secret would have to be stored to survive one.
        """
        fields = dict(form.cleaned_data)
        days = fields.pop("days")
        expires_at = timezone.now() + timedelta(days=days) if days else None
        key, secret = create_key(actor=self.actor, expires_at=expires_at, **fields)
        context = self.get_context_data(key=key, secret=secret, address=settings.MEMGOV_URL)
        return TemplateResponse(self.request, "console/administration/key_created.html", context)
