"""Pages that list, invite and remove a tenant's members, and accept invitations."""

from functools import cached_property
from typing import Any

import django_tables2 as tables
from allauth.account.utils import perform_login
from allauth.mfa.models import Authenticator
from django import forms
from django.conf import settings
from django.contrib.auth.forms import SetPasswordMixin
from django.db.models import Exists, OuterRef, QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.template.response import TemplateResponse
from django.urls import reverse
from django.utils.decorators import method_decorator
from django.utils.html import format_html
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from django.views import View
from django.views.decorators.cache import never_cache
from django_filters import CharFilter, ChoiceFilter, FilterSet

from memgov.accounts.invitations import (
    accept_invitation,
    find_invitation,
    invite,
    mail_invitation,
    withdraw_invitation,
)
from memgov.accounts.keys import keys_of
from memgov.accounts.members import remove_member, set_role
from memgov.accounts.models import Invitation
from memgov.console.frame import components
from memgov.console.frame.components import Table, TimeColumn, label_with_hint
from memgov.console.frame.forms import FormMixin, FormPage, service_errors_on
from memgov.console.frame.lists import ListPage
from memgov.console.frame.views import TenantPage
from memgov.core.errors import NotFoundError
from tenants.actors import Actor
from tenants.models import Membership, Tenant, User
from tenants.roles import ROLE_PERMISSIONS, Permission, Role
from tenants.scope import tenant_scope

JOIN_TEMPLATE = "console/administration/join.html"

ROLE_SUMMARIES = {
    Role.OWNER: _("Everything, including appointing owners and closing the tenant."),
    Role.ADMIN: _("Memories, policy, compliance, members and keys."),
    Role.REVIEWER: _("Reads memories and decides on the review queue."),
    Role.OFFICER: _("Reads memories, and handles requests, holds and exports."),
    Role.AUDITOR: _("Reads scores, receipts and the audit log, but no content or names."),
    Role.ANALYST: _("Counts subjects, with noise, and sees nothing else."),
}


class PasswordForm(SetPasswordMixin, forms.Form):  # type: ignore[type-arg]
    password1, password2 = SetPasswordMixin.create_password_fields()

    def __init__(self, data: Any, *, email: str) -> None:
        super().__init__(data)
        self._email = email
        self.fields["password1"].help_text = gettext("At least 12 characters.")
        self.fields["password2"].help_text = ""

    def clean(self) -> None:
        self.validate_passwords()
        self.validate_password_for_user(User(email=self._email))


@method_decorator(never_cache, "dispatch")
class Join(View):
    """Accepts an invitation. It is the only page of a tenant that needs no membership."""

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
            return render(self.request, JOIN_TEMPLATE, status=404)
        tenant, invitation = found
        user = self.request.user if isinstance(self.request.user, User) else None
        form: forms.Form | None = None
        if user and user.email == invitation.email:
            form = forms.Form(data)
        elif not user and not User.objects.filter(email=invitation.email).exists():
            form = PasswordForm(data, email=invitation.email)
        if form is not None and form.is_valid():
            with service_errors_on(form):
                return self._join(tenant, user, form.cleaned_data.get("password1", ""))
        context = {"tenant": tenant, "invitation": invitation, "form": form}
        return render(self.request, JOIN_TEMPLATE, {**context, "can_join": form is not None})

    def _join(self, tenant: Tenant, user: User | None, password: str) -> HttpResponse:
        token = self.request.GET["token"]
        member = accept_invitation(tenant=tenant, token=token, user=user, password=password)
        overview = reverse("console:overview", args=[tenant.slug])
        if user:
            return redirect(overview)
        signed_in: HttpResponse = perform_login(self.request, member, redirect_url=overview)
        return signed_in


class RoleForm(forms.Form):
    role = forms.ChoiceField(label=_("Role"), widget=forms.RadioSelect)

    def __init__(self, *args: Any, permissions: frozenset[str], **options: Any) -> None:
        super().__init__(*args, **options)
        self.fields["role"].choices = [  # type: ignore[attr-defined]
            (role.value, label_with_hint(role.label, summary))
            for role, summary in ROLE_SUMMARIES.items()
            if role != Role.OWNER or Permission.CLOSE_TENANT in permissions
        ]


class KeysForm(forms.Form):
    keys = forms.ChoiceField(
        label=_("The keys that they answer for"),
        widget=forms.RadioSelect,
        initial="revoke",
        choices=[
            ("revoke", _("Revoke them. Programs that use them stop working.")),
            ("keep", _("Keep them working, and answer for them myself.")),
        ],
    )

    def __init__(self, *args: Any, has_keys: bool, **options: Any) -> None:
        super().__init__(*args, **options)
        if not has_keys:
            del self.fields["keys"]


