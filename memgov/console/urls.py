from django.urls import include, path
from django.utils.translation import gettext_lazy as _

from memgov.console import home, overview
from memgov.console.frame.navigation import Entry, Section, register

register(Section(0, "", [Entry(_("Overview"), "overview", icon="layout-dashboard")]))

tenant_pages = [
    path("", overview.Overview.as_view(), name="overview"),
]

app_name = "console"
urlpatterns = [
    path("", home.Home.as_view(), name="home"),
    path("t/<slug:slug>/", include(tenant_pages)),
]
