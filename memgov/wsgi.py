"""The web application. It never holds the role that bypasses row security."""

import os

from django.core.wsgi import get_wsgi_application

from memgov.home import OWNER_URL, require_settings

os.environ["DJANGO_SETTINGS_MODULE"] = "memgov.settings"
os.environ[OWNER_URL] = ""  # the environment overrides the home's config.json

require_settings()
_django = get_wsgi_application()

from memgov.api.middleware import accept_chunked_bodies  # noqa: E402 (it needs the settings)
from memgov.core.fairness import shared_fairly  # noqa: E402

application = accept_chunked_bodies(shared_fairly(_django))
