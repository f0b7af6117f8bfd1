"""The page on which a member lets an MCP host into a tenant."""

from functools import cached_property
from typing import Any
from urllib.parse import urlencode, urlsplit

from csp.decorators import csp_replace
from django import forms
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.utils.decorators import method_decorator
from django.utils.translation import gettext_lazy as _
from guardian.shortcuts import get_user_perms
from oauthlib.common import add_params_to_uri
from oauthlib.oauth2 import OAuth2Error

from memgov.accounts.grants import DEFAULT_SCOPES, SCOPES
from memgov.api.oauth.server import authorization_server
from memgov.api.origins import own_url
from memgov.console.frame.components import label_with_hint
from memgov.console.frame.forms import FormMixin
from memgov.core.errors import InvalidError
from memgov.core.inputs import NAME_LENGTH
from tenants.actors import Actor
from tenants.models import Tenant
from tenants.roles import Permission


class ConsentForm(forms.Form):
    tenant = forms.ChoiceField(label=_("Tenant"))
    scopes = forms.MultipleChoiceField(
        label=_("Scopes"),
        widget=forms.CheckboxSelectMultiple,
        choices=lambda: [(s.value, label_with_hint(s.value, s.label)) for s in SCOPES],
    )
    subject = forms.CharField(
        label=_("Subject"),
        required=False,
        max_length=NAME_LENGTH,
        help_text=_("The person whom it serves. It reaches no other subject's memories."),
    )
    every_subject = forms.BooleanField(
        label=_("Allow every subject instead"),
        required=False,
        help_text=_("Its model can then ask for anybody's memories."),
    )

    def __init__(self, *args: Any, tenants: dict[str, Tenant], **options: Any) -> None:
        super().__init__(*args, **options)
        choices = [(slug, tenant.name) for slug, tenant in tenants.items()]
        self.fields["tenant"] = forms.ChoiceField(label=_("Tenant"), choices=choices)

    def clean(self) -> None:
        given = self.cleaned_data
        if "subject" in given and bool(given["subject"]) == given["every_subject"]:
            self.add_error("subject", _("Either name a subject, or allow every subject."))


# Browsers apply form-action to each redirect after the form, and the host decides those.
@method_decorator(csp_replace({"form-action": None}), name="dispatch")
class OAuthConsent(FormMixin):
    template_name = "console/administration/oauth_consent.html"
    title = _("Connect a program")
    form_class = ConsentForm

    @cached_property
    def tenants(self) -> dict[str, Tenant]:
        """The active tenants in which the user may create keys."""
        return {
            tenant.slug: tenant
            for tenant in (membership.tenant for membership in self.memberships)
            if tenant.status == Tenant.Status.ACTIVE
            and Permission.MANAGE_ACCESS in get_user_perms(self.user, tenant)
        }

    @cached_property
    def uri(self) -> str:
        return f"{self.request.path}?{urlencode(list(self.request.GET.lists()), doseq=True)}"

    def check_access(self) -> None:
        """Validate the host's request.

        An error is shown here. Anybody can register a client, so a redirect could lead anywhere.
        """
        self.server = authorization_server(self.request)
        try:
            self.scopes, details = self.server.validate_authorization_request(self.uri)
        except OAuth2Error as error:
            message = _("The program's request is not valid. Add memgov to it again. (%(cause)s)")
            raise InvalidError(message % {"cause": error.description or error.error}) from None
        self.asked = details["request"]

    def form_options(self) -> dict[str, Any]:
        scopes = [scope for scope in SCOPES if scope in self.scopes] or DEFAULT_SCOPES
        return {"tenants": self.tenants, "initial": {"scopes": list(map(str, scopes))}}

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        target = urlsplit(self.asked.redirect_uri)
        return super().get_context_data(
            client=self.asked.client.name, target=f"{target.scheme}://{target.netloc}", **context
        )

    def post(self, request: HttpRequest) -> HttpResponseBase:
        if "deny" not in request.POST:
            return super().post(request)
        state = [("state", self.asked.state)] if self.asked.state else []
        refusal = [("error", "access_denied"), *state]
        return self._to_host(add_params_to_uri(self.asked.redirect_uri, refusal))

    def save(self, form: ConsentForm) -> HttpResponse:
        chosen = form.cleaned_data
        actor = Actor.of_user(self.tenants[chosen["tenant"]], self.user)
        headers, _body, _status = self.server.create_authorization_response(
            self.uri,
            scopes=chosen["scopes"],
            credentials={"actor": actor, "bound_subject": chosen["subject"]},
        )
        return self._to_host(headers["Location"])

    def _to_host(self, url: str) -> HttpResponse:
        # Not HttpResponseRedirect, which refuses an editor's scheme.
        location = add_params_to_uri(url, [("iss", own_url(self.request))])
        return HttpResponse(status=302, headers={"Location": location})
