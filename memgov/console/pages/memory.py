import json
from collections.abc import Iterator
from typing import Any

from django.http import HttpRequest, HttpResponseBase
from django.utils import timezone
from django.utils.formats import date_format
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from memgov.audit.models import Event
from memgov.console.frame.charts import Chart, Series, value_thresholds
from memgov.console.frame.disclosure import VIEWED
from memgov.console.frame.lists import Action
from memgov.console.frame.views import TenantPage
from memgov.console.pages import actions as do
from memgov.console.pages.memories import standing_badges
from memgov.ingest.edit import roll_back_memory, versions_of
from memgov.knowledge.conflicts import disputed_among
from memgov.knowledge.graph import facts_seen_by
from memgov.memories.guards import Guard
from memgov.memories.models import Derivation, Memory, Mention, Reason, State
from memgov.memories.outlook import decay_curve
from memgov.retention.explanation import Explanation, explain
from memgov.retention.models import Decision
from memgov.text.rating.reasons import REASONS
from tenants.roles import Permission

# An event that is missing here shows under its code.
EVENTS = {
    "memory.created": _("Written"),
    "memory.reinforced": _("Said again"),
    "memory.edited": _("Edited"),
    "memory.rolled_back": _("Rolled back"),
    "memory.confirmed": _("Confirmed"),
    "memory.called_wrong": _("Called wrong"),
    "memory.missed": _("Missed by an agent"),
    "memory.reclassified": _("Given another class"),
    "memory.demoted": _("Demoted"),
    "memory.observed_again": _("Observed again"),
    "memory.queued": _("Queued"),
    "memory.reactivated": _("Active again"),
    "memory.archived": _("Archived"),
    "memory.quarantined": _("Quarantined"),
    "memory.deleted": _("Deleted"),
    "memory.restored": _("Restored"),
    "memory.flagged": _("Flagged for repair"),
    "flag.dismissed": _("Flag dismissed"),
    "conflict.found": _("Found to conflict with an earlier memory"),
    "conflict.resolved": _("Conflict decided"),
    "review.assigned": _("Assigned for review"),
    "review.first_approval": _("Approved by a first reviewer"),
    "review.decided": _("Reviewed"),
    "review.undone": _("Review undone"),
}
_CAUSES: dict[str, StrOrPromise] = dict([*Reason.choices, *Decision.choices])


def _entry(event: Event, note: str) -> dict[str, Any]:
    cause = event.data.get("reason") or event.data.get("decision")
    said = _CAUSES.get(cause, "")
    if "protected" in event.data and event.action == "memory.edited":
        said = _("Protected") if event.data["protected"] else _("No longer protected")
    return {
        "event": event,
        "what": EVENTS.get(event.action, event.action),
        "why": said,
        "note": note,
    }


def _offered(memory: Memory) -> Iterator[Action]:
    state = memory.standing(timezone.now())[0]
    if state != State.ACTIVE:
        yield do.RESTORE
    if state != State.DELETED:
        yield from (do.CONFIRM, do.UNPROTECT if memory.protected else do.PROTECT)
        if state not in (State.ARCHIVED, State.QUARANTINED):
            yield from (do.ARCHIVE, do.QUARANTINE)
        yield do.DELETE


def _curve(found: Explanation) -> Chart:
    points = decay_curve(found.memory, found.policy, found.at)
    return Chart(
        "line",
        str(_("Its value and confidence over the next six months, if nobody uses it")),
        [date_format(timezone.localdate(point.at), "MONTH_DAY_FORMAT") for point in points],
        [
            Series(str(_("Value")), [round(point.value, 4) for point in points]),
            Series(str(_("Confidence")), [round(p.confidence, 4) for p in points], "purple", True),
        ],
        value_thresholds(found.policy),
        top=1,
    )


class MemoryPage(TenantPage):
    template_name = "console/memories/detail.html"
    title = _("Memory")
    nav = "memories"
    change_permission = Permission.EDIT_MEMORIES

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        found = explain(actor=self.actor, memory_id=self.kwargs["pk"])
        memory, policy, score = found.memory, found.policy, found.assessment.score
        weighed = {
            "importance": (policy.alpha, score.importance),
            "dynamic": (policy.beta, score.dynamic),
            "frequency": (policy.gamma, score.frequency),
        }
        metadata = memory.metadata and json.dumps(memory.metadata, indent=2, ensure_ascii=False)
        mentions = Mention.objects.filter(memory=memory).select_related("subject")
        disputed = bool(disputed_among(self.actor, [memory.pk]))
        return super().get_context_data(
            memory=memory,
            found=found,
            badges=standing_badges(memory, disputed=disputed),
            disputed=disputed,
            entities=dict(
                facts_seen_by(self.actor).filter(memory=memory).values_list("entity", "name")
            ),
            reason=_CAUSES.get(memory.standing(found.at)[1]),
            guards=[Guard(guard).label for guard in found.assessment.guards],
            parts={
                name: {"weight": weight, "part": part, "share": weight * part}
                for name, (weight, part) in weighed.items()
            },
            rated=[REASONS.get(code, code) for code in memory.importance_reasons],
            confidence=memory.current_confidence(policy, found.at),
            curve=_curve(found),
            history=[_entry(*item) for item in found.history[::-1] if item[0].action != VIEWED],
            versions=versions_of(memory)[-2::-1],
            metadata=metadata,
            mentions=[mention.subject for mention in mentions],
            sources=Derivation.objects.filter(memory=memory).values_list("source", flat=True),
            actions=list(_offered(memory)),
            **context,
        )

    def post(self, request: HttpRequest) -> HttpResponseBase:
        action, memory_id = request.POST.get("action", ""), self.kwargs["pk"]
        if action not in do.NAMES:
            return self.http_method_not_allowed(request)
        do.carry_out(self, action, [memory_id])
        return self.redirect("memory", memory_id)


class RollBackMemory(TenantPage):
    http_method_names = ["post"]
    permission = Permission.EDIT_MEMORIES

    def post(self, request: HttpRequest) -> HttpResponseBase:
        memory_id, version = self.kwargs["pk"], self.kwargs["version"]
        roll_back_memory(actor=self.actor, memory_id=memory_id, version=version)
        self.success(_("It now says what version %(version)s said.") % {"version": version})
        return self.redirect("memory", memory_id)
