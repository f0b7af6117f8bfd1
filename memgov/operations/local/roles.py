"""The two database roles: the application's, bound by row security, and the schema's owner."""

from dataclasses import dataclass
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

import psycopg
from psycopg import sql
from psycopg.rows import TupleRow

from memgov.home import OWNER_URL, SUPERUSER_URL, SetupError
from memgov.operations.local.folders import HomeFolders

Connection = psycopg.Connection[TupleRow]

MIN_POSTGRESQL = 15
MIN_PGVECTOR = (0, 7)  # halfvec and bit distances

ROLE_BYPASS_SQL = (
    "SELECT rolname, rolsuper OR rolbypassrls FROM pg_roles WHERE rolname = current_user"
)
OWNER_RIGHTS = """
    GRANT USAGE, CREATE ON SCHEMA public TO {owner};
    GRANT CONNECT, CREATE, TEMPORARY ON DATABASE {database} TO {owner};
    GRANT CONNECT, TEMPORARY ON DATABASE {database} TO {application};
"""
# memgov serves without these, and a rented server's administrator may be unable to give them.
MAINTENANCE_RIGHTS = {
    "BYPASSRLS": "ALTER ROLE {owner} BYPASSRLS",
    "the schema public": "ALTER SCHEMA public OWNER TO {owner}",
    "pg_checkpoint": "GRANT pg_checkpoint TO {owner}",
    "pg_read_all_stats": "GRANT pg_read_all_stats TO {owner}",
    "EXECUTE on pg_switch_wal()": "GRANT EXECUTE ON FUNCTION pg_switch_wal() TO {owner}",
}
_PGVECTOR_SCHEMA = """
    SELECT nspname FROM pg_extension JOIN pg_namespace ON pg_namespace.oid = extnamespace
    WHERE extname = 'vector'
"""
# No TRUNCATE, which bypasses row security.
APPLICATION_RIGHTS = """
    GRANT USAGE ON SCHEMA public TO {application};
    ALTER DEFAULT PRIVILEGES FOR ROLE {owner} IN SCHEMA public
        GRANT SELECT, INSERT, UPDATE, DELETE ON TABLES TO {application};
    ALTER DEFAULT PRIVILEGES FOR ROLE {owner} IN SCHEMA public
        GRANT USAGE, SELECT ON SEQUENCES TO {application};
"""


@dataclass(frozen=True)
class Urls:
    application: str
    owner: str


def role_urls(superuser_url: str, folders: HomeFolders, database: str) -> Urls:
    """Return the URLs of the roles that `set_up` creates.

    Roles are server-wide, so their names start with the database's.
    """
    return Urls(
        application=_as_role(
            superuser_url, f"{database[:50]}_app", folders.password("application")
        ),
        owner=_as_role(superuser_url, f"{database[:50]}_owner", folders.password("owner")),
    )


def set_up(superuser_url: str, folders: HomeFolders) -> Urls:
    """Make or refresh both roles, with the home's passwords."""
    with _connect(superuser_url, "DATABASE_URL") as connection:
        urls = role_urls(superuser_url, folders, connection.info.dbname)
        _make_roles(connection, urls)
    return urls


def set_up_as_given(superuser_url: str, urls: Urls) -> list[str]:
    """Make or refresh both roles, with the names and passwords in their URLs.

    Return the rights for maintenance that the administrator could not give.
    """
    with _connect(superuser_url, SUPERUSER_URL) as connection:
        users = {_role(connection)}
        for setting, url in (("DATABASE_URL", urls.application), (OWNER_URL, urls.owner)):
            login = psycopg.conninfo.conninfo_to_dict(url)
            role = login.get("user") and _role_for_login(connection, str(login["user"]))
            if not (role and login.get("password")) or role in users:
                raise SetupError(f"{setting} must name a role of its own, and its password.")
            if login.get("dbname") != connection.info.dbname:
                raise SetupError(f"{setting} and {SUPERUSER_URL} must name the same database.")
            users.add(role)
        try:
            return _make_roles(connection, urls)
        except psycopg.errors.InsufficientPrivilege as error:
            raise SetupError(
                f"The role in {SUPERUSER_URL} is no superuser, and cannot set up the roles "
                f"({error.diag.message_primary}). It needs CREATEROLE, and must own the database."
            ) from None


