"""The policy lab: simulations, tuning and experiments."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, ClassVar

from django import forms
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.text import capfirst
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from memgov.console.frame.components import Chart, Series
from memgov.console.frame.forms import FormPage
from memgov.console.frame.views import TenantPage
from memgov.console.pages.policy import differences
from memgov.ingest.drafts import MAX_COUNT
from memgov.insights.experiments import (
    MIN_SHARE,
    VARIABLE,
    get_experiment,
    results_of,
    start_experiment,
    stop_experiment,
)
from memgov.insights.models import Simulation, Tuning
from memgov.insights.simulations import get_simulation, start_simulation, with_changes
from memgov.insights.tuning import adopt_tuning, get_tuning, start_tuning
from memgov.memories.policy.models import Policy, current_policy
from memgov.retention.models import Experiment
from memgov.retention.policies import change_policy, settings_of
from tenants.roles import Permission

MAX_RUNS_SHOWN = 8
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
MEASURES = {
    "hit_rate": (_("Hit rate"), ".1%"),
    "regret": (_("Regret"), ".1%"),
    "storage": (_("Memories for each subject"), ",.1f"),
}


class CandidateForm(forms.Form):
    """A form for a candidate policy, which is tried but not saved."""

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


def summarize_changes(changes: Mapping[str, Any]) -> str:
    """Summarise changed settings in one line.

    Lists are omitted, because the patterns to redact may name people.
    """
    parts = [
        f"{field.verbose_name} {gettext('None') if value is None else value}"
        for field in Policy._meta.concrete_fields
        if not isinstance(value := changes.get(field.name, []), list)
    ]
    return str(capfirst(", ".join(parts) or gettext("The policy in force")))


class Lab(TenantPage):
    template_name = "console/lab/bench.html"
    title = _("Policy lab")
    subtitle = _("Know what a policy would cost before it deletes anything.")

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        simulations = Simulation.objects.select_related("job").order_by("-created_at")[
            :MAX_RUNS_SHOWN
        ]
        experiments = Experiment.objects.order_by("-created_at")[:MAX_RUNS_SHOWN]
        return super().get_context_data(
            simulations=[(each, summarize_changes(each.changes)) for each in simulations],
            tunings=Tuning.objects.select_related("job").order_by("-created_at")[:MAX_RUNS_SHOWN],
            experiments=[(each, summarize_changes(each.changes)) for each in experiments],
            **context,
        )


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


def _replay_context(replay: dict[str, Any], has_changes: bool) -> dict[str, Any]:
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
        "more_lost": has_changes and outcomes["candidate"]["lost"] - outcomes["current"]["lost"],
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
            context |= _replay_context(replay, bool(study.changes))
        return super().get_context_data(
            study=study,
            result=replay,
            is_adopted=study.changes
            and study.changes.items() <= settings_of(current_policy()).items(),
            is_outdated=study.policy_version != current_policy().version,
            summary=summarize_changes(study.changes),
            differences=differences(base, with_changes(base, study.changes)),
            **context,
        )

    def post(self, request: HttpRequest) -> HttpResponse:
        study = get_simulation(self.kwargs["pk"])
        change_policy(actor=self.actor, changes=study.changes, based_on=study.policy_version)
        self.success(_("These settings are now the policy."))
        return self.redirect("policy")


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
        result = study.result or {}
        labels = {"current": _("The policy in force"), "best": _("The best found")}
        return super().get_context_data(
            study=study,
            result=result,
            checked=[{**result[name], "label": labels[name]} for name in labels if name in result],
            tried=sorted(study.tried, key=lambda trial: trial["lost"]),
            **context,
        )

    def post(self, request: HttpRequest) -> HttpResponse:
        tuning = adopt_tuning(actor=self.actor, tuning_id=self.kwargs["pk"])
        self.success(_("These settings are now the policy."))
        return self.redirect("tuning", tuning.pk)


class ExperimentForm(CandidateForm):
    names = VARIABLE
    share = forms.FloatField(
        label=_("Share of subjects"),
        help_text=_("These get the changed policy. 0.5 is half."),
        initial=0.5,
        min_value=MIN_SHARE,
        max_value=1 - MIN_SHARE,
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
            summary=summarize_changes(experiment.changes),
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
