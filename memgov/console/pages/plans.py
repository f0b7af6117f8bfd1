from functools import cached_property
from typing import Any

from django import forms
from django.db.models import Count, QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from django.utils.translation import gettext_lazy as _

from memgov.accounts.operators import operator_id
from memgov.accounts.plans import delete_plan, save_plan
from memgov.console.frame.components import NumberColumn, Table
from memgov.console.frame.forms import Editing
from memgov.console.frame.lists import Action, Empty, Listing
from memgov.console.frame.pieces import LinkColumn
from memgov.console.frame.views import OperatorPage
from tenants.models import Plan


class Limit(forms.IntegerField):
    def __init__(self, **options: Any) -> None:
        super().__init__(**{"min_value": 1, "max_value": 2_000_000_000, **options})


class PlanTable(Table):
    name = LinkColumn(_("Plan"), "operator-plan")
    max_memories = NumberColumn(_("Memories"))
    requests_per_minute = NumberColumn(_("Requests a minute"), default=_("No limit"))
    tenant_count = NumberColumn(_("Tenants"))


class Plans(Listing, OperatorPage):
    template_name = "console/operator/plans.html"
    title = _("Plans")
    subtitle = _("The limits that a tenant has, unless you give it its own.")
    table_class = PlanTable
    ordering = "max_memories"
    empty = Empty(_("No plans yet"), icon="stack-2")
    actions = (
        Action(
            "delete", _("Delete"), icon="trash", confirm=_("Delete these plans?"), destructive=True
        ),
    )

    def rows(self) -> QuerySet[Plan]:
        return Plan.objects.annotate(tenant_count=Count("tenants"))

    def act(self, action: str, ids: list[Any], fields: dict[str, Any]) -> None:
        for plan in Plan.objects.filter(pk__in=ids):
            delete_plan(plan=plan)
        self.success(_("The plans were deleted."))


class PlanForm(forms.Form):
    name = forms.SlugField(label=_("Name"), max_length=50, help_text=_("Letters, digits, - and _."))
    max_memories = Limit(label=_("Quota of memories"))
    requests_per_minute = Limit(
        label=_("Requests a minute"), required=False, help_text=_("Empty for no limit.")
    )


class EditPlan(Editing, OperatorPage):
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
        save_plan(operator=operator_id(self.user), plan=self.plan, **form.cleaned_data)
        self.success(_("The plan was saved."))
        return self.redirect("operator-plans")
