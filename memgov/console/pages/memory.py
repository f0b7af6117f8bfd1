"""Pages that show, add, edit and roll back one memory."""

import csv
import json
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.utils import timezone
from django.utils.formats import date_format
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise
from rest_framework.serializers import ValidationError

from memgov.audit.models import Event
from memgov.console.frame.components import Chart, Series, value_thresholds
from memgov.console.frame.disclosure import VIEWED
from memgov.console.frame.forms import FormPage
from memgov.console.frame.lists import Action, NoteForm
from memgov.console.frame.views import TenantPage
from memgov.console.pages import memories as do
from memgov.console.pages.entity_names import own_names
from memgov.console.pages.memories import state_badges
from memgov.core.errors import InvalidError
from memgov.core.inputs import to_service_error
from memgov.ingest.drafts import Effect, MemoryChangesSerializer, parse_draft
from memgov.ingest.edit import edit_memory, roll_back_memory, versions_of
from memgov.ingest.repair.displaced import displaced
from memgov.ingest.write import write_memories
from memgov.knowledge.conflicts import disputed_among
from memgov.knowledge.graph import facts_seen_by
from memgov.media.files import files_of
from memgov.media.models import MediaLink
from memgov.memories.guards import FREEZING, Guard
from memgov.memories.models import DORMANT, Derivation, Memory, Mention, Reason, State, TtlClass
from memgov.memories.policy.models import current_policy
from memgov.memories.value import decay_curve
from memgov.memories.visibility import get_memory
from memgov.retention.explanation import Explanation, explain
from memgov.retention.forecast.next_step import NextStep
from memgov.retention.models import Decision, Rule
from memgov.retention.restore import is_too_old, restore_memories
from memgov.text.reasons import REASONS
from tenants.roles import Permission

# The label of each audit action. One that is missing here is displayed as its code.
EVENTS = {
    "memory.created": _("Written"),
    "memory.reinforced": _("Said again"),
    "memory.edited": _("Edited"),
    "memory.rolled_back": _("Rolled back"),
    "memory.confirmed": _("Confirmed"),
    "memory.kept": _("Kept"),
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
    "media.added": _("File added"),
    "media.viewed": _("File opened"),
    "flag.dismissed": _("Flag dismissed"),
    "conflict.found": _("Found to conflict with an earlier memory"),
    "conflict.resolved": _("Conflict decided"),
    "review.assigned": _("Assigned for review"),
    "review.first_approval": _("Approved by a first reviewer"),
    "review.decided": _("Reviewed"),
    "review.undone": _("Review undone"),
}
_CAUSES: dict[str, StrOrPromise] = dict([*Reason.choices, *Decision.choices])

_CLASSES = [choice for choice in TtlClass.choices if choice[0] != TtlClass.EPHEMERAL]


def _entry(event: Event, note: str) -> dict[str, Any]:
    cause = event.data.get("reason") or event.data.get("decision")
    why = _CAUSES.get(cause, "")
    if "protected" in event.data and event.action == "memory.edited":
        why = _("Protected") if event.data["protected"] else _("No longer protected")
    return {
        "event": event,
        "what": EVENTS.get(event.action, event.action),
        "why": why,
        "note": note,
    }


def _available_actions(memory: Memory) -> Iterator[Action]:
    state = memory.effective_state(timezone.now())[0]
    is_final = is_too_old(memory, current_policy(), timezone.now())
    if state != State.ACTIVE and not (is_final and state in DORMANT):
        yield do.RESTORE
    if state != State.DELETED:
        yield from (do.CONFIRM, do.UNPROTECT if memory.protected else do.PROTECT)
        if state not in (State.ARCHIVED, State.QUARANTINED):
            yield from (do.ARCHIVE, do.QUARANTINE)
        question = _("Delete? It is past the legal limit of age, so it cannot be restored.")
        yield replace(do.DELETE, confirm=question) if is_final else do.DELETE


def _grounds(step: NextStep) -> list[StrOrPromise]:
    grounds = [_CAUSES[step.reason]] if step.reason else []
    # These two rules only repeat the reason.
    if step.rule and step.rule not in (Rule.MAX_AGE, Rule.SUPERSEDED):
        grounds.append(Rule(step.rule).label)
    return grounds


