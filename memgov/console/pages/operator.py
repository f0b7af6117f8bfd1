from functools import cached_property
from typing import Any

import django_tables2 as tables
from django import forms
from django.db.models import Count, Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _
from django_filters import CharFilter, ChoiceFilter, FilterSet, ModelChoiceFilter
from django_stubs_ext import StrOrPromise

from memgov.accounts.invitations import invite_first_owner, is_unclaimed
from memgov.accounts.operators import as_operator, operator_id
from memgov.accounts.tenants import create_tenant, default_plan, set_quota, set_suspended
from memgov.console.frame.components import NumberColumn, Table, TimeColumn
from memgov.console.frame.forms import Editing
from memgov.console.frame.lists import Empty, Listing
from memgov.console.frame.pieces import LinkColumn, StatusColumn
from memgov.console.frame.views import OperatorPage
from memgov.console.pages.closing import Closing
from memgov.console.pages.inviting import Inviting
from memgov.console.pages.plans import Limit
from tenants.actors import Actor
from tenants.models import Plan, Tenant
from tenants.roles import Role

_TONES = {"active": "green", "suspended": "yellow", "closing": "orange"}


def _status(tenant: Tenant) -> tuple[StrOrPromise, str]:
    return tenant.get_status_display(), _TONES.get(tenant.status, "")


def _usage(tenant: Tenant) -> str:
    return format_html(
        '<span class="gauge"><progress aria-hidden="true" value="{}" max="{}"></progress>{}</span>',
        tenant.memory_count,
        tenant.max_memories,
        f"{tenant.memory_count:,} / {tenant.max_memories:,}",
    )


class TenantFilters(FilterSet):
    name = CharFilter(method="_named", label=_("Name"))
    status = ChoiceFilter(choices=Tenant.Status.choices, label=_("Status"), empty_label=_("Any"))
    plan = ModelChoiceFilter(queryset=Plan.objects.all(), label=_("Plan"), empty_label=_("Any"))

    def _named(self, tenants: QuerySet[Tenant], name: str, text: str) -> QuerySet[Tenant]:
        return tenants.filter(Q(name__icontains=text) | Q(slug__icontains=text))


class TenantTable(Table):
    name = LinkColumn(_("Tenant"), "operator-tenant")
    slug = tables.Column(_("Short name"))
    status = StatusColumn(_("Status"), _status, orderable=True)
    plan = tables.Column(_("Plan"), accessor="plan__name")
    memory_count = tables.Column(_("Memories"))
    members = NumberColumn(_("Members"))
    created_at = TimeColumn(_("Created"))

    def render_memory_count(self, record: Tenant) -> str:
        return _usage(record)


class Tenants(Listing, OperatorPage):
    template_name = "console/operator/tenants.html"
    title = _("Tenants")
    subtitle = _("Operators see counts and limits, never what a memory says. Times are in UTC.")
    table_class = TenantTable
    filterset_class = TenantFilters
    ordering = "name"
    empty = Empty(_("No tenants yet"), _("Create one and invite its owner."), icon="building")

    def rows(self) -> QuerySet[Tenant]:
        return Tenant.objects.select_related("plan").annotate(members=Count("memberships"))


class OwnerForm(forms.Form):
    owner = forms.EmailField(
        label=_("The owner's e-mail address"),
        max_length=254,
        help_text=_("They get a link that works once, within seven days."),
    )


class PlanChoiceForm(forms.Form):
    plan = forms.ModelChoiceField(Plan.objects.order_by("name"), label=_("Plan"), empty_label=None)
    max_memories = Limit(
        label=_("Quota of memories"),
        required=False,
        help_text=_("Empty follows the plan. A quota below usage refuses writes; nothing is lost."),
    )


class TenantForm(OwnerForm, PlanChoiceForm):
    name = forms.CharField(label=_("Name"), max_length=100)
    slug = forms.SlugField(
        label=_("Short name"),
        max_length=50,
        help_text=_("For addresses and commands: letters, digits, - and _. It cannot be changed."),
    )

    field_order = ("name", "slug", "owner", "plan", "max_memories")


class NewTenant(Inviting, OperatorPage):
    title = submit_label = _("Create a tenant")
    nav = "operator-tenants"
    form_class = TenantForm

    def form_options(self) -> dict[str, Any]:
        return {"initial": {"plan": Plan.objects.order_by("pk").first() or default_plan()}}

    def save(self, form: TenantForm) -> HttpResponse:
        fields = dict(form.cleaned_data)
        email = fields.pop("owner")
        tenant = create_tenant(operator=operator_id(self.user), **fields)
        actor = as_operator(self.user, tenant)
        return self.deliver(tenant, *invite_first_owner(actor=actor, email=email))


class AboutTenant(OperatorPage):
    nav = "operator-tenants"

    @cached_property
    def managed(self) -> Tenant:
        return get_object_or_404(Tenant.objects.select_related("plan"), pk=self.kwargs["pk"])

    @cached_property
    def actor(self) -> Actor:
        return as_operator(self.user, self.managed)

    def to_tenant(self) -> HttpResponse:
        return self.redirect("operator-tenant", self.managed.pk)


class QuotaForm(PlanChoiceForm):
    max_archived = Limit(
        label=_("Quota of archived memories"),
        required=False,
        min_value=0,
        help_text=_("Empty is ten times the quota of memories."),
    )


class TenantDetail(Editing, AboutTenant):
    template_name = "console/operator/tenant.html"
    form_class = QuotaForm

    def form_options(self) -> dict[str, Any]:
        tenant = self.managed
        limits = {"max_memories": tenant.memory_quota, "max_archived": tenant.archive_quota}
        return {"initial": {"plan": tenant.plan, **limits}}

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        tenant = self.managed
        owners = tenant.memberships.filter(role=Role.OWNER).values_list("user__email", flat=True)
        return super().get_context_data(
            title=tenant.name,
            managed=tenant,
            status=_status(tenant),
            usage=_usage(tenant),
            owners=owners,
            unclaimed=is_unclaimed(tenant),
            **context,
        )

    def save(self, form: QuotaForm) -> HttpResponse:
        set_quota(actor=self.actor, **form.cleaned_data)
        self.success(_("The limits were saved."))
        return self.to_tenant()


class InviteOwner(Inviting, AboutTenant):
    title = _("Invite the owner")
    subtitle = _("An earlier link stops working.")
    submit_label = _("Invite")
    form_class = OwnerForm

    def save(self, form: OwnerForm) -> HttpResponse:
        email = form.cleaned_data["owner"]
        return self.deliver(self.managed, *invite_first_owner(actor=self.actor, email=email))


class Close(Closing, AboutTenant):
    def cancel_url(self) -> str:
        return self.url("operator-tenant", self.managed.pk)


class Suspend(AboutTenant):
    http_method_names = ["post"]
    suspended = True

    def post(self, request: HttpRequest) -> HttpResponse:
        set_suspended(actor=self.actor, suspended=self.suspended)
        self.success(
            _("The tenant is suspended.") if self.suspended else _("The tenant is active.")
        )
        return self.to_tenant()
