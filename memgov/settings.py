"""Django settings. Every value that an operator may change is listed in docs/running.md."""

import logging
import os
from importlib.util import find_spec
from ipaddress import ip_address, ip_network
from pathlib import Path
from typing import Any
from urllib.parse import urljoin, urlsplit

import dj_database_url
import django_stubs_ext

from memgov.capacity import cores, memory_bytes
from memgov.home import SetupError, cache_path, celery_broker_url, configuration, home_path

django_stubs_ext.monkeypatch()
# NumPy reads this as it is imported. Its BLAS threads spin after each small product, which doubles
# the CPU of a write, and requests run in parallel anyway.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

CONFIG = configuration()
PACKAGE_DIR = Path(__file__).parent


def _listed(name: str, default: str = "") -> list[str]:
    return [part.strip() for part in (CONFIG.get(name) or default).split(",") if part.strip()]


def _number(name: str, default: int, minimum: int = 0) -> int:
    text = CONFIG.get(name) or str(default)
    if not text.isdecimal() or int(text) < minimum:
        raise SetupError(f"{name} must be a whole number, {minimum} or more.")
    return int(text)


def _seconds(name: str, default: int) -> float:
    text = CONFIG.get(name) or str(default)
    if not text.replace(".", "", 1).isdecimal() or not float(text):
        raise SetupError(f"{name} must be a number of seconds, more than 0.")
    return float(text)


def _choice(name: str, default: str, *others: str) -> str:
    value = (CONFIG.get(name) or default).strip().lower()
    if value not in (default, *others):
        raise SetupError(f"{name} must be one of: {', '.join((default, *others))}.")
    return value


def _url(name: str, default: str = "") -> str:
    url = CONFIG.get(name) or default
    try:
        parts = urlsplit(url)
        is_valid = bool(parts.scheme in ("http", "https") and parts.hostname and parts.port != 0)
    except ValueError:
        is_valid = False
    if url and not is_valid:
        raise SetupError(f"{name} must be an address that starts with https:// or http://.")
    # The scheme is compared as text below, where "HTTPS" must not pass for plain HTTP.
    return url and parts.scheme + url[url.index(":") :]


def _is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ip_address(host or "").is_loopback
    except ValueError:
        return False


