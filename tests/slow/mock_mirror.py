"""A loopback mirror that behaves like the strictest public ones."""

import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer


class StrictHandler(SimpleHTTPRequestHandler):
    """Answers 403 to a request without a User-Agent, and for an absent sharded index."""

    def send_head(self):
        if not self.headers["User-Agent"] or "shards" in self.path:
            return self.send_error(403)
        return super().send_head()


@contextmanager
def serve_mirror(directory):
    """Serve `directory`, and yield its URL."""
    handler = partial(StrictHandler, directory=str(directory))
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
