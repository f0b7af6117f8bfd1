"""An OpenAI-compatible endpoint on loopback, which answers what a test tells it to."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Endpoint(BaseHTTPRequestHandler):
    def do_POST(self):
        model = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        model.requests.append((self.path, self.headers["Authorization"], body))
        model.meanwhile()
        said = model.answer if isinstance(model.answer, str) else json.dumps(model.answer)
        choice = model.choice or {"message": {"content": said}}
        status, headers = model.refusals.pop(0) if model.refusals else (model.status, {})
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [choice]}).encode())

    def log_message(self, *args):
        pass


@contextmanager
def fake_model(settings):
    """Set `answer` or a whole `choice`. `refusals` are the first replies' statuses and headers."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Endpoint)
    server.requests, server.answer, server.status, server.meanwhile = [], {}, 200, lambda: None
    server.choice, server.refusals = None, []
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    settings.MEMGOV_LLM_URL = f"http://127.0.0.1:{server.server_port}/v1"
    settings.MEMGOV_LLM_MODEL, settings.MEMGOV_LLM_KEY = "small", "the-key"
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()