MEMGOV_HOME = home_path()
MEMGOV_CACHE = cache_path()
MEMGOV_MASTER_KEY = CONFIG.get("MEMGOV_MASTER_KEY", "")
MEMGOV_FALLBACK_MASTER_KEYS = _listed("MEMGOV_FALLBACK_MASTER_KEYS")
MEMGOV_URL = _url("MEMGOV_URL", "http://127.0.0.1:8000").rstrip("/")
# The memory health checks look back 31 days.
MEMGOV_HISTORY_DAYS = _number("MEMGOV_HISTORY_DAYS", 365, minimum=35)
MEMGOV_WEB_WORKERS = _number("MEMGOV_WEB_WORKERS", min(max(cores(), 2), 4), minimum=1)
MEMGOV_WEB_THREADS = _number("MEMGOV_WEB_THREADS", 8, minimum=4)
# In one web process. Those that are not running wait for their turn: see `memgov.core.fairness`.
MAX_OPEN_REQUESTS = 16 * MEMGOV_WEB_THREADS
# By default the web processes' caches together take at most an eighth of the memory.
MEMGOV_INDEX_CACHE_MB = _number(
    "MEMGOV_INDEX_CACHE_MB", min(1000, memory_bytes() // 8_000_000 // MEMGOV_WEB_WORKERS)
)
MEMGOV_LOCK_TIMEOUT = _seconds("MEMGOV_LOCK_TIMEOUT", 10)
MEMGOV_STATEMENT_TIMEOUT = _seconds("MEMGOV_STATEMENT_TIMEOUT", 30)
MEMGOV_TRUSTED_PROXIES = _number("MEMGOV_TRUSTED_PROXIES", 0)
MEMGOV_MCP_ORIGINS = [origin.rstrip("/") for origin in _listed("MEMGOV_MCP_ORIGINS")]
REDIS_URL = CONFIG.get("REDIS_URL", "")
# ONNX Runtime and the model hub's client read these as they load, so they are imported late.
os.environ["ORT_DISABLE_TELEMETRY"] = os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
MEMGOV_EMBEDDING_MODEL = CONFIG.get("MEMGOV_EMBEDDING_MODEL", "")
MEMGOV_ENCODER_FOLDER = CONFIG.get("MEMGOV_ENCODER_FOLDER", "")
MEMGOV_RERANKER_FOLDER = CONFIG.get("MEMGOV_RERANKER_FOLDER", "")
MEMGOV_EMBEDDING_URL = _url("MEMGOV_EMBEDDING_URL")
MEMGOV_EMBEDDING_KEY = CONFIG.get("MEMGOV_EMBEDDING_KEY", "")
MEMGOV_METRICS_TOKEN = CONFIG.get("MEMGOV_METRICS_TOKEN", "")
MEMGOV_LLM_URL = _url("MEMGOV_LLM_URL")
MEMGOV_LLM_MODEL = CONFIG.get("MEMGOV_LLM_MODEL", "")
MEMGOV_LLM_KEY = CONFIG.get("MEMGOV_LLM_KEY", "")
MEMGOV_LLM_TIMEOUT = _seconds("MEMGOV_LLM_TIMEOUT", 15)
MEMGOV_MEDIA_MODELS_FOLDER = CONFIG.get("MEMGOV_MEDIA_MODELS_FOLDER", "")
MEMGOV_SPEECH_MODEL = CONFIG.get("MEMGOV_SPEECH_MODEL", "")
MEMGOV_CLIP_MODEL = CONFIG.get("MEMGOV_CLIP_MODEL", "")
MEMGOV_VISION_URL = _url("MEMGOV_VISION_URL")
MEMGOV_VISION_MODEL = CONFIG.get("MEMGOV_VISION_MODEL", "")
MEMGOV_VISION_KEY = CONFIG.get("MEMGOV_VISION_KEY", "")
try:
    MEMGOV_WEBHOOK_NETWORKS = [ip_network(each) for each in _listed("MEMGOV_WEBHOOK_NETWORKS")]
except ValueError as error:
    raise SetupError(f"MEMGOV_WEBHOOK_NETWORKS: {error}.") from None

SECRET_KEY = CONFIG.get("MEMGOV_SECRET_KEY", "")
SECRET_KEY_FALLBACKS = _listed("MEMGOV_FALLBACK_SECRET_KEYS")
DEBUG = False
ALLOWED_HOSTS = _listed(
    "MEMGOV_ALLOWED_HOSTS", f"127.0.0.1,localhost,{urlsplit(MEMGOV_URL).hostname or ''}"
)
if MEMGOV_URL.startswith("https://") and MEMGOV_TRUSTED_PROXIES:
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = True
    SECURE_SSL_HOST = urlsplit(MEMGOV_URL).netloc
    SECURE_REDIRECT_EXEMPT = [r"^healthz/?$", r"^metrics$"]  # requested from behind the proxy
    SECURE_HSTS_SECONDS = 365 * 86_400
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True

INSTALLED_APPS = [
    "memgov.console",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.postgres",
    "django.contrib.staticfiles",
    "allauth",
    "allauth.account",
    "allauth.mfa",
    "allauth.socialaccount",
    "allauth.socialaccount.providers.openid_connect",
    "django_filters",
    "django_tables2",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "guardian",
    "rest_framework",
    "tenants",
    "memgov.audit",
    "memgov.operations.recovery",
    "memgov.core.jobs",
    "memgov.memories.policy",
    "memgov.memories",
    "memgov.memories.sharing",
    "memgov.search",
    "memgov.notifications",
    "memgov.notifications.notices",
    "memgov.accounts",
    "memgov.retention",
    "memgov.compliance",
    "memgov.knowledge",
    "memgov.ingest",
    "memgov.knowledge.repair",
    "memgov.compliance.closing",
    "memgov.ingest.uploads",
    "memgov.media",
    "memgov.notifications.webhooks",
    "memgov.insights.trends",
    "memgov.knowledge.profiles",
    "memgov.knowledge.patterns",
    "memgov.insights.statistics",
    "memgov.insights",
    "memgov.operations",
]

MIDDLEWARE = [
    "memgov.core.logs.logged_requests",
    "memgov.api.middleware.check_host",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "memgov.insights.metrics.timed_requests",
    "memgov.api.middleware.optional_trailing_slash",
    "memgov.api.middleware.content_length",
    "memgov.api.middleware.TimeLimits",
    "csp.middleware.CSPMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.locale.LocaleMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]

ROOT_URLCONF = "memgov.urls"


def _database(url: str) -> dict[str, Any]:
    if not url:
        # No socket is there: without a host, libpq would try the system's own server.
        return {"ENGINE": "django.db.backends.postgresql", "NAME": "memgov", "HOST": "/dev/null"}
    return dict(dj_database_url.parse(url, conn_max_age=600, conn_health_checks=True))


MEMGOV_PREPARED_STATEMENTS = _choice("MEMGOV_PREPARED_STATEMENTS", "on", "off") == "on"


# "default" is the application's role, bound by row security. "owner" migrates, backs up and
# scrubs; the web process is never given it.
DATABASES = {"default": _database(CONFIG.get("DATABASE_URL", ""))}
if CONFIG.get("MEMGOV_OWNER_DATABASE_URL"):
    DATABASES["owner"] = _database(CONFIG["MEMGOV_OWNER_DATABASE_URL"])
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

AUTH_USER_MODEL = "tenants.User"
AUTHENTICATION_BACKENDS = [
    "allauth.account.auth_backends.AuthenticationBackend",
    "guardian.backends.ObjectPermissionBackend",
]
ANONYMOUS_USER_NAME = None

# The wheel carries templates/ inside the package. A checkout has it at the top.
_TEMPLATES_PARENT = PACKAGE_DIR if (PACKAGE_DIR / "templates").is_dir() else PACKAGE_DIR.parent
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_TEMPLATES_PARENT / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]

STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True
STORAGES: dict[str, dict[str, Any]] = {
    "default": {
        "BACKEND": "memgov.core.storage.DiskStorage",
        "OPTIONS": {"location": MEMGOV_HOME / "files"},
    },
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
}
MEMGOV_S3_BUCKET = CONFIG.get("MEMGOV_S3_BUCKET", "")
if MEMGOV_S3_BUCKET:
    if not find_spec("storages"):
        raise SetupError("MEMGOV_S3_BUCKET needs the extra s3: pip install 'memgov[s3]'.")
    STORAGES["default"] = {
        "BACKEND": "memgov.core.s3_storage.BucketStorage",
        "OPTIONS": {
            "bucket_name": MEMGOV_S3_BUCKET,
            "location": CONFIG.get("MEMGOV_S3_PREFIX", "").strip("/"),
            "endpoint_url": _url("MEMGOV_S3_ENDPOINT") or None,
            "region_name": CONFIG.get("MEMGOV_S3_REGION") or None,
            "access_key": CONFIG.get("MEMGOV_S3_ACCESS_KEY") or None,
            "secret_key": CONFIG.get("MEMGOV_S3_SECRET_KEY") or None,
        },
    }

USE_TZ = True
TIME_ZONE = "UTC"
LANGUAGE_CODE = "en"
LANGUAGES = [("en", "English"), ("zh-hans", "简体中文")]
LOCALE_PATHS = [PACKAGE_DIR / "locale"]

CELERY_BROKER_URL = celery_broker_url(REDIS_URL)
CELERY_TASK_IGNORE_RESULT = True
CELERY_TASK_DEFAULT_QUEUE = "default"
CELERY_WORKER_PREFETCH_MULTIPLIER = 1
CELERY_WORKER_HIJACK_ROOT_LOGGER = False

logging.captureWarnings(capture=True)
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"json": {"()": "memgov.core.logs.ContentFreeFormatter"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "django": {"handlers": [], "level": "ERROR"},
        "memgov.requests": {
            "level": "ERROR" if _choice("MEMGOV_REQUEST_LOG", "on", "off") == "off" else "INFO"
        },
    },
}

