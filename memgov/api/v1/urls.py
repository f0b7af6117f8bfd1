from memgov.api.v1 import (
    access,
    backups,
    feedback,
    lifecycle,
    memories,
    notices,
    policy,
    queue,
    search,
    sweeps,
    usage,
)

urlpatterns = [
    *memories.urlpatterns,
    *lifecycle.urlpatterns,
    *search.urlpatterns,
    *feedback.urlpatterns,
    *usage.urlpatterns,
    *policy.urlpatterns,
    *sweeps.urlpatterns,
    *queue.urlpatterns,
    *backups.urlpatterns,
    *notices.urlpatterns,
    *access.urlpatterns,
]
