"""Pages for a tenant's time zone, agents and closing."""

from collections import defaultdict
from functools import cache, cached_property
from typing import Any
from zoneinfo import available_timezones

import django_tables2 as tables
from django import forms
from django.db.models import Count, Q, QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.shortcuts import get_object_or_404
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from django_filters import CharFilter, FilterSet

from memgov.accounts.keys import active_keys_filter
from memgov.compliance.closing import close
from memgov.compliance.export import export_tenant
from memgov.console.frame.components import (
    AutocompleteInput,
    LinkColumn,
    NumberColumn,
    Table,
    TimeColumn,
    TypedConfirmation,
    download,
)
from memgov.console.frame.forms import FormMixin, FormPage
from memgov.console.frame.lists import EmptyState, ListPage
from memgov.console.frame.views import TenantPage
from memgov.console.pages.subjects import Consents
from memgov.memories.models import Agent
from memgov.memories.policy.models import current_policy
from memgov.memories.sharing.consents import all_consents
from memgov.memories.sharing.models import Consent
from memgov.memories.visibility import visible_to
from memgov.retention.policies import change_policy
from tenants.actors import Actor
from tenants.roles import Permission


class ClosingForm(forms.Form):
    days = forms.IntegerField(
        label=_("Days to wait"),
        initial=close.WAITING_DAYS,
        min_value=close.MIN_DAYS,
        max_value=close.MAX_DAYS,
        help_text=_("Until then an owner can export everything, or cancel the closing."),
    )

    def __init__(self, *args: Any, slug: str) -> None:
        super().__init__(*args)
        self.fields["confirmation"] = TypedConfirmation(slug)


class ClosingMixin(FormMixin):
    """A page, for an owner or an operator, that starts or cancels the waiting period."""

    template_name = "console/administration/closing.html"
    title = submit_label = _("Close the tenant")
    destructive = True
    form_class = ClosingForm
    actor: Actor

    def form_options(self) -> dict[str, Any]:
        return {"slug": self.actor.tenant.slug}

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        tenant = self.actor.tenant
        return super().get_context_data(
            subtitle=tenant.name,
            closure=close.closure_of(tenant),
            is_held=close.is_held(tenant),
            **context,
        )

    def post(self, request: HttpRequest) -> HttpResponseBase:
        if "cancel" not in request.POST:
            return super().post(request)
        close.cancel_closing(actor=self.actor)
        self.success(_("The closing was cancelled."))
        return HttpResponseRedirect(self.cancel_url())

    def save(self, form: ClosingForm) -> HttpResponse:
        close.begin_closing(actor=self.actor, days=form.cleaned_data["days"])
        return HttpResponseRedirect(self.request.path)


class CloseTenant(ClosingMixin, TenantPage):
    permission = Permission.CLOSE_TENANT
    changes_while_inactive = True
    nav = "settings"


class ExportTenant(TenantPage):
    permission = Permission.CLOSE_TENANT

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        name = f"{self.tenant.slug}-{timezone.localdate()}.jsonl"
        return download(name, export_tenant(actor=self.actor))


@cache
def _zones() -> list[str]:
    return ["UTC", *sorted(zone for zone in available_timezones() if "/" in zone)]


class ZoneForm(forms.Form):
    timezone = forms.CharField(
        label=_("Time zone"),
        widget=AutocompleteInput(_zones),
        help_text=_(
            "Such as Europe/Berlin. The console shows times in it, and the daily sweep "
            "and the deadlines of requests follow it."
        ),
    )


class General(FormPage):
    template_name = "console/administration/general.html"
    title = _("General")
    permission = Permission.MANAGE_ACCESS
    form_class = ZoneForm
    edits = True

    def form_options(self) -> dict[str, Any]:
        return {"initial": {"timezone": current_policy().timezone}}

    def save(self, form: ZoneForm) -> HttpResponse:
        change_policy(actor=self.actor, changes=form.cleaned_data)
        self.success(_("The time zone was saved."))
        return self.redirect("settings")


class AgentFilters(FilterSet):
    name = CharFilter(lookup_expr="icontains", label=_("Name"))


class AgentTable(Table):
    name = LinkColumn(_("Agent"), "agent")
    memory_count = NumberColumn(_("Memories"), orderable=False)
    key_count = NumberColumn(_("Bound keys"), orderable=False)
    sources = tables.Column(_("Also reads from (subjects)"), orderable=False)
    created_at = TimeColumn(_("First seen"))


class Agents(ListPage):
    title = _("Agents")
    subtitle = _("A key that is bound to an agent reads its own memories and what it is granted.")
    permission = Permission.MANAGE_ACCESS
    table_class = AgentTable
    filterset_class = AgentFilters
    ordering = "name"
    empty = EmptyState(
        _("No agents yet"), _("An agent shows here once a memory or a key names it."), icon="robot"
    )

    def rows(self) -> QuerySet[Agent]:
        return Agent.objects.all()

    def decorate(self, rows: list[Any]) -> None:
        written = visible_to(self.actor).filter(agent__in=rows)
        memories = dict(written.values_list("agent").annotate(count=Count("*")))
        keys = dict(
            self.tenant.api_keys.filter(active_keys_filter())
            .values_list("agent")
            .annotate(Count("pk"))
        )
        grants = all_consents().filter(to_agent__in=rows).order_by("from_agent__name")
        sources = defaultdict(list)
        for reader, writer, subjects in grants.values_list("to_agent", "from_agent__name").annotate(
            Count("pk")
        ):
            sources[reader].append(f"{writer} ({subjects:,})")
        for agent in rows:
            agent.memory_count, agent.key_count = memories.get(agent.pk, 0), keys.get(agent.name, 0)
            agent.sources = ", ".join(sources[agent.pk])


class AgentDetail(Consents):
    template_name = "console/administration/agent.html"
    subtitle = _("What it may read of other agents' memories, and they of its.")
    permission = Permission.MANAGE_ACCESS
    nav = "agents"
    empty = EmptyState(
        _("No grants"),
        _("A grant is a subject's consent. Record one on the subject's page."),
        icon="user-check",
    )

    @cached_property
    def agent(self) -> Agent:
        return get_object_or_404(Agent.objects.all(), pk=self.kwargs["pk"])

    def rows(self) -> QuerySet[Consent]:
        return all_consents().filter(Q(from_agent=self.agent) | Q(to_agent=self.agent))

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        return super().get_context_data(title=self.agent.name, **context)
