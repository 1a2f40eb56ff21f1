"""A webhook on loopback that keeps all that it is sent."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Webhook(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Receiver)
        self.url = f"http://127.0.0.1:{self.server_port}/"
        self.messages = []
        self.has_message, self.may_answer = threading.Event(), threading.Event()
        self.may_answer.set()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    @contextmanager
    def holding_a_message(self, seconds):
        """Waits up to `seconds` for one, whose sender then gets no answer until the block ends."""
        self.may_answer.clear()
        self.has_message.clear()
        try:
            self.has_message.wait(seconds)
            yield
        finally:
            self.may_answer.set()


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        # A sender may be killed at any point.
        with suppress(OSError, json.JSONDecodeError):
            message = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))))
            self.server.messages.append({**message, "key": self.headers["Idempotency-Key"]})
            self.server.has_message.set()
            self.server.may_answer.wait()
            self.send_response(204)
            self.end_headers()

    def log_message(self, *_):
        pass