def _decay_chart(found: Explanation) -> Chart:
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
        wait = "forecast" in self.request.GET
        found = explain(actor=self.actor, memory_id=self.kwargs["pk"], wait=wait)
        memory, policy, score = found.memory, found.policy, found.assessment.score
        weighted = {
            "importance": (policy.alpha, score.importance),
            "dynamic": (policy.beta, score.dynamic),
            "frequency": (policy.gamma, score.frequency),
        }
        metadata = memory.metadata and json.dumps(memory.metadata, indent=2, ensure_ascii=False)
        mentions = Mention.objects.filter(memory=memory).select_related("subject")
        disputed = bool(disputed_among(self.actor, [memory.pk]))
        entities = facts_seen_by(self.actor).filter(memory=memory).values_list("entity", "name")
        names, step = own_names(self.actor, [memory]), found.next
        return super().get_context_data(
            memory=memory,
            file_link=MediaLink.objects.filter(
                memory=memory, file__in=files_of(self.actor)
            ).first(),
            found=found,
            badges=state_badges(memory, disputed=disputed),
            disputed=disputed,
            entities={entity: names.get(entity, name) for entity, name in entities},
            why=step and _grounds(step),
            displaced=list(displaced(self.actor, [memory.pk])),
            valid_until=memory.valid_until(found.at),
            reason=_CAUSES.get(memory.effective_state(found.at)[1]),
            guards=[
                Guard(guard).label
                for guard in found.assessment.guards
                if memory.state != State.DELETED or guard in FREEZING
            ],
            parts={
                name: {"weight": weight, "part": part, "share": weight * part}
                for name, (weight, part) in weighted.items()
            },
            rated=[REASONS.get(code, code) for code in memory.importance_reasons],
            confidence=memory.current_confidence(policy, found.at),
            curve=_decay_chart(found),
            history=[_entry(*item) for item in found.history[::-1] if item[0].action != VIEWED],
            versions=versions_of(memory)[-2::-1],
            metadata=metadata,
            mentions=[mention.subject for mention in mentions],
            sources=Derivation.objects.filter(memory=memory).values_list("source", flat=True),
            actions=list(_available_actions(memory)),
            **context,
        )

    def post(self, request: HttpRequest) -> HttpResponseBase:
        action, memory_id = request.POST.get("action", ""), self.kwargs["pk"]
        if action not in do.NAMES:
            return self.http_method_not_allowed(request)
        form, memory = NoteForm(request.POST), get_memory(self.actor, memory_id, backups=True)
        if not form.is_valid():
            raise InvalidError(str(form.errors["note"][0]))
        ids = [memory.pk]
        if action == do.REINSTATE.name:
            ids = list(displaced(self.actor, ids).values_list("pk", flat=True))
        do.apply_action(self, action, ids, form.cleaned_data["note"], offer=False)
        return self.redirect("memory", memory_id)


class RollBackMemory(TenantPage):
    http_method_names = ["post"]
    permission = Permission.EDIT_MEMORIES

    def post(self, request: HttpRequest) -> HttpResponseBase:
        memory_id, version = self.kwargs["pk"], self.kwargs["version"]
        roll_back_memory(actor=self.actor, memory_id=memory_id, version=version)
        self.success(_("It now says what version %(version)s said.") % {"version": version})
        return self.redirect("memory", memory_id)


# Adding and editing a memory. The API's serializers validate the form's data.


class ProseField(forms.CharField):
    widget = forms.Textarea({"rows": 5})

    def to_python(self, value: Any) -> str:
        """Convert the CR LF line breaks that browsers send."""
        return str(super().to_python(value)).replace("\r\n", "\n")


class NamesField(forms.CharField):
    """Names with commas between them. One that has a comma is in quotes, as in CSV."""

    def prepare_value(self, value: Any) -> Any:
        if not isinstance(value, list):
            return value
        quoted = ('"{}"'.format(n.replace('"', '""')) if {",", '"'} & {*n} else n for n in value)
        return ", ".join(quoted)

    def clean(self, value: Any) -> list[str]:
        names = next(
            csv.reader([" ".join(super().clean(value).splitlines())], skipinitialspace=True)
        )
        return [name.strip() for name in names if name.strip()]


class ObjectField(forms.JSONField):
    widget = forms.Textarea({"rows": 3, "class": "font-monospace"})

    def prepare_value(self, value: Any) -> Any:
        return super().prepare_value(value) if value else ""


def _fraction_field(label: Any, help_text: Any) -> forms.FloatField:
    return forms.FloatField(
        label=label, help_text=help_text, min_value=0, max_value=1, required=False
    )


