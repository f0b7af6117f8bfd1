from typing import Any

from django import forms
from django.http import Http404, HttpRequest, HttpResponse
from django.utils.dateparse import parse_datetime
from django.utils.translation import gettext_lazy as _

from memgov.audit.models import Event
from memgov.audit.signing import public_keys
from memgov.audit.verifying import VerificationError, verify_jws
from memgov.compliance.models import Level, Outcome, Receipt, Regime
from memgov.compliance.receipts import KIND, printable
from memgov.console.frame.forms import Editing
from memgov.console.frame.pieces import download
from memgov.console.pages.compliance_base import CompliancePage
from memgov.console.pages.request import AboutRequest
from memgov.console.pages.wording import store_label
from memgov.core.errors import InvalidError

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


def _in_words(statement: dict[str, Any]) -> dict[str, Any]:
    """Only what was signed: nothing here is read from the register."""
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
    """The latest issue, or `?number=`. Its signature is checked each time that it is shown."""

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
            shown = _in_words(printable(receipt))
        except VerificationError as error:
            shown = {"fault": error.detail}
        else:
            if shown["statement"]["jti"] != str(receipt.pk):
                shown = {"fault": _("It was issued for another request.")}
        return self.render_to_response(
            self.get_context_data(receipt=receipt, issues=issues, **shown)
        )


class VerifyForm(forms.Form):
    jws = forms.CharField(
        label=_("The receipt's JWS"),
        max_length=100_000,
        widget=forms.Textarea({"rows": 8, "class": "code", "spellcheck": "false"}),
        help_text=_("Paste what the .jws file holds."),
    )


class VerifyReceipt(Editing, CompliancePage):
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
