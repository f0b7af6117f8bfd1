"""Where an instance keeps its state, and the configuration that commands read from there."""

import base64
import hashlib
import json
import os
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import parse_qsl, urlencode, urlsplit

import platformdirs

REQUIRED_SETTINGS = ("DATABASE_URL", "REDIS_URL", "MEMGOV_MASTER_KEY", "MEMGOV_SECRET_KEY")
OWNER_URL = "MEMGOV_OWNER_DATABASE_URL"
SUPERUSER_URL = "MEMGOV_SUPERUSER_DATABASE_URL"
# The fingerprint of the superuser's URL from which `memgov up` set up the two roles.
ROLES_MADE_FROM = "MEMGOV_ROLES_MADE_FROM"
DEMO_SIGN_IN = "demo.json"


class SetupError(Exception):
    """memgov cannot start. The message is one line that says what to do."""


def home_path() -> Path:
    return _folder(os.environ.get("MEMGOV_HOME") or platformdirs.user_data_dir("memgov"))


def cache_path() -> Path:
    return _folder(os.environ.get("MEMGOV_CACHE") or platformdirs.user_cache_dir("memgov"))


def _folder(name: str) -> Path:
    return Path(os.path.realpath(Path(name).expanduser()))


def read_record(path: Path) -> dict[str, str]:
    """Read one of the home's JSON files. A missing file reads as empty."""
    try:
        record = json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        raise SetupError(
            f"Cannot read {path}: {error.strerror}. "
            "Run memgov as that file's owner, or set MEMGOV_HOME to another folder."
        ) from error
    except ValueError as error:
        raise SetupError(f"{path} is not valid JSON ({error}). Repair or restore it.") from error
    if not isinstance(record, dict) or not all(isinstance(v, str) for v in record.values()):
        raise SetupError(f"{path} must be a JSON object of strings. Repair or restore it.")
    return record


def write_record(path: Path, record: dict[str, str]) -> None:
    """Replace a JSON file atomically. Only its owner can read it."""
    temporary = path.with_suffix(".new")
    temporary.touch(mode=0o600)
    with temporary.open("w") as file:
        json.dump(record, file, indent=2)
        file.flush()
        os.fsync(file.fileno())
    temporary.replace(path)


def new_master_key() -> str:
    return base64.urlsafe_b64encode(os.urandom(32)).decode()


def fingerprint(url: str) -> str:
    """Return a slow hash of a URL, to recognise it later without storing its password."""
    return hashlib.scrypt(url.encode(), salt=b"memgov", n=2**14, r=8, p=1).hex()


def configuration() -> dict[str, str]:
    """Return the home's config.json, overridden by the environment."""
    stored = read_record(home_path() / "config.json")
    given = dict(os.environ)
    for name in REQUIRED_SETTINGS:
        if not given.get(name):  # `memgov up` also treats an empty value as unset
            given.pop(name, None)
    made_from = stored.pop(ROLES_MADE_FROM, "")
    if made_from and "DATABASE_URL" in given and made_from == fingerprint(given["DATABASE_URL"]):
        # The shell still has the superuser's URL, which would bypass row security.
        del given["DATABASE_URL"]
    return {**stored, **given}


def require_settings() -> None:
    """Raise SetupError if a required setting is missing.

    `memgov up` generates them. Any other way of starting must provide them.
    """
    given = configuration()
    if missing := [name for name in REQUIRED_SETTINGS if not given.get(name)]:
        raise SetupError(f"Set {', '.join(missing)} in the environment, or use `memgov up`.")


def celery_broker_url(redis_url: str) -> str:
    """Translate a redis-py URL for Celery, so that both connect in the same way."""
    if not redis_url.startswith("rediss://"):
        return redis_url.replace("unix://", "redis+socket://", 1)
    # Unlike redis-py, Celery checks no certificate unless the URL asks for it.
    parts = urlsplit(redis_url)
    options = {"ssl_cert_reqs": "required", **dict(parse_qsl(parts.query))}
    if options["ssl_cert_reqs"] not in ("required", "optional", "none"):
        raise SetupError("ssl_cert_reqs in REDIS_URL must be one of: required, optional, none.")
    return parts._replace(query=urlencode(options)).geturl()


def has_media_extra() -> bool:
    """Return whether the libraries of `memgov[media]` are installed, without loading them."""
    return all(map(find_spec, ("av", "ctranslate2", "pillow_heif", "pypdfium2", "rapidocr")))
