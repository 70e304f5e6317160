"""A loopback server that gives one answer in Ollama's format."""

import contextlib
import http.server
import threading

from .wire import ndjson


@contextlib.contextmanager
def ollama_server(answer):
    lines = [{"message": {"content": char}, "done": False} for char in answer]

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(ndjson(*lines, {"done": True}))

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        thread = threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01})
        thread.start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
            thread.join()
