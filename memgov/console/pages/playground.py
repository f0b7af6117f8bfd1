"""The playground: what an agent would get from a search and in its context."""

from dataclasses import replace
from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from memgov.console.frame.forms import service_errors_on
from memgov.console.frame.views import TenantPage
from memgov.console.pages.memories import state_badges
from memgov.knowledge.background import Reason
from memgov.knowledge.conflicts import disputed_among
from memgov.knowledge.context import DEFAULT_TOKENS, MAX_TOKENS, build_context
from memgov.knowledge.expansion import expand_hits
from memgov.search.pipeline import search
from memgov.search.query import DEFAULT_LIMIT, SearchQuery
from tenants.actors import Actor
from tenants.models import ApiKey
from tenants.names import canonical_name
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
REASONS = {
    Reason.SAFETY: _("Safety or health"),
    Reason.RULE: _("Standing rule"),
    Reason.KNOWLEDGE: _("Approved knowledge"),
    Reason.PROTECTED: _("Protected"),
    Reason.BUFFER: _("Said in this conversation"),
    Reason.LASTING: _("Lasting preference or fact"),
    Reason.MATCH: _("Matches the question"),
}


class RecallForm(forms.Form):
    query = forms.CharField(
        label=_("Question"), max_length=1000, required=False, widget=forms.SearchInput
    )
    subject = forms.CharField(label=_("Subject"), max_length=200, required=False)
    agent = forms.CharField(label=_("As agent"), max_length=200, required=False)
    conversation = forms.CharField(label=_("Conversation"), max_length=200, required=False)
    max_tokens = forms.IntegerField(
        label=_("Tokens"),
        min_value=1,
        max_value=MAX_TOKENS,
        required=False,
        widget=forms.NumberInput({"placeholder": DEFAULT_TOKENS}),
    )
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

    def results(
        self, agent: Actor, query: SearchQuery, data: dict[str, Any]
    ) -> list[dict[str, Any]]:
        query = replace(
            query,
            limit=data["limit"] or DEFAULT_LIMIT,
            include_archived=data["include_archived"],
            include_superseded=data["include_superseded"],
        )
        hits = search(actor=agent, query=query, expand=expand_hits, record=False).hits
        disputed = disputed_among(self.actor, [hit.memory.pk for hit in hits])
        return [
            {
                "hit": hit,
                "badges": state_badges(hit.memory, disputed=hit.memory.pk in disputed),
                "factors": [(FACTORS.get(n, n), f) for n, f in hit.explanation.factors.items()],
            }
            for hit in hits
        ]

    def prompt(self, agent: Actor, query: SearchQuery, max_tokens: int) -> dict[str, Any]:
        context = build_context(actor=agent, query=query, max_tokens=max_tokens, record=False)
        rows = [
            {
                "section": line.section,
                "line": line,
                "text": self.disclosure.quote(line.memory, line.text),
                "reason": REASONS[line.reason],
            }
            for line in context.lines
        ]
        return {"context": context, "rows": rows, "max_tokens": max_tokens}

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        form = RecallForm(self.request.GET or None)
        if form.is_valid():
            data = form.cleaned_data
            # Use an unsaved key, so that the page shows exactly what an agent's would get.
            agent = Actor.of_key(ApiKey(tenant=self.tenant, agent=canonical_name(data["agent"])))
            query = SearchQuery(
                text=data["query"],
                subject=data["subject"] or None,
                conversation=data["conversation"] or None,
            )
            with service_errors_on(form):
                context["prompt"] = self.prompt(agent, query, data["max_tokens"] or DEFAULT_TOKENS)
                context["results"] = self.results(agent, query, data) if query.text else []
        return super().get_context_data(form=form, **context)
