"""The analyst's page: counts of subjects with noise, and the privacy budget."""

from typing import Any

from django import forms
from django.http import HttpResponseBase
from django.utils.translation import gettext_lazy as _

from memgov.console.frame.forms import FormPage
from memgov.insights.statistics import budget
from memgov.insights.statistics.models import Answer, GroupBy
from memgov.memories.models import TtlClass
from memgov.memories.policy.models import current_policy
from tenants.roles import Permission

MAX_ANSWERS_SHOWN = 10


class QuestionForm(forms.Form):
    group_by = forms.ChoiceField(label=_("Count subjects by"), choices=GroupBy.choices)
    epsilon = forms.FloatField(
        label=_("Budget to spend (epsilon)"),
        initial=budget.DEFAULT_EPSILON,
        min_value=budget.MIN_EPSILON,
        max_value=budget.MAX_EPSILON,
        help_text=_("More gives less noise, and shows smaller groups."),
    )
    max_groups = forms.IntegerField(
        label=_("Groups for each subject"),
        required=False,
        min_value=1,
        max_value=budget.MAX_GROUPS,
        help_text=_("Empty for 3, or for every class or month. More gives more noise."),
    )


def _card(answer: Answer) -> dict[str, Any]:
    names = dict(TtlClass.choices) if answer.group_by == GroupBy.CLASS else {}
    rows = [(names.get(row["group"], row["group"]), row["subjects"]) for row in answer.results]
    return {"answer": answer, "rows": rows, "largest": max([1, *(count for _name, count in rows)])}


class Statistics(FormPage):
    template_name = "console/lab/statistics.html"
    title = _("Statistics")
    subtitle = _("Counts of subjects, with noise that hides each single person.")
    permission = Permission.STATISTICS
    form_class = QuestionForm
    submit_label = _("Count them")

    def save(self, form: QuestionForm) -> HttpResponseBase:
        answer = budget.ask(actor=self.actor, **form.cleaned_data)
        return self.redirect("statistics", answer=answer.pk)

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        asked = self.request.GET.get("answer")
        answers = sorted(budget.todays_answers(), key=lambda a: (str(a.pk) != asked, -a.pk))
        return super().get_context_data(
            cards=list(map(_card, answers[:MAX_ANSWERS_SHOWN])),
            left=budget.budget_left(),
            total=current_policy().privacy_budget,
            **context,
        )
