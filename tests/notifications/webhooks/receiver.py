"""A webhook's receiver on loopback. No test here connects to, or resolves, anything else."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from standardwebhooks import Webhook


class Receiver(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/hook"
        self.requests, self.status, self.connections = [], 204, 0
        self.trickles, self.closing, self.retry_after = False, threading.Event(), ""

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def verify_request(self, request, client_address):
        self.connections += 1
        return True

    def events(self, secret=None):
        """Return the events. With a secret, verify them with the standard's own library."""
        if secret:
            return [Webhook(secret).verify(body, headers) for headers, body in self.requests]
        return [json.loads(body) for _, body in self.requests]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        self.server.requests.append(({k.lower(): v for k, v in self.headers.items()}, body))
        self.send_response(self.server.status)
        self.send_header("Location", f"{self.server.url}/elsewhere")
        self.send_header("Retry-After", self.server.retry_after)
        while self.server.trickles and not self.server.closing.wait(0.02):
            self.send_header("Still", "here")
            self.flush_headers()
        self.end_headers()

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def log_message(self, *_):
        pass
