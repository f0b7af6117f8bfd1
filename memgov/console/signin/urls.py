from django.urls import include, path
from django.views.generic import RedirectView
from django.views.i18n import set_language

urlpatterns = [
    # Members are known by their address, so nobody may give themselves another.
    path("email/", RedirectView.as_view(pattern_name="mfa_index")),
    path("language/", set_language, name="set_language"),
    path("", include("allauth.urls")),
]
