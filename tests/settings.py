"""memgov's settings, in a throw-away home for each pytest process. No server starts here."""

import atexit
import os

from tests import instances

atexit.register(instances.remove_home, instances.enter_new_home())
# A worker that a test starts must share this home, not make another.
os.environ["DJANGO_SETTINGS_MODULE"] = "memgov.settings"

from memgov.settings import *  # noqa: E402, F403

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
# Otherwise each test client lists every static file before its first request.
WHITENOISE_AUTOREFRESH = True
