"""The operator's pages: tenants, plans, health and jobs. None shows content."""

from collections.abc import Mapping
from copy import copy
from datetime import timedelta
from functools import cached_property
from typing import Any

import django_tables2 as tables
from django import forms
from django.db.models import Count, Min, Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.utils import timezone
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _
from django_filters import CharFilter, ChoiceFilter, FilterSet, ModelChoiceFilter
from django_stubs_ext import StrOrPromise

from memgov.accounts.invitations import invite_first_owner, is_unused
from memgov.accounts.tenants import (
    as_operator,
    create_tenant,
    default_plan,
    delete_plan,
    operator_id,
    save_plan,
    set_quota,
    set_suspended,
)
from memgov.console.frame.components import (
    LinkColumn,
    NumberColumn,
    StatusColumn,
    Table,
    TimeColumn,
)
from memgov.console.frame.forms import FormMixin
from memgov.console.frame.lists import Action, EmptyState, ListMixin, report_left
from memgov.console.frame.views import OperatorPage
from memgov.console.pages.members import InvitationMixin
from memgov.console.pages.settings import ClosingMixin
from memgov.core.errors import ServiceError
from memgov.core.jobs import status
from memgov.core.jobs.models import UNFINISHED, Job, JobState
from memgov.memories.policy.models import current_policy, policy_of, threshold
from memgov.retention.forecast.sweeps import next_sweep_time, preview_next
from memgov.retention.sweep.planner import Limits
from tenants.actors import Actor
from tenants.models import DEFAULT_MEDIA_BYTES, Plan, Tenant
from tenants.roles import Role
from tenants.scope import tenant_scope

_TONES = {"active": "green", "suspended": "yellow", "closing": "orange"}


class Limit(forms.IntegerField):
    def __init__(self, **options: Any) -> None:
        super().__init__(**{"min_value": 1, "max_value": 2_000_000_000, **options})


class QuotaMixin(FormMixin):
    """A form that shows what sweeps will do under a lower quota, before it saves one."""

    def confirmation(
        self, form: forms.BaseForm, limits: Mapping[Tenant, Limits]
    ) -> HttpResponse | None:
        """Return the form with its forecasts, unless there are none or they have been seen."""
        affected = {t: new for t, new in limits.items() if _is_squeezed(t, new)}
        shown = ",".join(f"{t.pk}:{new.max_memories}" for t, new in affected.items())
        if not affected or self.request.POST.get("forecast") == shown:
            return None
        forecasts = []
        for tenant, new in affected.items():
            with tenant_scope(tenant):
                policy = current_policy()
                forecasts.append((tenant, next_sweep_time(policy), preview_next(policy, new)))
        return self.render_form(self.with_hidden(form, forecast=shown), forecasts=forecasts)


def _is_squeezed(tenant: Tenant, limits: Limits) -> bool:
    relief_starts = threshold(policy_of(tenant).trigger_at, limits.max_memories)
    return limits.max_memories < tenant.max_memories and tenant.memory_count >= relief_starts


class PlanTable(Table):
    name = LinkColumn(_("Plan"), "operator-plan")
    max_memories = NumberColumn(_("Memories"))
    requests_per_minute = NumberColumn(_("Requests a minute"), default=_("No limit"))
    tenant_count = NumberColumn(_("Tenants"))


class Plans(ListMixin, OperatorPage):
    template_name = "console/operator/plans.html"
    title = _("Plans")
    subtitle = _("The limits that a tenant has, unless you give it its own.")
    table_class = PlanTable
    ordering = "max_memories"
    empty = EmptyState(_("No plans yet"), icon="stack-2")
    actions = (
        Action(
            "delete", _("Delete"), icon="trash", confirm=_("Delete these plans?"), destructive=True
        ),
    )

    def rows(self) -> QuerySet[Plan]:
        return Plan.objects.annotate(tenant_count=Count("tenants"))

    def act(self, action: str, ids: list[Any], fields: dict[str, Any]) -> None:
        plans = list(Plan.objects.filter(pk__in=ids))
        errors = {}
        for plan in plans:
            try:
                delete_plan(plan=plan)
            except ServiceError as error:
                errors[plan.name] = error.detail
        if len(errors) < len(plans):
            self.success(_("The plans were deleted."))
        report_left(self, errors, str)


class PlanForm(forms.Form):
    name = forms.SlugField(label=_("Name"), max_length=50, help_text=_("Letters, digits, - and _."))
    max_memories = Limit(label=_("Quota of memories"))
    max_media_bytes = forms.IntegerField(
        label=_("Quota of files, in bytes"),
        required=False,
        min_value=0,
        max_value=10**15,
        initial=DEFAULT_MEDIA_BYTES,
    )
    requests_per_minute = Limit(
        label=_("Requests a minute"), required=False, help_text=_("Empty for no limit.")
    )


