"""The URLs of the HTTP API, its documentation and monitoring."""

from csp.decorators import csp_update
from django.urls import include, path, re_path
from drf_spectacular.renderers import OpenApiJsonRenderer, OpenApiYamlRenderer
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerSplitView

from memgov.api.errors import no_such_route
from memgov.api.mcp.view import Mcp
from memgov.api.mem0.urls import Ping, wrong_host
from memgov.api.monitoring import healthz, metrics
from memgov.api.origins import cross_origin
from memgov.api.v1.audit import jwks

schema = SpectacularAPIView.as_view(renderer_classes=[OpenApiJsonRenderer, OpenApiYamlRenderer])
# Swagger UI styles inline.
docs = csp_update({"style-src": ["'unsafe-inline'"]})(
    SpectacularSwaggerSplitView.as_view(url_name="api-schema")
)

urlpatterns = [
    path("healthz", healthz, name="healthz"),
    path(".well-known/jwks.json", jwks, name="jwks"),
    path("metrics", metrics, name="metrics"),
    path("api/schema", schema, name="api-schema"),
    path("api/docs", docs, name="api-docs"),
    path("api/v1/", include("memgov.api.v1.urls")),
    re_path(r"^api(?:/|$)", no_such_route),
    path("mcp", cross_origin(Mcp.as_view())),
    path("", include("memgov.api.oauth.views")),
    # A host that ends in a slash makes mem0's async client send two.
    path("mem0//v1/ping", Ping.as_view()),
    path("mem0/", include("memgov.api.mem0.urls")),
    re_path(r"^(?:/)?v1/ping/?$", wrong_host),
]
