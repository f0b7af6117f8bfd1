from typing import Any

from django import forms
from django.conf import settings
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.template.response import TemplateResponse
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

from memgov.accounts.invitations import invite, mail_invitation, withdraw_invitation
from memgov.accounts.models import Invitation
from memgov.console.frame.forms import Editing
from memgov.console.frame.views import TenantPage
from memgov.console.pages.members import RoleForm
from tenants.models import Tenant
from tenants.roles import Permission, Role


class Inviting(Editing):
    """Mails the link or, if that cannot be done, shows it this once."""

    _unsent: tuple[Tenant, Invitation, str] | None = None

    def deliver(self, tenant: Tenant, invitation: Invitation, token: str) -> HttpResponse:
        path = reverse("console:join", args=[tenant.slug], query={"token": token})
        link = f"{settings.MEMGOV_URL}{path}"
        self._unsent = tenant, invitation, link
        context = self.get_context_data(invitation=invitation, link=link)
        return TemplateResponse(self.request, "console/administration/invited.html", context)

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        response = super().dispatch(request, *args, **kwargs)
        # After the commit, so that a slow mail server does not keep the tenant locked.
        if self._unsent and mail_invitation(*self._unsent):
            email = self._unsent[1].email
            self.success(_("The invitation was mailed to %(email)s.") % {"email": email})
            return self.redirect(self.nav)
        return response


class InviteForm(RoleForm):
    email = forms.EmailField(label=_("E-mail address"), max_length=254)

    field_order = ("email", "role")


class Invite(Inviting, TenantPage):
    title = _("Invite a member")
    subtitle = _("They get a link that works once, within seven days.")
    submit_label = _("Invite")
    permission = Permission.MANAGE_ACCESS
    nav = "members"
    form_class = InviteForm

    def form_options(self) -> dict[str, Any]:
        return {"permissions": self.permissions, "initial": {"role": Role.REVIEWER}}

    def save(self, form: InviteForm) -> HttpResponse:
        return self.deliver(self.tenant, *invite(actor=self.actor, **form.cleaned_data))


class Withdraw(TenantPage):
    http_method_names = ["post"]
    permission = Permission.MANAGE_ACCESS
    changes_while_inactive = True

    def post(self, request: HttpRequest) -> HttpResponse:
        withdraw_invitation(actor=self.actor, invitation_id=self.kwargs["pk"])
        self.success(_("The invitation was withdrawn."))
        return self.redirect("members")
