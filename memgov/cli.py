"""The `memgov` command: Django's command line, with one-line errors and its own help text."""

import gc
import os
import signal
import sys
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version

import dj_database_url
import django
import psycopg
from django.core.management import execute_from_command_line, get_commands, load_command_class
from django.db import Error, InterfaceError, OperationalError, connection
from psycopg import errors

from memgov.core.errors import ServiceError
from memgov.home import SetupError, configuration, home_path

# These commands need no home and no running instance. A memgov command can declare the same with
# `needs_instance = False`.
STANDALONE = {
    "check",
    "compilemessages",
    "collectstatic",
    "diffsettings",
    "findstatic",
    "makemessages",
    "makemigrations",
    "spectacular",
    "verify_audit",
    "verify_receipt",
}
HELP = {"help", "--help", "-h"}


def main() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "memgov.settings"
    # Escape characters that the terminal cannot show, so that printing a result never fails.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        _dispatch(sys.argv[1:] or ["help"])
        sys.stdout.flush()
    except (SetupError, ServiceError) as error:
        sys.exit(f"memgov: {error}")
    except BrokenPipeError:
        # The reader, such as `head`, has seen enough. Python flushes again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(128 + signal.SIGPIPE)
    except OSError as error:
        sys.exit(f"memgov: {error}")
    except (Error, psycopg.Error) as error:
        if (cause := _outside_cause(error)) is None:
            raise
        sys.exit(f"memgov: {cause}")
    except KeyboardInterrupt:
        sys.exit(130)


def _outside_cause(error: BaseException) -> str | None:
    """Describe a database's error that an operator can fix. Return None for a fault of memgov's."""
    cause = error.__cause__ if isinstance(error.__cause__, psycopg.Error) else error
    text = str(cause).partition("\n")[0]
    if isinstance(cause, errors.UndefinedTable | errors.UndefinedColumn):
        return (
            f"The database's tables are missing or out of date ({text}). Run `memgov prepare`, or "
            "wait until a memgov that is starting is ready."
        )
    if isinstance(cause, errors.InsufficientPrivilege | errors.ReadOnlySqlTransaction):
        return f"PostgreSQL refused ({text}). `memgov doctor` checks the roles."
    if isinstance(cause, psycopg.OperationalError | psycopg.InterfaceError | InterfaceError):
        return f"PostgreSQL failed ({text}). What was committed is kept: run the command again."
    return None


def _dispatch(arguments: list[str]) -> None:
    name = arguments[0]
    if name == "up":
        # Django can read its settings only after `up` has written them.
        from memgov.operations.local import up

        up.main(arguments[1:])
    elif name == "mcp":
        from memgov.operations.local import mcp

        mcp.main(arguments[1:])
    elif name in {"version", "--version"}:
        sys.stdout.write(f"memgov {version('memgov')}\n")
    else:
        with _gc_paused():
            _setup_django()
            needs_instance = _needs_instance(arguments)
        if name in HELP and len(arguments) == 1:
            sys.stdout.write(_help())
            return
        if needs_instance:
            _require_instance()
        warnings.filterwarnings("ignore", "Got an error checking a consistent migration history")
        execute_from_command_line(["memgov", *arguments])


@contextmanager
def _gc_paused() -> Iterator[None]:
    """Pause garbage collection during imports. Modules are never freed, so it only costs time."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _setup_django() -> None:
    try:
        django.setup()
    except (dj_database_url.ParseError, dj_database_url.UnknownSchemeError):
        raise SetupError(
            "DATABASE_URL must look like postgresql://USER:PASSWORD@HOST/DATABASE."
        ) from None


def _needs_instance(arguments: list[str]) -> bool:
    name = arguments[0]
    if name in STANDALONE or name not in get_commands() or {"--help", "-h"} & set(arguments):
        return False
    return getattr(load_command_class(get_commands()[name], name), "needs_instance", True)


def _require_instance() -> None:
    try:
        connection.ensure_connection()
    except OperationalError as error:
        if os.environ.get("DATABASE_URL"):
            cause = str(error).partition("\n")[0]
            raise SetupError(
                f"Cannot reach PostgreSQL ({cause}). Check DATABASE_URL, or run `memgov up`."
            ) from error
        raise SetupError(
            f"No instance is running in {home_path()}. "
            "Run `memgov up` first, or set MEMGOV_HOME to the home of one that is."
        ) from error
    for key in ("MEMGOV_MASTER_KEY", "MEMGOV_SECRET_KEY"):
        if not configuration().get(key):
            raise SetupError(
                f"{key} is not set. Run `memgov up` first, and give this command the same "
                "MEMGOV_HOME and keys."
            )


def _help() -> str:
    commands = get_commands()
    own = [name for name, app in commands.items() if app.startswith(("memgov", "tenants"))]
    lines = ["Usage: memgov COMMAND [OPTIONS]", "", "Commands:"]
    for name in sorted(own, key=lambda name: (name != "up", name)):
        summary = str(load_command_class(commands[name], name).help)
        lines.append(
            textwrap.fill(summary, 100, initial_indent=f"  {name:<19} ", subsequent_indent=" " * 22)
        )
    others = ", ".join(sorted(set(commands) - set(own)))
    lines += [
        "",
        "From Django and its libraries:",
        textwrap.fill(others, 100, initial_indent="  ", subsequent_indent="  "),
        "",
        "`memgov COMMAND --help` lists a command's options.",
        f"Commands find the running instance through MEMGOV_HOME, now {home_path()}.",
    ]
    return "\n".join(lines) + "\n"
