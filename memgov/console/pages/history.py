from typing import Any

import django_tables2 as tables
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.template.loader import render_to_string
from django.utils.html import format_html_join
from django.utils.translation import gettext_lazy as _

from memgov.console.frame.components import ActorColumn, Table, TimeColumn
from memgov.console.frame.lists import ListPage
from memgov.console.frame.views import TenantPage
from memgov.console.pages.policy import differences
from memgov.console.pages.preview import preview_page
from memgov.memories.policy.models import Policy
from memgov.retention.policies import roll_back_policy
from tenants.roles import Permission


class VersionTable(Table):
    version = tables.Column(_("Version"))
    changes = tables.Column(_("Changes"), orderable=False, attrs={"td": {"class": "excerpt"}})
    created_by = ActorColumn(_("By"))
    created_at = TimeColumn(_("When"))
    standing = tables.Column(
        _("Standing"), empty_values=(), orderable=False, exclude_from_export=True
    )

    def render_changes(self, value: list[Any]) -> str:
        return format_html_join("", "<div>{}: {} → <strong>{}</strong></div>", value)

    def value_changes(self, value: list[Any]) -> str:
        return "; ".join("{}: {} → {}".format(*change) for change in value)

    def render_standing(self, record: Policy) -> str:
        context = {**self.view.frame(), "policy": record}
        return render_to_string("console/policy/standing.html", context, self.view.request)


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