def _role(connection: Connection) -> str:
    [(role,)] = connection.execute("SELECT current_user")
    return str(role)


def _role_for_login(connection: Connection, login: str) -> str:
    """Strip what a pooler adds to a role's name, as Supabase's does in `role.project`."""
    role, own_login = _role(connection), connection.info.user
    return login.removesuffix(own_login.removeprefix(role)) if own_login.startswith(role) else login


def _attempt(connection: Connection, statement: sql.Composed) -> bool:
    """Run a statement, and return whether the role was allowed to."""
    try:
        with connection.transaction():
            connection.execute(statement)
    except psycopg.errors.InsufficientPrivilege:
        return False
    return True


def _make_roles(connection: Connection, urls: Urls) -> list[str]:
    with connection.transaction():
        _require_pgvector(connection)
        roles = {
            "application": _make_role(connection, urls.application),
            "owner": _make_role(connection, urls.owner),
        }
        names = {**roles, "database": sql.Identifier(connection.info.dbname)}
        if connection.info.parameter_status("is_superuser") != "on":
            # Only a member of the owner may set its default privileges.
            connection.execute(
                sql.SQL("GRANT {owner} TO {}").format(sql.Identifier(_role(connection)), **names)
            )
        connection.execute(sql.SQL(OWNER_RIGHTS + APPLICATION_RIGHTS).format(**names))
        for role in roles.values():
            _put_pgvector_on_path(connection, role)
        return [
            right
            for right, statement in MAINTENANCE_RIGHTS.items()
            if not _attempt(connection, sql.SQL(statement).format(**names))
        ]


def _put_pgvector_on_path(connection: Connection, role: sql.Identifier) -> None:
    """Let a role name pgvector's types and operators, in whichever schema they are."""
    [(name,)] = connection.execute(_PGVECTOR_SCHEMA)
    if name == "public":
        return
    schema, database = sql.Identifier(name), sql.Identifier(connection.info.dbname)
    _attempt(connection, sql.SQL("GRANT USAGE ON SCHEMA {} TO {}").format(schema, role))
    # On the role, because a pooler drops the options of a connection.
    setting = sql.SQL("ALTER ROLE {} IN DATABASE {} SET search_path = public, {}")
    connection.execute(setting.format(role, database, schema))


def _find_pgvector(connection: Connection) -> None:
    """Put pgvector on the connected role's own search path, unless it is there."""
    finds = "SELECT FROM pg_type WHERE typname = 'halfvec' AND pg_type_is_visible(oid)"
    if connection.execute(finds).rowcount:
        return
    role, [(schema,)] = _role(connection), connection.execute(_PGVECTOR_SCHEMA)
    _put_pgvector_on_path(connection, sql.Identifier(role))
    # A pooler keeps this session, which began before the role had the path.
    connection.execute(sql.SQL("SET search_path = public, {}").format(sql.Identifier(schema)))
    if not connection.execute(finds).rowcount:
        raise SetupError(
            f"The role {role} may not use pgvector. "
            f"Have an administrator run: GRANT USAGE ON SCHEMA {schema} TO {role}"
        )


def adopt(url: str, owner_url: str, folders: HomeFolders) -> Urls:
    """Return the roles' URLs for an operator's own server.

    With only a superuser's URL, create the roles.
    """
    with _connect(url, "DATABASE_URL") as connection:
        application = _role(connection)
        [(is_superuser, bypasses)] = connection.execute(
            "SELECT rolsuper, rolbypassrls FROM pg_roles WHERE rolname = current_user"
        )
    if is_superuser and not owner_url:
        return set_up(url, folders)
    if is_superuser or bypasses:
        raise SetupError(
            f"The role {application} in DATABASE_URL bypasses row security, which keeps tenants "
            "apart. Give a role with NOSUPERUSER NOBYPASSRLS, or a superuser and no "
            "MEMGOV_OWNER_DATABASE_URL, and memgov makes its own roles."
        )
    return grant(Urls(application=url, owner=owner_url or url))


