from django.urls import include, path

urlpatterns = [
    path("", include("memgov.api.urls")),
    path("accounts/", include("memgov.console.signin.urls")),
    path("", include("memgov.console.urls")),
]
