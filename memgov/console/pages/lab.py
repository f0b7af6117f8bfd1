from datetime import datetime
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from memgov.console.frame.charts import Chart, Series
from memgov.console.frame.views import TenantPage
from memgov.console.pages.candidate import CandidateForm, CandidatePage, in_brief
from memgov.console.pages.policy import differences
from memgov.ingest.drafts import MAX_COUNT
from memgov.insights.candidates import changed
from memgov.insights.experiments import VARIABLE
from memgov.insights.simulations import get_simulation, start_simulation
from memgov.retention.policies import change_policy
from tenants.roles import Permission

# Each policy's name, and the tone and dashes of its line.
LINES = {
    "candidate": (_("This policy"), "blue", False),
    "current": (_("The policy in force"), "green", False),
    "keep_everything": (_("Keep everything"), "purple", True),
    "fifo": (_("Oldest first (FIFO)"), "orange", False),
    "lru": (_("Least recently used (LRU)"), "red", False),
    "lfu": (_("Least often used (LFU)"), "orange", True),
    "importance": (_("Importance alone"), "green", True),
    "frequency_recency_utility": (_("Frequency × recency × utility"), "purple", False),
}


class SimulationForm(CandidateForm):
    names = (
        *VARIABLE,
        *("protect_at", "task_ttl_days", "environment_ttl_days", "ignored_limit"),
        *("archive_unused_days", "max_age_days"),
    )
    max_memories = forms.IntegerField(
        label=_("Quota"),
        help_text=_("Replay under another quota. Empty for the real one."),
        min_value=1,
        max_value=MAX_COUNT,
        required=False,
    )


class Simulate(CandidatePage):
    title = _("Replay a policy")
    subtitle = _("It runs on your recorded history, and changes nothing.")
    form_class = SimulationForm
    submit_label = _("Replay")

    def save(self, form: SimulationForm) -> HttpResponse:
        simulation = start_simulation(
            actor=self.actor, changes=form.changes(), max_memories=form.cleaned_data["max_memories"]
        )
        return self.redirect("simulation", simulation.pk)


def _chart(replay: dict[str, Any], figure: str, description: Any, names: list[str]) -> Chart:
    days = [f"{timezone.localtime(datetime.fromisoformat(at)):%Y-%m-%d}" for at in replay["sweeps"]]
    lines = [
        (each[figure], *LINES[each["name"]]) for each in replay["policies"] if each["name"] in names
    ]
    series = [Series(str(label), values, tone, dashed) for values, label, tone, dashed in lines]
    return Chart("line", str(description), days, series)


def _findings(replay: dict[str, Any], has_changes: bool) -> dict[str, Any]:
    outcomes = {
        each["name"]: {
            **each,
            "label": LINES[each["name"]][0],
            "saved": 100 * each["storage_saved"],
        }
        for each in replay["policies"]
        if has_changes or each["name"] != "current"
    }
    losing = [name for name in outcomes if name != "keep_everything"]
    keeping = [name for name in ("candidate", "current", "keep_everything") if name in outcomes]
    return {
        "outcomes": outcomes,
        "lost_chart": _chart(replay, "lost_by_sweep", _("Lost, and needed later"), losing),
        "kept_chart": _chart(replay, "kept_by_sweep", _("Memories kept"), keeping),
    }


class SimulationReport(TenantPage):
    template_name = "console/lab/simulation.html"
    title = _("Replay")
    nav = "lab"
    change_permission = Permission.MANAGE_POLICY

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        study = get_simulation(self.kwargs["pk"])
        replay, base = study.replay or {}, study.base
        if replay.get("enough_history"):
            context |= _findings(replay, bool(study.changes))
        return super().get_context_data(
            study=study,
            finding=replay,
            brief=in_brief(study.changes),
            differences=differences(base, changed(base, study.changes)),
            **context,
        )

    def post(self, request: HttpRequest) -> HttpResponse:
        study = get_simulation(self.kwargs["pk"])
        change_policy(actor=self.actor, changes=study.changes, based_on=study.policy_version)
        self.success(_("These settings are now the policy."))
        return self.redirect("policy")
