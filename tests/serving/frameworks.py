"""One route in each web framework, written as the docs show it, on a real server on loopback.

Each takes a function that gives `serve`'s three results, and is a context manager for a URL.
"""

import asyncio
import contextlib
import threading
import types

import django
import flask
import tornado.httpserver
import tornado.netutil
import tornado.web
import werkzeug.serving
from django.conf import settings
from django.core.handlers.asgi import ASGIHandler
from django.core.handlers.wsgi import WSGIHandler
from django.core.servers.basehttp import ThreadedWSGIServer, WSGIRequestHandler
from django.http import StreamingHttpResponse
from django.urls import path
from starlette.applications import Starlette
from starlette.responses import StreamingResponse
from starlette.routing import Route

from tests.adapters.server import PATIENCE
from tests.asgi import servers


@contextlib.contextmanager
def _in_a_thread(server):
    thread = threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True)
    thread.start()
    try:
        yield f"http://127.0.0.1:{server.server_port}"
    finally:
        server.shutdown()
        server.server_close()
        thread.join(PATIENCE)


def serve_wsgi(app):
    return _in_a_thread(werkzeug.serving.make_server("127.0.0.1", 0, app, threaded=True))


def on_flask(respond):
    app = flask.Flask(__name__)

    @app.post("/")
    def route():
        status, headers, body = respond()
        return body, status, headers

    return serve_wsgi(app)


def _django(handler, view):
    if not settings.configured:
        settings.configure(ALLOWED_HOSTS=["127.0.0.1"], ROOT_URLCONF=None, LOGGING_CONFIG=None)
        django.setup()
    urls = types.ModuleType("urls")
    urls.urlpatterns = [path("", view)]

    class Request(handler.request_class):
        urlconf = urls

    return type("Handler", (handler,), {"request_class": Request})()


def on_django_wsgi(respond):
    def view(request):
        status, headers, body = respond()
        return StreamingHttpResponse(body, status=status, headers=headers)

    server = ThreadedWSGIServer(("127.0.0.1", 0), WSGIRequestHandler)
    server.set_app(_django(WSGIHandler, view))
    return _in_a_thread(server)


def on_django_asgi(respond):
    async def view(request):
        status, headers, body = await respond()
        return StreamingHttpResponse(body, status=status, headers=headers)

    return servers.serve(_django(ASGIHandler, view))


def on_starlette_under_trio(respond):
    async def route(request):
        status, headers, body = await respond()
        return StreamingResponse(body, status, headers)

    return servers.serve_on_trio(Starlette(routes=[Route("/", route, methods=["POST"])]))


@contextlib.contextmanager
def on_tornado(respond):
    class Handler(tornado.web.RequestHandler):
        async def post(self):
            self.task = asyncio.current_task()
            with contextlib.suppress(asyncio.CancelledError, tornado.iostream.StreamClosedError):
                status, headers, body = await respond()
                self.set_status(status)
                for name, value in headers.items():
                    self.set_header(name, value)
                async for chunk in body:
                    self.write(chunk)
                    await self.flush()

        def on_connection_close(self):
            self.task.cancel()

    async def run():
        server = tornado.httpserver.HTTPServer(tornado.web.Application([("/", Handler)]))
        server.add_sockets(sockets)
        await asyncio.to_thread(stopped.wait)
        server.stop()
        await server.close_all_connections()

    sockets, stopped = tornado.netutil.bind_sockets(0, "127.0.0.1"), threading.Event()
    thread = threading.Thread(target=asyncio.run, args=(run(),), daemon=True)
    thread.start()
    try:
        yield f"http://127.0.0.1:{sockets[0].getsockname()[1]}"
    finally:
        stopped.set()
        thread.join(PATIENCE)
