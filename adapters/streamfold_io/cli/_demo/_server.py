"""Serves a recorded body over loopback, as a model server would."""

import random
import socketserver
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler


@contextmanager
def serve(body: bytes, lines_per_second: float) -> Iterator[str]:
    """Gives the base URL of a server that answers every POST with `body`."""
    seconds_per_byte = body.count(b"\n") / lines_per_second / len(body)
    stopping = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def handle(self) -> None:
            with suppress(ConnectionError):  # Ctrl-C hangs up.
                super().handle()

        def do_POST(self) -> None:
            self.rfile.read(int(self.headers["content-length"]))
            self.send_response(200)
            self.send_header("content-type", "application/x-ndjson")
            self.send_header("transfer-encoding", "chunked")
            self.send_header("connection", "close")
            self.end_headers()
            for chunk in ragged_chunks(body):
                if stopping.wait(len(chunk) * seconds_per_byte):
                    return
                self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
            self.wfile.write(b"0\r\n\r\n")

        def log_message(self, format: str, *args: object) -> None:
            pass

    # Not HTTPServer, which looks up the host's name and can wait for DNS when offline.
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}"
        finally:
            stopping.set()
            server.shutdown()


def ragged_chunks(body: bytes) -> Iterator[bytes]:
    """Cut anywhere, as a network may: from one byte up to about two lines."""
    sizes = random.Random(0)
    longest = 2 * len(body) // body.count(b"\n")
    start = 0
    while start < len(body):
        stop = start + sizes.randint(1, longest)
        yield body[start:stop]
        start = stop
