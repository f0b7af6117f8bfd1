"""The command `memgov mcp`. It runs without Django, which would only slow its start."""

import argparse
from collections.abc import Sequence

from memgov.client.stdio import SUMMARY, serve
from memgov.home import configuration


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--url", help="Of a running memgov. By default MEMGOV_URL, or the one in MEMGOV_HOME."
    )


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="memgov mcp", description=SUMMARY)
    add_arguments(parser)
    serve(parser.parse_args(arguments).url or configuration().get("MEMGOV_URL"))
