"""The embedded Redis server. It listens on a Unix socket only, and keeps nothing on disk."""

import redis

from memgov.home import SetupError
from memgov.operations.local.accounts import write_for_servers
from memgov.operations.local.folders import Layout
from memgov.operations.local.processes import Child, Children
from memgov.operations.local.programs import program

CONFIGURATION = """\
port 0
unixsocket {folder}/redis.sock
unixsocketperm 700
requirepass {password}
dir {folder}
save ""
appendonly no
"""


def redis_url(layout: Layout) -> str:
    return f"unix://:{layout.password('redis')}@{layout.sockets}/redis.sock"


def start_redis(layout: Layout, children: Children) -> str:
    layout.make_socket_folder()
    # In a file, because any user can read a command line.
    configuration = layout.sockets / "redis.conf"
    write_for_servers(
        configuration,
        CONFIGURATION.format(folder=layout.sockets, password=layout.password("redis")),
    )
    server = Child(
        "redis", [program("redis-server"), configuration], {"LC_ALL": "C"}, is_server=True
    )
    children.start(server)
    children.wait_until(server, lambda: _fault(redis_url(layout)) is None)
    return redis_url(layout)


def adopt_redis(given_url: str) -> str:
    """Check an operator's own server."""
    if not given_url.startswith(("redis://", "rediss://", "unix://")):
        raise SetupError("REDIS_URL must start with redis://, rediss:// or unix://.")
    if fault := _fault(given_url):
        raise SetupError(f"Cannot reach Redis ({fault}). Check REDIS_URL.")
    return given_url


def _fault(redis_url: str) -> Exception | None:
    try:
        with redis.Redis.from_url(redis_url, socket_timeout=5, socket_connect_timeout=5) as client:
            client.ping()
    except (redis.RedisError, ValueError) as error:
        return error
    return None
