"""The root URL configuration."""

from django.urls import URLPattern, URLResolver, include, path
from django.views.generic import RedirectView
from django.views.i18n import set_language

from memgov.console.pages.oauth_consent import OAuthConsent
from memgov.core.jobs.runner import load_kinds

# Load these now, so that no request waits for the imports when it starts a job.
load_kinds()

sign_in_pages: list[URLPattern | URLResolver] = [
    # Members are identified by their e-mail address, so nobody may change their own.
    path("email/", RedirectView.as_view(pattern_name="mfa_index")),
    path("language/", set_language, name="set_language"),
    path("", include("allauth.urls")),
]

urlpatterns = [
    path("", include("memgov.api.urls")),
    path("accounts/", include(sign_in_pages)),
    path("oauth/authorize", OAuthConsent.as_view(), name="oauth-authorization"),
    path("", include("memgov.console.urls")),
]
