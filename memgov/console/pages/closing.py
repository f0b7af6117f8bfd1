from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from memgov.compliance.closing import close
from memgov.compliance.export import export_tenant
from memgov.console.frame.forms import Editing
from memgov.console.frame.pieces import TypedConfirmation, download
from memgov.console.frame.views import TenantPage
from tenants.actors import Actor
from tenants.roles import Permission


class ClosingForm(forms.Form):
    days = forms.IntegerField(
        label=_("Days to wait"),
        initial=close.WAITING_DAYS,
        min_value=close.LEAST_DAYS,
        max_value=close.MOST_DAYS,
        help_text=_("Until then an owner can export everything, or cancel the closing."),
    )

    def __init__(self, *args: Any, slug: str) -> None:
        super().__init__(*args)
        self.fields["confirmation"] = TypedConfirmation(slug)


class Closing(Editing):
    """Begins the waiting period or, during it, cancels it. For an owner or an operator."""

    template_name = "console/administration/closing.html"
    title = submit_label = _("Close the tenant")
    destructive = True
    form_class = ClosingForm
    actor: Actor

    def form_options(self) -> dict[str, Any]:
        return {"slug": self.actor.tenant.slug}

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        tenant = self.actor.tenant
        return super().get_context_data(
            subtitle=tenant.name,
            closure=close.closure_of(tenant),
            is_held=close.is_held(tenant),
            **context,
        )

    def post(self, request: HttpRequest) -> HttpResponseBase:
        if "cancel" not in request.POST:
            return super().post(request)
        close.cancel_closing(actor=self.actor)
        self.success(_("The closing was cancelled."))
        return HttpResponseRedirect(self.cancel_url())

    def save(self, form: ClosingForm) -> HttpResponse:
        close.begin_closing(actor=self.actor, days=form.cleaned_data["days"])
        return HttpResponseRedirect(self.request.path)


class CloseTenant(Closing, TenantPage):
    permission = Permission.CLOSE_TENANT
    changes_while_inactive = True
    nav = "settings"


class ExportTenant(TenantPage):
    permission = Permission.CLOSE_TENANT

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        name = f"{self.tenant.slug}-{timezone.localdate()}.jsonl"
        return download(name, export_tenant(actor=self.actor))