class EditPlan(QuotaMixin, OperatorPage):
    template_name = "console/operator/quota_form.html"
    edits = True
    title = _("Create a plan")
    nav = "operator-plans"
    form_class = PlanForm

    @cached_property
    def plan(self) -> Plan | None:
        return get_object_or_404(Plan, pk=self.kwargs["pk"]) if "pk" in self.kwargs else None

    def form_options(self) -> dict[str, Any]:
        return {"initial": forms.model_to_dict(self.plan)} if self.plan else {}

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        if self.plan:
            context["title"] = self.plan.name
            context["subtitle"] = _("A change applies at once to every tenant on this plan.")
        return super().get_context_data(**context)

    def save(self, form: PlanForm) -> HttpResponse:
        limits = {}
        for tenant in self.plan.tenants.exclude(status=Tenant.Status.CLOSED) if self.plan else ():
            after = copy(tenant)
            after.plan = Plan(max_memories=form.cleaned_data["max_memories"])
            limits[tenant] = Limits.of(after)
        if question := self.confirmation(form, limits):
            return question
        save_plan(operator=operator_id(self.user), plan=self.plan, **form.cleaned_data)
        self.success(_("The plan was saved."))
        return self.redirect("operator-plans")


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


class Tenants(ListMixin, OperatorPage):
    template_name = "console/operator/tenants.html"
    title = _("Tenants")
    subtitle = _("Operators see counts and limits, never what a memory says. Times are in UTC.")
    table_class = TenantTable
    filterset_class = TenantFilters
    ordering = "name"
    empty = EmptyState(_("No tenants yet"), _("Create one and invite its owner."), icon="building")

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
        help_text=_("Empty follows the plan. Sweeps remove memories to keep usage below it."),
    )


class TenantForm(OwnerForm, PlanChoiceForm):
    name = forms.CharField(label=_("Name"), max_length=100)
    slug = forms.SlugField(
        label=_("Short name"),
        max_length=50,
        help_text=_("For addresses and commands: letters, digits, - and _. It cannot be changed."),
    )

    field_order = ("name", "slug", "owner", "plan", "max_memories")


class NewTenant(InvitationMixin, OperatorPage):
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


class TenantDetail(QuotaMixin, AboutTenant):
    template_name = "console/operator/tenant.html"
    form_class = QuotaForm
    edits = True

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
            unclaimed=is_unused(tenant),
            **context,
        )

    def save(self, form: QuotaForm) -> HttpResponse:
        after, given = copy(self.managed), form.cleaned_data
        after.plan, after.memory_quota = given["plan"], given["max_memories"]
        after.archive_quota = given["max_archived"]
        if question := self.confirmation(form, {self.managed: Limits.of(after)}):
            return question
        set_quota(actor=self.actor, **form.cleaned_data)
        self.success(_("The limits were saved."))
        return self.to_tenant()


class InviteOwner(InvitationMixin, AboutTenant):
    title = _("Invite the owner")
    subtitle = _("An earlier link stops working.")
    submit_label = _("Invite")
    form_class = OwnerForm

    def save(self, form: OwnerForm) -> HttpResponse:
        email = form.cleaned_data["owner"]
        return self.deliver(self.managed, *invite_first_owner(actor=self.actor, email=email))


class Close(ClosingMixin, AboutTenant):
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


class Health(OperatorPage):
    template_name = "console/operator/health.html"
    title = _("Health")
    subtitle = _("Workers, queues and schedules. Times are in UTC.")

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        lengths, now = status.queue_lengths(), timezone.now()
        workers = context.get("workers", {})
        failed = Job.objects.filter(state=JobState.FAILED, finished_at__gt=now - timedelta(days=1))
        return super().get_context_data(
            broker_is_up=lengths is not None,
            scheduler_is_alive=status.scheduler_is_alive(),
            queues=[(name, (lengths or {}).get(name), workers.get(name)) for name in status.QUEUES],
            schedules=status.schedules(),
            jobs=Job.objects.filter(state__in=UNFINISHED).aggregate(
                unfinished=Count("pk"),
                retrying=Count("pk", filter=~Q(error="")),
                oldest=Min("created_at"),
            ),
            failed=failed.count(),
            **context,
        )

    def post(self, request: HttpRequest) -> HttpResponse:
        workers = status.workers_by_queue() if status.queue_lengths() else {}
        return self.render_to_response(self.get_context_data(workers=workers, asked=True))


class JobFilters(FilterSet):
    tenant = CharFilter("tenant__slug", label=_("Tenant"))
    kind = CharFilter(label=_("Kind"))
    state = ChoiceFilter(choices=JobState.choices, label=_("State"), empty_label=_("Any"))


class JobTable(Table):
    kind = tables.Column(_("Kind"), attrs={"td": {"class": "headline"}})
    tenant = tables.Column(_("Tenant"), accessor="tenant__slug")
    state = StatusColumn(_("State"), lambda job: (job.get_state_display(), job.state))
    error = tables.Column(_("Error"))
    attempts = NumberColumn(_("Attempts"))
    created_at = TimeColumn(_("Started"))
    finished_at = TimeColumn(_("Finished"))


class Jobs(ListMixin, OperatorPage):
    title = _("Jobs")
    subtitle = _("Background work of every tenant. Times are in UTC.")
    table_class = JobTable
    filterset_class = JobFilters
    ordering = "-created_at"
    empty = EmptyState(
        _("No jobs yet"), _("Sweeps, imports and erasures show here."), icon="checklist"
    )

    def rows(self) -> QuerySet[Job]:
        return Job.objects.select_related("tenant")
