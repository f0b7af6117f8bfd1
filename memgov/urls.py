from django.urls import include, path

from memgov.jobs.kinds import load_kinds

# Now, so that no request waits for these imports when it starts a job.
load_kinds()

urlpatterns = [
    path("", include("memgov.api.urls")),
    path("accounts/", include("memgov.console.signin.urls")),
    path("", include("memgov.console.urls")),
]
