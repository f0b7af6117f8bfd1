"""The command `memgov mcp`. It runs without Django, which would only slow its start."""

import argparse
from collections.abc import Sequence

from memgov.home import SetupError, configuration

SUMMARY = "Serve memgov's tools to an MCP host over stdio, with the key in MEMGOV_API_KEY."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--url", help="Of a running memgov. By default MEMGOV_URL, or the one in MEMGOV_HOME."
    )


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="memgov mcp", description=SUMMARY)
    add_arguments(parser)
    url = parser.parse_args(arguments).url or configuration().get("MEMGOV_URL")

    from memgov.client import Client, MemgovError

    try:
        # Few retries: an MCP host gives up on a server that is slow to report an error.
        client = Client(url, retries=2)
    except ValueError as error:
        raise SetupError(str(error)) from None

    from memgov.client.stdio import Bridge

    with client:
        try:
            Bridge(client).run()
        except MemgovError as error:
            raise SetupError(error.detail) from None
