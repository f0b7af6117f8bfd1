from django.urls import URLPattern, URLResolver, include, path
from django.utils.translation import gettext_lazy as _

from memgov.console import home, overview
from memgov.console.administration.joining import Join
from memgov.console.frame.navigation import Entry, Section, register

register(Section(0, "", [Entry(_("Overview"), "overview", icon="layout-dashboard")]))

tenant_pages: list[URLPattern | URLResolver] = [
    path("", include("memgov.console.compliance.urls")),
    path("", include("memgov.console.administration.urls")),
    path("", overview.Overview.as_view(), name="overview"),
    path("notices/<uuid:pk>/", overview.DismissNotice.as_view(), name="notice-dismiss"),
    path("", include("memgov.console.memories.urls")),
    path("", include("memgov.console.knowledge.urls")),
    path("", include("memgov.console.retention.urls")),
    path("", include("memgov.console.lab.urls")),
]

app_name = "console"
urlpatterns = [
    path("", home.Home.as_view(), name="home"),
    path("join/<slug:slug>/", Join.as_view(), name="join"),
    path("operator/", include("memgov.console.operator.urls")),
    path("t/<slug:slug>/", include(tenant_pages)),
]