class MemoryForm(forms.Form):
    content = ProseField(label=_("What to remember"))
    ttl_class = forms.ChoiceField(
        label=_("Class"),
        choices=[("", _("Let memgov choose")), *_CLASSES],
        required=False,
        help_text=_("Tasks and environment facts expire; preferences and general ones do not."),
    )
    expires_at = forms.DateTimeField(
        label=_("Expires"),
        required=False,
        widget=forms.DateTimeInput({"type": "datetime-local"}, "%Y-%m-%dT%H:%M"),
        help_text=_("Empty follows the class."),
    )
    importance = _fraction_field(
        _("Importance"), _("From 0 (chatter) to 1 (lasting). Rated if left empty.")
    )
    confidence = _fraction_field(
        _("Confidence"), _("0.95 if the person said so; 0.6 if it was inferred.")
    )
    tags = NamesField(
        label=_("Tags"),
        required=False,
        help_text=_('Separated by commas. Quote one that has a comma: "a, b".'),
    )
    mentions = NamesField(
        label=_("Other subjects that it names"),
        required=False,
        help_text=_("Separated by commas. Erasing one of them erases it."),
    )
    entity = forms.CharField(
        label=_("Entity"), required=False, help_text=_("The person or thing whose card it is on.")
    )
    attribute = forms.CharField(
        label=_("Attribute"),
        required=False,
        help_text=_("What it tells of the entity, such as owner. Another value then conflicts."),
    )
    event = forms.CharField(
        label=_("Event"),
        required=False,
        help_text=_("What happened, such as bought:phone. Patterns are found among these."),
    )
    metadata = ObjectField(label=_("Metadata"), required=False, help_text=_("A JSON object."))


class NewMemoryForm(MemoryForm):
    subject = forms.CharField(
        label=_("Subject"), required=False, help_text=_("Whom it is about. Empty for tenant-wide.")
    )
    agent = forms.CharField(label=_("Agent"), required=False, help_text=_("Empty for every agent."))
    field_order = ["content", "subject", "agent"]


class EditMemoryForm(MemoryForm):
    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.fields["ttl_class"] = forms.ChoiceField(label=_("Class"), choices=TtlClass.choices)
        self.fields["importance"].help_text = _("From 0 (chatter) to 1 (lasting).")
        self.fields["importance"].required = self.fields["confidence"].required = True


class AddMemory(FormPage):
    template_name = "console/memories/form.html"
    title = _("Add a memory")
    nav = "memories"
    permission = Permission.EDIT_MEMORIES
    form_class = NewMemoryForm

    def save(self, form: NewMemoryForm) -> HttpResponse:
        given = {name: value for name, value in form.cleaned_data.items() if value not in ("", [])}
        (written,) = write_memories(actor=self.actor, drafts=[parse_draft(given)])
        is_new = written.effect == Effect.CREATED
        self.success(_("Remembered.") if is_new else _("This was known, and is now reinforced."))
        return self.redirect("memory", written.memory_id)


class EditMemory(FormPage):
    template_name = "console/memories/form.html"
    title = _("Edit the memory")
    subtitle = _("What it says now is kept as a version.")
    nav = "memories"
    permission = Permission.EDIT_MEMORIES
    form_class = EditMemoryForm

    @cached_property
    def memory(self) -> Memory:
        # One that was deleted while the form was open can still be saved, which restores it.
        return get_memory(self.actor, self.kwargs["pk"], backups=self.request.method == "POST")

    edits = True

    def cancel_url(self) -> str:
        return self.url("memory", self.memory.pk)

    def render_form(self, form: forms.BaseForm, **context: Any) -> HttpResponse:
        self.disclosure.content(self.memory)
        return super().render_form(form, **context)

    def form_options(self) -> dict[str, Any]:
        self.require(Permission.VIEW_CONTENT)
        memory = self.memory
        mentions = Mention.objects.filter(memory=memory).select_related("subject").order_by("pk")
        copied = ("content", "ttl_class", "importance", "confidence", "metadata")
        initial = {
            name: getattr(memory, name) for name in (*copied, "event", "entity", "attribute")
        }
        initial["tags"] = memory.tags
        initial["mentions"] = [mention.subject.name for mention in mentions]
        if memory.expiry_given and memory.expires_at:
            initial["expires_at"] = f"{timezone.localtime(memory.expires_at):%Y-%m-%dT%H:%M}"
        return {"initial": initial}

    def save(self, form: EditMemoryForm) -> HttpResponse:
        changed = {name: form.cleaned_data[name] for name in self.edited}
        if self.memory.state == State.DELETED:
            if "restore" not in self.request.POST:
                return self.render_form(form)
            restore_memories(actor=self.actor, ids=[self.memory.pk])
        try:
            changes = MemoryChangesSerializer().run_validation(changed)
        except ValidationError as error:
            raise to_service_error(error) from None
        edit_memory(actor=self.actor, memory_id=self.memory.pk, changes=changes)
        self.success(_("Saved.") if changed else _("Nothing was changed."))
        return self.redirect("memory", self.memory.pk)
