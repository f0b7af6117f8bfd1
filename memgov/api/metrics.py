from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.utils.crypto import constant_time_compare
from django.views.decorators.http import require_safe
from rest_framework.exceptions import NotAuthenticated

from memgov.api.problems import problem_for
from memgov.insights.monitoring.metrics import exposition

TEXT_FORMAT = "text/plain; version=0.0.4; charset=utf-8"


@require_safe
def metrics(request: HttpRequest) -> HttpResponse:
    """It names every tenant, so no tenant's key opens it."""
    scheme, _, sent = request.headers.get("Authorization", "").partition(" ")
    token = settings.MEMGOV_METRICS_TOKEN
    if not (token and scheme.lower() == "bearer" and constant_time_compare(sent.strip(), token)):
        return problem_for(
            NotAuthenticated("Send the operator's MEMGOV_METRICS_TOKEN as a Bearer token.")
        )
    return HttpResponse(exposition(), content_type=TEXT_FORMAT)
