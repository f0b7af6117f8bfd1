"""The preview and the typed confirmation that come before every erasure."""

from functools import cached_property
from typing import Any

from django import forms
from django.http import HttpResponse
from django.utils.translation import gettext_lazy as _

from memgov.compliance.identity import identify
from memgov.compliance.models import Erasure, Stage
from memgov.compliance.requests import (
    preview_erasure,
    request_erasure,
    start_erasure,
    undecided_requests,
)
from memgov.console.frame.forms import Editing
from memgov.console.frame.pieces import TypedConfirmation
from memgov.console.pages.compliance_base import CompliancePage, chosen_target
from memgov.console.pages.request import RequestFormPage
from memgov.console.pages.requests import RequestFacts
from memgov.console.pages.wording import store_label
from memgov.memories.models import State
from memgov.memories.visibility import unconcealed
from tenants.roles import Permission

SHOWN_MEMORIES = 5


class ConfirmationForm(forms.Form):
    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.fields["confirmation"] = TypedConfirmation("ERASE")


class Previewing(Editing, CompliancePage):
    template_name = "console/compliance/erase.html"
    title = _("Erase")
    subtitle = _("It takes effect at once. There is no backup, and no way back.")
    submit_label = _("Erase for good")
    destructive = True
    permission = Permission.MANAGE_COMPLIANCE
    nav = "requests"
    # Arguments of `preview_erasure`.
    target: dict[str, Any]

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        preview = preview_erasure(actor=self.actor, **self.target)
        return super().get_context_data(
            preview=preview,
            named=unconcealed().filter(pk__in=self.target.get("memories", [])[:SHOWN_MEMORIES]),
            by_state=[(s, preview.by_state[s]) for s in State if s in preview.by_state],
            stores=[(store_label(name), count) for name, count in sorted(preview.stores.items())],
            **context,
        )


class CarryOut(Previewing, RequestFormPage):
    """A request that was recorded earlier."""

    form_class = ConfirmationForm

    @cached_property
    def target(self) -> dict[str, Any]:  # type: ignore[override]
        subject, *aliases = self.erasure.names or [""]
        return {"subject": subject, "aliases": aliases, "memories": self.erasure.memory_ids}

    def show(self, form: forms.BaseForm, **context: Any) -> HttpResponse:
        if self.erasure.stage != Stage.RECEIVED:
            return self.redirect("request", self.erasure.pk)
        return super().show(form, **context)

    def save(self, form: ConfirmationForm) -> HttpResponse:
        start_erasure(actor=self.actor, erasure_id=self.erasure.pk)
        return self.redirect("request", self.erasure.pk)


class EraseForm(ConfirmationForm, RequestFacts):
    pass


class EraseNow(Previewing):
    """The subject or the memories that the query names by id."""

    @cached_property
    def recorded(self) -> Erasure | None:
        """The subject's undecided request, which is carried out in place of a new one."""
        name = self.target.get("subject")
        return undecided_requests(identify(name).digests).first() if name else None

    @property
    def form_class(self) -> type[ConfirmationForm]:  # type: ignore[override]
        return ConfirmationForm if self.recorded else EraseForm

    @cached_property
    def target(self) -> dict[str, Any]:  # type: ignore[override]
        subject, memories = chosen_target(self.request)
        return {"subject": subject.name} if subject else {"memories": memories}

    def show(self, form: forms.BaseForm, **context: Any) -> HttpResponse:
        if not any(self.target.values()):
            return self.redirect("request-new")
        return super().show(form, recorded=self.recorded, **context)

    def save(self, form: ConfirmationForm) -> HttpResponse:
        facts = {name: form.cleaned_data[name] for name in form.fields if name != "confirmation"}
        erasure = request_erasure(actor=self.actor, **self.target, **facts)
        return self.redirect("request", erasure.pk)
