from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext_lazy as _

from memgov.console.frame.views import TenantPage
from memgov.console.pages.candidate import CandidateForm, CandidatePage, in_brief
from memgov.insights.experiments import (
    LEAST_SHARE,
    VARIABLE,
    get_experiment,
    results_of,
    start_experiment,
    stop_experiment,
)
from tenants.roles import Permission

MEASURES = {
    "hit_rate": (_("Hit rate"), ".1%"),
    "regret": (_("Regret"), ".1%"),
    "storage": (_("Memories for each subject"), ",.1f"),
}


class ExperimentForm(CandidateForm):
    names = VARIABLE
    share = forms.FloatField(
        label=_("Share of subjects"),
        help_text=_("These get the changed policy. 0.5 is half."),
        initial=0.5,
        min_value=LEAST_SHARE,
        max_value=1 - LEAST_SHARE,
    )


class StartExperiment(CandidatePage):
    title = _("Start an experiment")
    subtitle = _("Sweeps will really apply these settings, to a random share of your subjects.")
    form_class = ExperimentForm
    submit_label = _("Start an experiment")

    def save(self, form: ExperimentForm) -> HttpResponse:
        experiment = start_experiment(
            actor=self.actor, changes=form.changes(), share=form.cleaned_data["share"]
        )
        return self.redirect("experiment", experiment.pk)


def _cells(measure: dict[str, Any], style: str) -> list[dict[str, str]]:
    return [
        {part: format(value, f"{sign}z{style}") for part, value in (measure[side] or {}).items()}
        for side, sign in (("control", ""), ("trial", ""), ("difference", "+"))
    ]


class ExperimentReport(TenantPage):
    template_name = "console/lab/experiment.html"
    title = _("Experiment")
    nav = "lab"
    change_permission = Permission.MANAGE_POLICY

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        experiment = get_experiment(self.kwargs["pk"])
        results = results_of(experiment)
        measures = [
            (label, _cells(results[name], style), results[name]["clear"])
            for name, (label, style) in MEASURES.items()
        ]
        return super().get_context_data(
            experiment=experiment,
            brief=in_brief(experiment.changes),
            results=results,
            measures=measures,
            **context,
        )

    def post(self, request: HttpRequest) -> HttpResponse:
        adopt = request.POST.get("action") == "adopt"
        stop_experiment(actor=self.actor, experiment_id=self.kwargs["pk"], adopt=adopt)
        if adopt:
            self.success(_("These settings are now the policy."))
        return self.redirect("experiment", self.kwargs["pk"])
