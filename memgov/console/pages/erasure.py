"""Pages that preview and confirm an erasure, and show and verify its receipt."""

from functools import cached_property
from typing import Any

from django import forms
from django.http import Http404, HttpRequest, HttpResponse
from django.utils.dateparse import parse_datetime
from django.utils.translation import gettext_lazy as _

from memgov.audit.models import Event
from memgov.audit.signing import public_keys
from memgov.audit.verify import VerificationError, verify_jws
from memgov.compliance.identity import identify
from memgov.compliance.models import Erasure, Level, Outcome, Receipt, Regime, Stage
from memgov.compliance.receipts import KIND, printable
from memgov.compliance.requests import (
    preview_erasure,
    request_erasure,
    start_erasure,
    undecided_requests,
)
from memgov.console.frame.components import TypedConfirmation, download
from memgov.console.frame.forms import FormMixin
from memgov.console.pages.compliance_base import CompliancePage, chosen_target, store_label
from memgov.console.pages.requests import AboutRequest, RequestDetailsForm, RequestFormPage
from memgov.core.errors import InvalidError
from memgov.memories.models import State
from memgov.memories.visibility import not_hidden
from tenants.roles import Permission

MAX_MEMORIES_SHOWN = 5

_TIMES = {
    "received_at": _("Received on"),
    "due_at": _("Deadline"),
    "extended_at": _("Deadline extended"),
    "hidden_at": _("Hidden from every read"),
    "removed_at": _("Removed from the stores"),
    "scanned_at": _("Other memories searched for the names"),
    "scrubbed_at": _("Scrubbed from the database's files"),
    "replayed_at": _("Erased again after a restore"),
    "closed_at": _("Closed on"),
}


class ConfirmationForm(forms.Form):
    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.fields["confirmation"] = TypedConfirmation("ERASE")


class ErasurePreviewPage(FormMixin, CompliancePage):
    """The base of pages that preview an erasure and ask for a typed confirmation."""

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
            named=not_hidden().filter(pk__in=self.target.get("memories", [])[:MAX_MEMORIES_SHOWN]),
            by_state=[(s, preview.by_state[s]) for s in State if s in preview.by_state],
            stores=[(store_label(name), count) for name, count in sorted(preview.stores.items())],
            **context,
        )


class StartErasure(ErasurePreviewPage, RequestFormPage):
    """Starts a request that was recorded earlier."""

    form_class = ConfirmationForm

    @cached_property
    def target(self) -> dict[str, Any]:  # type: ignore[override]
        subject, *aliases = self.erasure.names or [""]
        return {"subject": subject, "aliases": aliases, "memories": self.erasure.memory_ids}

    def render_form(self, form: forms.BaseForm, **context: Any) -> HttpResponse:
        if self.erasure.stage != Stage.RECEIVED:
            return self.redirect("request", self.erasure.pk)
        return super().render_form(form, **context)

    def save(self, form: ConfirmationForm) -> HttpResponse:
        start_erasure(actor=self.actor, erasure_id=self.erasure.pk)
        return self.redirect("request", self.erasure.pk)


class EraseForm(ConfirmationForm, RequestDetailsForm):
    pass


class EraseNow(ErasurePreviewPage):
    """Erases the subject or the memories that the query string names by id."""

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

    def render_form(self, form: forms.BaseForm, **context: Any) -> HttpResponse:
        if not any(self.target.values()):
            return self.redirect("request-new")
        return super().render_form(form, recorded=self.recorded, **context)

    def save(self, form: ConfirmationForm) -> HttpResponse:
        details = {name: form.cleaned_data[name] for name in form.fields if name != "confirmation"}
        erasure = request_erasure(actor=self.actor, **self.target, **details)
        return self.redirect("request", erasure.pk)


def _receipt_context(statement: dict[str, Any]) -> dict[str, Any]:
    """Return the template context of a receipt.

    It shows only what was signed, not the stored request.
    """
    anchor = Event.objects.filter(sequence=statement["audit"]["sequence"]).first()
    return {
        "statement": statement,
        "issued_at": parse_datetime(statement["issued_at"]),
        "outcome": Outcome(statement["outcome"]).label,
        "regime": Regime(statement["regime"]).label,
        "times": [
            (label, parse_datetime(statement[name]))
            for name, label in _TIMES.items()
            if statement[name]
        ],
        "stores": [
            (store_label(row["store"]), row["removed"], Level(row["level"]).label)
            for row in statement["stores"]
        ],
        "anchored": bool(anchor and anchor.hash == statement["audit"]["head"]),
    }


class ReceiptPage(AboutRequest):
    """Shows the latest receipt, or the one in `?number=`, and verifies its signature each time."""

    template_name = "console/compliance/receipt.html"
    title = _("Receipt of erasure")

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        issues = list(Receipt.objects.filter(erasure=self.erasure).order_by("-number"))
        wanted = request.GET.get("number")
        receipt = next((r for r in issues if wanted in (None, str(r.number))), None)
        if receipt is None:
            raise Http404
        if "jws" in request.GET:
            name = f"receipt-{receipt.erasure_id}-{receipt.number}.jws"
            return download(name, [receipt.jws], "application/jose")
        try:
            details = _receipt_context(printable(receipt))
        except VerificationError as error:
            details = {"fault": error.detail}
        else:
            if details["statement"]["jti"] != str(receipt.pk):
                details = {"fault": _("It was issued for another request.")}
        return self.render_to_response(
            self.get_context_data(receipt=receipt, issues=issues, **details)
        )


class VerifyForm(forms.Form):
    jws = forms.CharField(
        label=_("The receipt's JWS"),
        max_length=100_000,
        widget=forms.Textarea({"rows": 8, "class": "code", "spellcheck": "false"}),
        help_text=_("Paste what the .jws file holds."),
    )


class VerifyReceipt(FormMixin, CompliancePage):
    title = _("Verify a receipt")
    subtitle = _("Check that a receipt which somebody shows you was issued here, and is unchanged.")
    submit_label = _("Verify")
    change_permission = None
    nav = "requests"
    form_class = VerifyForm

    def save(self, form: VerifyForm) -> HttpResponse:
        jws = "".join(form.cleaned_data["jws"].split())
        statement = verify_jws(jws, public_keys(), kind=KIND)
        if not Receipt.objects.filter(pk=statement["jti"]).exists():
            raise InvalidError(str(_("Its signature is valid, but it is not in this register.")))
        self.success(_("The receipt that you pasted is genuine. This is what it says."))
        return self.redirect("receipt", statement["erasure"], number=statement["number"])
