from typing import Any

from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext_lazy as _

from memgov.console.frame.views import TenantPage
from memgov.insights.tuning import adopt_tuning, get_tuning, start_tuning
from tenants.roles import Permission


class Tune(TenantPage):
    http_method_names = ["post"]
    permission = Permission.MANAGE_POLICY

    def post(self, request: HttpRequest) -> HttpResponse:
        return self.redirect("tuning", start_tuning(actor=self.actor).pk)


class TuningReport(TenantPage):
    template_name = "console/lab/tuning.html"
    title = _("Tuning")
    nav = "lab"
    change_permission = Permission.MANAGE_POLICY

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        study = get_tuning(self.kwargs["pk"])
        finding = study.result or {}
        labels = {"current": _("The policy in force"), "best": _("The best found")}
        return super().get_context_data(
            study=study,
            finding=finding,
            checked=[
                {**finding[name], "label": labels[name]} for name in labels if name in finding
            ],
            tried=sorted(study.tried, key=lambda trial: trial["lost"]),
            **context,
        )

    def post(self, request: HttpRequest) -> HttpResponse:
        tuning = adopt_tuning(actor=self.actor, tuning_id=self.kwargs["pk"])
        self.success(_("These settings are now the policy."))
        return self.redirect("tuning", tuning.pk)