DATA_UPLOAD_MAX_MEMORY_SIZE = 20 * 1024 * 1024
REST_FRAMEWORK: dict[str, Any] = {
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "DEFAULT_AUTHENTICATION_CLASSES": [],
    "UNAUTHENTICATED_USER": None,
}
SPECTACULAR_SETTINGS = {
    "TITLE": "memgov",
    "DESCRIPTION": "Keeps what matters, forgets by policy, and proves that it forgot.",
    "VERSION": "1",
    "SCHEMA_PATH_PREFIX": "/api/v1",
    "SERVE_INCLUDE_SCHEMA": False,
    "COMPONENT_SPLIT_REQUEST": True,
    "COMPONENT_SPLIT_PATCH": False,
    "SORT_OPERATIONS": False,
    # Choices stay inline: many fields that are called `state` or `reason` differ in theirs.
    "POSTPROCESSING_HOOKS": [],
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
    "SWAGGER_UI_SETTINGS": {"deepLinking": True, "validatorUrl": None},
}

# Without a host, notices stay in the console.
EMAIL_HOST = CONFIG.get("MEMGOV_EMAIL_HOST", "")
EMAIL_PORT = _number("MEMGOV_EMAIL_PORT", 587)
EMAIL_HOST_USER = CONFIG.get("MEMGOV_EMAIL_USER", "")
EMAIL_HOST_PASSWORD = CONFIG.get("MEMGOV_EMAIL_PASSWORD", "")
_EMAIL_SECURITY = _choice("MEMGOV_EMAIL_SECURITY", "starttls", "tls", "none")
EMAIL_USE_TLS, EMAIL_USE_SSL = _EMAIL_SECURITY == "starttls", _EMAIL_SECURITY == "tls"
if _EMAIL_SECURITY == "none" and EMAIL_HOST_PASSWORD and not _is_loopback(EMAIL_HOST):
    raise SetupError(
        "MEMGOV_EMAIL_SECURITY=none would send MEMGOV_EMAIL_PASSWORD in the clear. "
        "Use starttls or tls."
    )
