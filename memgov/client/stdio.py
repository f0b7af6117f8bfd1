"""The commands `memgov mcp` and `memgov-mcp`: MCP over stdio, forwarded to a server's /mcp.

Both transports carry the same JSON-RPC messages, so this needs no MCP library.
"""

import argparse
import json
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from memgov.client.transport import MemgovError, Transport, read_answer

SUMMARY = "Serve memgov's tools to an MCP host over stdio, with the key in MEMGOV_API_KEY."
# Few, because an MCP host gives up on a server that is slow to report an error.
RETRIES = 2
MAX_PARALLEL_CALLS = 8
READ_ONLY_TOOLS = ("recall", "context", "list")
PARSE_ERROR, INVALID_REQUEST, INTERNAL_ERROR = -32700, -32600, -32603
# From protocol 2026-07-28 on, each request names its version under this key.
VERSION_KEY = "io.modelcontextprotocol/protocolVersion"

Message = dict[str, Any]


def _object(value: Any) -> Message:
    return value if isinstance(value, dict) else {}


def _error(request_id: Any, code: int, text: str) -> Message:
    return {"jsonrpc": "2.0", "id": request_id, "error": {"code": code, "message": text}}


class Bridge:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._version = "2025-11-25"
        self._writing = threading.Lock()

    def run(self) -> None:
        """Serve until the input closes. Raise MemgovError first if the URL or the key is wrong."""
        self._forward({"jsonrpc": "2.0", "id": 0, "method": "ping"})
        with ThreadPoolExecutor(MAX_PARALLEL_CALLS) as pool:
            for line in filter(bytes.strip, sys.stdin.buffer):
                pool.submit(self._serve, line)

    def _serve(self, line: bytes) -> None:
        if answer := self._answer(line):
            with self._writing:
                sys.stdout.buffer.write(json.dumps(answer).encode() + b"\n")
                sys.stdout.buffer.flush()

    def _answer(self, line: bytes) -> Message | None:
        try:
            message = json.loads(line)
        except (ValueError, RecursionError):
            return _error(None, PARSE_ERROR, "This line is not JSON.")
        if not isinstance(message, dict):
            return _error(None, INVALID_REQUEST, "Send one JSON object on each line.")
        if not {"id", "method"} <= message.keys():
            # The server keeps no session, so it has no use for a notification.
            return None
        try:
            return self._forward(message) | {"id": message["id"]}
        except MemgovError as error:
            return _error(message["id"], INTERNAL_ERROR, f"{error.code}: {error.detail}")

    def _forward(self, message: Message) -> Message:
        params = _object(message.get("params"))
        mirrored = {
            "MCP-Protocol-Version": _object(params.get("_meta")).get(VERSION_KEY, self._version),
            "Mcp-Method": message["method"],
            "Mcp-Name": params.get("name"),
        }
        headers = {"Accept": "application/json, text/event-stream"} | {
            name: value.strip()
            for name, value in mirrored.items()
            if isinstance(value, str) and value.isascii() and value.isprintable()
        }
        writes = message["method"] == "tools/call" and params.get("name") not in READ_ONLY_TOOLS
        response = self._transport.send(
            self._transport.build_request("POST", "/mcp", message, headers=headers, writes=writes)
        )
        # A JSON-RPC error may come with any status.
        is_json = response.headers.get("Content-Type", "").startswith("application/json")
        answer = _object(response.json()) if is_json and response.content else {}
        if "jsonrpc" not in answer:
            read_answer(response)
            raise MemgovError("This is no MCP server. Check the URL.", "unexpected_answer")
        if message["method"] == "initialize" and "result" in answer:
            self._version = answer["result"]["protocolVersion"]
        return answer


def serve(url: str | None) -> None:
    """Run the bridge, or exit with one line that says why it cannot run."""
    try:
        with Transport(url, retries=RETRIES) as transport:
            Bridge(transport).run()
    except (ValueError, MemgovError) as error:
        sys.exit(f"memgov: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


def main() -> None:
    parser = argparse.ArgumentParser(prog="memgov-mcp", description=SUMMARY)
    parser.add_argument("--url", help="Of a running memgov. By default MEMGOV_URL.")
    serve(parser.parse_args().url)
