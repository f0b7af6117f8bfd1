"""Adding and editing a memory. The API's own serializers check what the form gives."""

from functools import cached_property
from typing import Any

from django import forms
from django.http import HttpResponse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from rest_framework.serializers import ValidationError

from memgov.console.frame.forms import FormPage
from memgov.core.inputs import refusal
from memgov.ingest.drafts import Effect, MemoryChangesSerializer, parse_draft
from memgov.ingest.edit import edit_memory
from memgov.ingest.write import write_memories
from memgov.memories.models import Memory, Mention, TtlClass
from memgov.memories.visibility import get_memory
from tenants.roles import Permission

_CLASSES = [choice for choice in TtlClass.choices if choice[0] != TtlClass.EPHEMERAL]


class ProseField(forms.CharField):
    widget = forms.Textarea({"rows": 5})

    def to_python(self, value: Any) -> str:
        """A browser sends each line break as CR LF."""
        return str(super().to_python(value)).replace("\r\n", "\n")


class NamesField(forms.CharField):
    def clean(self, value: Any) -> list[str]:
        return [name.strip() for name in super().clean(value).split(",") if name.strip()]


class ObjectField(forms.JSONField):
    widget = forms.Textarea({"rows": 3, "class": "font-monospace"})

    def prepare_value(self, value: Any) -> Any:
        return super().prepare_value(value) if value else ""


def _share(label: Any, help_text: Any) -> forms.FloatField:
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
    importance = _share(_("Importance"), _("From 0 (chatter) to 1 (lasting). Rated if left empty."))
    confidence = _share(_("Confidence"), _("0.95 if the person said so; 0.6 if it was inferred."))
    tags = NamesField(label=_("Tags"), required=False, help_text=_("Separated by commas."))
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
    metadata = ObjectField(label=_("Metadata"), required=False, help_text=_("A JSON object."))


class NewMemoryForm(MemoryForm):
    subject = forms.CharField(
        label=_("Subject"), required=False, help_text=_("Whom it is about. Empty for tenant-wide.")
    )
    agent = forms.CharField(label=_("Agent"), required=False, help_text=_("Empty for every agent."))
    field_order = ["content", "subject", "agent"]


class EditMemoryForm(MemoryForm):
    """It knows what it showed, so that it undoes nothing that an agent changed in the meantime."""

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.fields["ttl_class"] = forms.ChoiceField(label=_("Class"), choices=TtlClass.choices)
        self.fields["importance"].help_text = _("From 0 (chatter) to 1 (lasting).")
        for field in self.fields.values():
            field.show_hidden_initial = True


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
        return get_memory(self.actor, self.kwargs["pk"])

    def cancel_url(self) -> str:
        return self.url("memory", self.memory.pk)

    def show(self, form: forms.BaseForm, **context: Any) -> HttpResponse:
        self.disclosure.content(self.memory)
        return super().show(form, **context)

    def form_options(self) -> dict[str, Any]:
        self.require(Permission.VIEW_CONTENT)
        memory = self.memory
        mentions = Mention.objects.filter(memory=memory).select_related("subject").order_by("pk")
        as_they_are = ("content", "ttl_class", "importance", "confidence", "metadata")
        initial = {name: getattr(memory, name) for name in (*as_they_are, "entity", "attribute")}
        initial["tags"] = ", ".join(memory.tags)
        initial["mentions"] = ", ".join(mention.subject.name for mention in mentions)
        if memory.expiry_given and memory.expires_at:
            initial["expires_at"] = f"{timezone.localtime(memory.expires_at):%Y-%m-%dT%H:%M}"
        return {"initial": initial}

    def save(self, form: EditMemoryForm) -> HttpResponse:
        changed = {name: form.cleaned_data[name] for name in form.changed_data}
        try:
            changes = MemoryChangesSerializer().run_validation(changed)
        except ValidationError as error:
            raise refusal(error) from None
        edit_memory(actor=self.actor, memory_id=self.memory.pk, changes=changes)
        self.success(_("Saved.") if changed else _("Nothing was changed."))
        return self.redirect("memory", self.memory.pk)
