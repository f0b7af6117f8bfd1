"""Where an invitation's link leads: the one page of a tenant that needs no membership."""

from typing import Any

from allauth.account.utils import perform_login
from django import forms
from django.contrib.auth.forms import SetPasswordMixin
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.decorators import method_decorator
from django.utils.translation import gettext as _
from django.views import View
from django.views.decorators.cache import never_cache

from memgov.accounts.invitations import accept_invitation, find_invitation
from memgov.accounts.models import Invitation
from memgov.console.frame.forms import refusals_on
from memgov.core.errors import NotFoundError
from tenants.models import Tenant, User
from tenants.scope import tenant_scope

TEMPLATE = "console/administration/join.html"


class PasswordForm(SetPasswordMixin, forms.Form):  # type: ignore[type-arg]
    password1, password2 = SetPasswordMixin.create_password_fields()

    def __init__(self, data: Any, *, email: str) -> None:
        super().__init__(data)
        self._email = email
        self.fields["password1"].help_text = _("At least 12 characters.")
        self.fields["password2"].help_text = ""

    def clean(self) -> None:
        self.validate_passwords()
        self.validate_password_for_user(User(email=self._email))


@method_decorator(never_cache, "dispatch")
class Join(View):
    def _find(self) -> tuple[Tenant, Invitation] | None:
        tenant = Tenant.objects.filter(slug=self.kwargs["slug"]).first()
        if tenant is None or tenant.status == Tenant.Status.CLOSED:
            return None
        try:
            with tenant_scope(tenant):
                return tenant, find_invitation(self.request.GET.get("token", ""))
        except NotFoundError:
            return None

    def get(self, request: HttpRequest, slug: str) -> HttpResponse:
        return self._respond(None)

    def post(self, request: HttpRequest, slug: str) -> HttpResponse:
        return self._respond(request.POST)

    def _respond(self, data: Any) -> HttpResponse:
        if not (found := self._find()):
            return render(self.request, TEMPLATE, status=404)
        tenant, invitation = found
        user = self.request.user if isinstance(self.request.user, User) else None
        form: forms.Form | None = None
        if user and user.email == invitation.email:
            form = forms.Form(data)
        elif not user and not User.objects.filter(email=invitation.email).exists():
            form = PasswordForm(data, email=invitation.email)
        if form is not None and form.is_valid():
            with refusals_on(form):
                return self._join(tenant, user, form.cleaned_data.get("password1", ""))
        context = {"tenant": tenant, "invitation": invitation, "form": form}
        return render(self.request, TEMPLATE, {**context, "can_join": form is not None})

    def _join(self, tenant: Tenant, user: User | None, password: str) -> HttpResponse:
        token = self.request.GET["token"]
        member = accept_invitation(tenant=tenant, token=token, user=user, password=password)
        overview = reverse("console:overview", args=[tenant.slug])
        if user:
            return redirect(overview)
        signed_in: HttpResponse = perform_login(self.request, member, redirect_url=overview)
        return signed_in
