from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.utils.crypto import constant_time_compare
from django.views.decorators.http import require_safe
from rest_framework.exceptions import NotAuthenticated

from memgov.api.errors import problem_for
from memgov.api.monitoring import broker_answers
from memgov.insights.metrics import exposition

TEXT_FORMAT = "text/plain; version=0.0.4; charset=utf-8"


@require_safe
def metrics(request: HttpRequest) -> HttpResponse:
    """Serve the metrics to the operator's token. They name every tenant, so no API key will do."""
    scheme, _, sent = request.headers.get("Authorization", "").partition(" ")
    token = settings.MEMGOV_METRICS_TOKEN
    if not (token and scheme.lower() == "bearer" and constant_time_compare(sent.strip(), token)):
        return problem_for(
            NotAuthenticated("Send the operator's MEMGOV_METRICS_TOKEN as a Bearer token.")
        )
    return HttpResponse(exposition(broker_is_up=broker_answers()), content_type=TEXT_FORMAT)