class ChangeRoleForm(RoleForm, KeysForm):
    field_order = ("role", "keys")

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        if "keys" in self.fields:
            self.fields["keys"].help_text = _("Only if the new role cannot manage keys.")


class MemberFilters(FilterSet):
    email = CharFilter("user__email", "icontains", label=_("E-mail address"))
    role = ChoiceFilter(choices=Role.choices, label=_("Role"), empty_label=_("Any"))


class MemberTable(Table):
    email = tables.Column(_("Member"), accessor="user__email", attrs={"td": {"class": "headline"}})
    role = tables.Column(_("Role"))
    second_factor = tables.Column(_("Second factor"))
    last_login = TimeColumn(_("Last sign-in"), accessor="user__last_login")
    created_at = TimeColumn(_("Joined"))

    def render_email(self, value: str, record: Membership) -> str:
        if record.role == Role.OWNER and Permission.CLOSE_TENANT not in self.view.permissions:
            return value
        return format_html('<a href="{}">{}</a>', self.view.url("member", record.pk), value)

    def value_email(self, value: str) -> str:
        return value

    def render_second_factor(self, value: bool) -> str:
        return components.badge(_("On"), "green") if value else components.badge(_("Off"))

    def value_second_factor(self, value: bool) -> bool:
        return value


class Members(ListPage):
    template_name = "console/administration/members.html"
    title = _("Members")
    subtitle = _("Who can sign in to this tenant, and what each may do.")
    permission = Permission.MANAGE_ACCESS
    table_class = MemberTable
    filterset_class = MemberFilters
    ordering = "email"

    def rows(self) -> QuerySet[Membership]:
        factors = Authenticator.objects.filter(user=OuterRef("user"))
        members = self.tenant.memberships.select_related("user")
        return members.annotate(second_factor=Exists(factors))

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        return super().get_context_data(
            invitations=Invitation.objects.order_by("-created_at"),
            roles=[role.label for role in Role],
            rights=[
                (permission.label, [permission in ROLE_PERMISSIONS[role] for role in Role])
                for permission in Permission
            ],
            **context,
        )


class MemberPage(FormPage):
    template_name = "console/administration/member.html"
    permission = Permission.MANAGE_ACCESS
    nav = "members"
    # Access can always be taken away.
    changes_while_inactive = True

    @cached_property
    def member(self) -> Membership:
        members = self.tenant.memberships.select_related("user")
        member = get_object_or_404(members, pk=self.kwargs["pk"])
        if member.role == Role.OWNER:
            self.require(Permission.CLOSE_TENANT)
        return member

    @cached_property
    def keys(self) -> list[Any]:
        return list(keys_of(Actor.of_user(self.tenant, self.member.user)))

    def form_options(self) -> dict[str, Any]:
        return {"has_keys": bool(self.keys)}

    def leave(self) -> HttpResponse:
        """Redirect after a change.

        A user who changed their own access may no longer see the members.
        """
        is_self = self.member.user == self.user
        return redirect("console:home") if is_self else self.redirect("members")


class ChangeRole(MemberPage):
    form_class = ChangeRoleForm
    title = _("Change the role")
    edits = True

    def form_options(self) -> dict[str, Any]:
        options = {"permissions": self.permissions, "initial": {"role": self.member.role}}
        return {**super().form_options(), **options}

    def save(self, form: ChangeRoleForm) -> HttpResponse:
        set_role(
            actor=self.actor,
            user=self.member.user,
            role=form.cleaned_data["role"],
            keep_keys=form.cleaned_data.get("keys") == "keep",
        )
        self.success(_("The role was changed."))
        return self.leave()


class RemoveMember(MemberPage):
    form_class = KeysForm
    title = submit_label = _("Remove the member")
    destructive = True

    def save(self, form: KeysForm) -> HttpResponse:
        keep_keys = form.cleaned_data.get("keys") == "keep"
        remove_member(actor=self.actor, user=self.member.user, keep_keys=keep_keys)
        self.success(_("%(email)s is no longer a member.") % {"email": self.member.user.email})
        return self.leave()


class InvitationMixin(FormMixin):
    """A form page that mails an invitation's link, or displays it once if mail is unavailable."""

    _unsent: tuple[Tenant, Invitation, str] | None = None
    repeat_warning = _("You have already made this invitation. Another one replaces its link.")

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


class Invite(InvitationMixin, TenantPage):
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