def grant(urls: Urls) -> Urls:
    """Grant the application's role access to the tables that the owner will create."""
    with (
        _connect(urls.application, "DATABASE_URL") as as_application,
        _connect(urls.owner, OWNER_URL) as connection,
    ):
        _require_pgvector(connection)
        _find_pgvector(connection)
        _find_pgvector(as_application)
        owner, application = _role(connection), _role(as_application)
        [(may_create,)] = connection.execute("SELECT has_schema_privilege('public', 'CREATE')")
        if not may_create:
            raise SetupError(
                f"The role {owner} may not create tables. "
                f"Have a superuser run: ALTER SCHEMA public OWNER TO {owner}"
            )
        if owner != application:
            names = {"owner": sql.Identifier(owner), "application": sql.Identifier(application)}
            connection.execute(sql.SQL(APPLICATION_RIGHTS).format(**names))
    return urls


def _connect(url: str, setting: str) -> Connection:
    malformed = SetupError(f"{setting} must look like postgresql://USER:PASSWORD@HOST/DATABASE.")
    if not url.startswith(("postgres://", "postgresql://")):
        raise malformed
    try:
        return psycopg.connect(url, autocommit=True, connect_timeout=10, prepare_threshold=None)
    except psycopg.ProgrammingError:
        raise malformed from None  # libpq's message would quote the password
    except psycopg.OperationalError as error:
        cause = str(error).partition("\n")[0]
        raise SetupError(f"Cannot reach PostgreSQL ({cause}). Check {setting}.") from error


def _require_pgvector(connection: Connection) -> None:
    if connection.info.server_version < MIN_POSTGRESQL * 10_000:
        raise SetupError(f"memgov needs PostgreSQL {MIN_POSTGRESQL} or later. Upgrade it.")
    if not connection.execute("SELECT FROM pg_available_extensions WHERE name = 'vector'").rowcount:
        raise SetupError(
            "The PostgreSQL server does not have pgvector. "
            "Install it there, or unset DATABASE_URL to use the embedded server."
        )
    try:
        connection.execute("CREATE EXTENSION IF NOT EXISTS vector")
    except psycopg.errors.InsufficientPrivilege as error:
        raise SetupError(
            f"pgvector is not enabled in the database {connection.info.dbname}. "
            "Have a superuser run there: CREATE EXTENSION vector"
        ) from error
    [(version,)] = connection.execute("SELECT extversion FROM pg_extension WHERE extname='vector'")
    if tuple(map(int, version.split(".")[:2])) < MIN_PGVECTOR:
        raise SetupError(
            f"pgvector {version} is too old. Install 0.7 or later, "
            "then run: ALTER EXTENSION vector UPDATE"
        )


def _make_role(connection: Connection, url: str) -> sql.Identifier:
    login = psycopg.conninfo.conninfo_to_dict(url)
    name, password = _role_for_login(connection, str(login["user"])), str(login["password"])
    role = sql.Identifier(name)
    if not connection.execute("SELECT FROM pg_roles WHERE rolname = %s", [name]).rowcount:
        connection.execute(sql.SQL("CREATE ROLE {}").format(role))
    # Hashed here, since somebody else's server may log its statements. Neon refuses a hash.
    if not connection.info.host.endswith(".neon.tech"):
        password = connection.pgconn.encrypt_password(
            password.encode(), name.encode(), b"scram-sha-256"
        ).decode()
    connection.execute(sql.SQL("ALTER ROLE {} LOGIN PASSWORD {}").format(role, password))
    # Only a role that has an attribute may name it, even to take it away.
    for attribute in ("NOSUPERUSER", "NOCREATEDB", "NOCREATEROLE", "NOBYPASSRLS"):
        _attempt(connection, sql.SQL("ALTER ROLE {} {}").format(role, sql.SQL(attribute)))
    return role


def _as_role(url: str, role: str, password: str) -> str:
    parts = urlsplit(url)
    server = parts.netloc.rpartition("@")[2]
    options = [pair for pair in parse_qsl(parts.query) if pair[0] not in {"user", "password"}]
    return parts._replace(
        netloc=f"{quote(role, safe='')}:{password}@{server}",
        query=urlencode(options, quote_via=quote),
    ).geturl()
