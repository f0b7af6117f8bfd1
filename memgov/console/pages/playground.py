from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from memgov.console.frame.forms import refusals_on
from memgov.console.frame.views import TenantPage
from memgov.console.pages.memories import standing_badges
from memgov.knowledge.conflicts import disputed_among
from memgov.knowledge.expansion import expand_hits
from memgov.search.pipeline import search
from memgov.search.query import DEFAULT_LIMIT, Hit, SearchQuery
from tenants.actors import Actor
from tenants.models import ApiKey
from tenants.roles import Permission

FACTORS = {
    "value": _("value"),
    "confidence": _("confidence"),
    "speaker": _("named speaker"),
    "date": _("named date"),
    "state": _("demoted"),
    "relation": _("related entity"),
    "newer": _("newer statement"),
    "repeat": _("repeats a better result"),
}


class RecallForm(forms.Form):
    query = forms.CharField(label=_("Question"), max_length=1000, widget=forms.SearchInput)
    subject = forms.CharField(label=_("Subject"), max_length=200, required=False)
    agent = forms.CharField(label=_("As agent"), max_length=200, required=False)
    limit = forms.IntegerField(
        label=_("Results"),
        min_value=1,
        max_value=50,
        required=False,
        widget=forms.NumberInput({"placeholder": DEFAULT_LIMIT}),
    )
    include_archived = forms.BooleanField(label=_("Include the archive"), required=False)
    include_superseded = forms.BooleanField(label=_("Include what is superseded"), required=False)


class Playground(TenantPage):
    template_name = "console/memories/playground.html"
    title = _("Playground")
    subtitle = _("What an agent would recall, and why. Nothing here counts as use.")
    permission = Permission.VIEW_CONTENT

    def recall(self, asked: dict[str, Any]) -> list[Hit]:
        # A key that is never saved, so that the search sees just what an agent's would.
        agent = Actor.of_key(ApiKey(tenant=self.tenant, agent=asked["agent"]))
        query = SearchQuery(
            text=asked["query"],
            subject=asked["subject"] or None,
            limit=asked["limit"] or DEFAULT_LIMIT,
            include_archived=asked["include_archived"],
            include_superseded=asked["include_superseded"],
        )
        return list(search(actor=agent, query=query, expand=expand_hits, record=False).hits)

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        form, hits = RecallForm(self.request.GET or None), []
        if form.is_valid():
            with refusals_on(form):
                hits = self.recall(form.cleaned_data)
        disputed = disputed_among(self.actor, [hit.memory.pk for hit in hits])
        results = [
            {
                "hit": hit,
                "badges": standing_badges(hit.memory, disputed=hit.memory.pk in disputed),
                "factors": [(FACTORS.get(n, n), f) for n, f in hit.explanation.factors.items()],
            }
            for hit in hits
        ]
        return super().get_context_data(form=form, results=results, **context)
