from django.urls import include, path

urlpatterns = [
    path("", include("memgov.api.urls")),
]