EMAIL_TIMEOUT = 10
DEFAULT_FROM_EMAIL = CONFIG.get("MEMGOV_EMAIL_FROM", "memgov@localhost")

# The console: signing in, cookies, and what its pages may load.
LOGIN_URL = "account_login"
LOGIN_REDIRECT_URL = "console:home"
AUTH_PASSWORD_VALIDATORS = [
    {
        "NAME": "django.contrib.auth.password_validation.MinimumLengthValidator",
        "OPTIONS": {"min_length": 12},
    },
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
    {"NAME": "django.contrib.auth.password_validation.NumericPasswordValidator"},
]
ACCOUNT_ADAPTER = "memgov.console.signin.AccountAdapter"
ACCOUNT_LOGIN_METHODS = {"email"}
ACCOUNT_SIGNUP_FIELDS = ["email*", "password1*", "password2*"]
ACCOUNT_USER_MODEL_USERNAME_FIELD = None
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_EMAIL_UNKNOWN_ACCOUNTS = False
ACCOUNT_EMAIL_SUBJECT_PREFIX = "[memgov] "
ALLAUTH_TRUSTED_PROXY_COUNT = MEMGOV_TRUSTED_PROXIES
MFA_ADAPTER = "memgov.console.signin.SecondFactorAdapter"
MFA_ALLOW_UNVERIFIED_EMAIL = True
MFA_TOTP_ISSUER = "memgov"
MFA_TOTP_TOLERANCE = 1
MEMGOV_OIDC_ISSUER = _url("MEMGOV_OIDC_ISSUER")
if MEMGOV_OIDC_ISSUER.startswith("http:") and not _is_loopback(
    urlsplit(MEMGOV_OIDC_ISSUER).hostname
):
    raise SetupError("MEMGOV_OIDC_ISSUER must start with https://, or sign-ins could be forged.")
SOCIALACCOUNT_ADAPTER = "memgov.console.signin.SingleSignOnAdapter"
_OIDC_APP = {
    "provider_id": "sso",
    "name": CONFIG.get("MEMGOV_OIDC_NAME", "SSO"),
    "client_id": CONFIG.get("MEMGOV_OIDC_CLIENT_ID", ""),
    "secret": CONFIG.get("MEMGOV_OIDC_CLIENT_SECRET", ""),
    "settings": {"server_url": MEMGOV_OIDC_ISSUER.rstrip("/"), "oauth_pkce_enabled": True},
}
SOCIALACCOUNT_PROVIDERS = {"openid_connect": {"APPS": [_OIDC_APP] if MEMGOV_OIDC_ISSUER else []}}
CACHES = {
    "default": {
        "BACKEND": "django.core.cache.backends.db.DatabaseCache",
        "LOCATION": "console_cacheentry",
        "OPTIONS": {"MAX_ENTRIES": 100_000},
    }
}
# An upload is personal data, so it never touches the disk unencrypted.
FILE_UPLOAD_HANDLERS = ["django.core.files.uploadhandler.MemoryFileUploadHandler"]
FILE_UPLOAD_MAX_MEMORY_SIZE = DATA_UPLOAD_MAX_MEMORY_SIZE
MESSAGE_STORAGE = "django.contrib.messages.storage.session.SessionStorage"
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = MEMGOV_URL.startswith("https://")
CSRF_TRUSTED_ORIGINS = [urljoin(MEMGOV_URL, "/").rstrip("/")]
ACCOUNT_DEFAULT_HTTP_PROTOCOL = MEMGOV_URL.partition(":")[0]
# Browsers apply form-action to the redirect to a provider, whose host may not be the issuer's.
_PROVIDERS = ["https:", urljoin(MEMGOV_OIDC_ISSUER, "/")] if MEMGOV_OIDC_ISSUER else []
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": ["'none'"],
        "script-src": ["'self'"],
        "style-src": ["'self'"],
        "img-src": ["'self'", "data:"],
        "media-src": ["'self'"],
        "connect-src": ["'self'"],
        "form-action": ["'self'", *_PROVIDERS],
        "base-uri": ["'none'"],
        "frame-ancestors": ["'none'"],
    }
}
