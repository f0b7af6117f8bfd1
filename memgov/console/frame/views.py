"""The base views: who may see a page, and the transaction that it runs and renders in."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, cast

from django.contrib import messages
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.shortcuts import render
from django.template.response import SimpleTemplateResponse
from django.urls import reverse
from django.utils import timezone
from django.utils.cache import add_never_cache_headers
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.translation import gettext as _
from django.views.generic import TemplateView
from django_stubs_ext import StrOrPromise
from guardian.shortcuts import get_user_perms

from memgov.console.frame import navigation
from memgov.console.frame.disclosure import Disclosure, People
from memgov.core.errors import BusyError, ConflictError, ServiceError
from memgov.core.fairness import wait_for_turn
from memgov.memories.policy.models import policy_of
from tenants.actors import Actor
from tenants.models import Membership, Tenant, User
from tenants.roles import Permission
from tenants.scope import tenant_scope

SAFE_METHODS = ("GET", "HEAD", "OPTIONS")
LAST_TENANT = "tenant"


class Page(TemplateView):
    """A page for any signed-in user.

    Each request is one transaction, so an error writes nothing.
    """

    title: StrOrPromise = ""
    subtitle: StrOrPromise = ""
    # The route of its sidebar entry, if that is not its own route.
    nav = ""
    permissions: frozenset[str] = frozenset()

    @property
    def user(self) -> User:
        return cast(User, self.request.user)

    @property
    def route(self) -> str:
        match = self.request.resolver_match
        return (match and match.url_name) or ""

    @cached_property
    def memberships(self) -> list[Membership]:
        in_open_tenants = self.user.memberships.exclude(tenant__status=Tenant.Status.CLOSED)
        return list(in_open_tenants.select_related("tenant__plan").order_by("tenant__name"))

    def url(self, route: str, *args: object, **query: object) -> str:
        return reverse(f"console:{route}", args=args, query=query or None)

    def redirect(self, route: str, *args: object, **query: object) -> HttpResponse:
        return HttpResponseRedirect(self.url(route, *args, **query))

    def back(self) -> HttpResponse:
        """Redirect to the referring page."""
        referrer = self.request.headers.get("Referer", "")
        is_ours = url_has_allowed_host_and_scheme(referrer, {self.request.get_host()})
        return HttpResponseRedirect(referrer if is_ours else reverse("console:home"))

    def success(self, message: StrOrPromise) -> None:
        messages.success(self.request, message)

    def warn(self, message: StrOrPromise) -> None:
        messages.warning(self.request, message)

    def require(self, permission: Permission | None) -> None:
        if permission and permission not in self.permissions:
            raise PermissionDenied

    def check_access(self) -> None:
        """Raise Http404 or PermissionDenied unless the user may make this request."""

    @contextmanager
    def scope(self) -> Iterator[None]:
        with transaction.atomic():
            yield

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        """Check access, then run and render the handler in a transaction.

        Handlers get only the request. The route's parameters are in `self.kwargs`.
        """
        if not request.user.is_authenticated:
            return redirect_to_login(request.get_full_path())
        try:
            self.check_access()
            with self.scope():
                response = super().dispatch(request)
                if isinstance(response, SimpleTemplateResponse):
                    response.render()
        except PermissionDenied:
            response = self.error_page(403)
        except BusyError:
            raise
        except ServiceError as error:
            if request.method in SAFE_METHODS:
                response = self.error_page(error.status, error.detail)
            else:
                messages.error(request, error.detail)
                response = self.back()
        # Content must not stay in a browser's cache after it has been erased.
        add_never_cache_headers(response)
        return response

    def error_page(self, status: int, detail: str = "") -> HttpResponse:
        context = {**self.frame(), "layout": "console/frame/page.html", "detail": detail}
        template = f"{status}.html" if status in (403, 404) else "console/frame/error.html"
        return render(self.request, template, {**context, "status": status}, status=status)

    def frame(self) -> dict[str, Any]:
        """Return the context for the page's layout."""
        nav, operator = self.nav or self.route, self.user.is_operator
        return {
            "view": self,
            "can": dict.fromkeys(self.permissions, True),
            "sections": navigation.sections_for(self.permissions, operator=operator, current=nav),
            "nav": nav,
        }

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        return {**self.frame(), "title": self.title, "subtitle": self.subtitle, **context}


class OperatorPage(Page):
    """A page for operators. It runs in no tenant's scope, so it can read no content."""

    def check_access(self) -> None:
        if not self.user.is_operator:
            raise Http404


class TenantPage(Page):
    """A page under `/t/<slug>/`. It answers 404 to anyone who is not a member."""

    permission: Permission | None = Permission.VIEW
    # The additional permission that a POST needs.
    change_permission: Permission | None = None
    # Whether a POST works while the tenant is suspended or closing.
    changes_while_inactive = False

    tenant: Tenant
    actor: Actor
    disclosure: Disclosure
    people: People

    def url(self, route: str, *args: object, **query: object) -> str:
        return super().url(route, self.tenant.slug, *args, **query)

    def check_access(self) -> None:
        tenants = {membership.tenant.slug: membership.tenant for membership in self.memberships}
        if self.kwargs["slug"] not in tenants:
            raise Http404
        self.tenant = tenants[self.kwargs["slug"]]
        wait_for_turn(self.tenant, is_read=self.request.method in SAFE_METHODS)
        self.actor, self.people = Actor.of_user(self.tenant, self.user), People(self.tenant)
        self.permissions = frozenset(get_user_perms(self.user, self.tenant))
        self.disclosure = Disclosure(allowed=Permission.VIEW_CONTENT in self.permissions)
        self.require(self.permission)
        if self.request.method not in SAFE_METHODS:
            self.require(self.change_permission)
            if self.tenant.status != Tenant.Status.ACTIVE and not self.changes_while_inactive:
                raise ConflictError(_("Nothing can be changed while the tenant is not active."))
        if self.request.session.get(LAST_TENANT) != self.tenant.slug:
            self.request.session[LAST_TENANT] = self.tenant.slug

    @contextmanager
    def scope(self) -> Iterator[None]:
        with tenant_scope(self.tenant), timezone.override(policy_of(self.tenant).zone):
            yield
            # Audit last, because that takes the tenant's lock, but before the commit, so that no
            # content is sent without an audit event.
            self.disclosure.audit(self.actor, self.route)

    def frame(self) -> dict[str, Any]:
        return {**super().frame(), "tenant": self.tenant}
