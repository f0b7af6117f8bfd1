from typing import Any

from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext_lazy as _

from memgov.console.frame import navigation
from memgov.console.frame.views import LAST_TENANT, Page


class Home(Page):
    """Leads to the tenant that the user was last in."""

    template_name = "console/home.html"
    title = _("Welcome")

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        if slugs := [membership.tenant.slug for membership in self.memberships]:
            last = request.session.get(LAST_TENANT)
            return self.redirect("overview", last if last in slugs else slugs[0])
        if sections := navigation.sections_for((), operator=self.user.is_operator):
            return self.redirect(sections[0].entries[0].route)
        return super().get(request)
