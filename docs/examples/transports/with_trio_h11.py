"""Stream a reply over a bare trio socket. h11 and streamfold are two machines in a row."""

from collections.abc import Callable
from urllib.parse import urlsplit

import h11
import trio

from streamfold import Model, Reply, ReplyEvent, ReplyStream, http_error


async def ask(model: Model, prompt: str, show: Callable[[ReplyEvent], None]) -> Reply:
    request = model.request(prompt)
    url = urlsplit(request.url)
    target = url._replace(scheme="", netloc="").geturl()
    headers = {**request.headers, "host": url.netloc, "content-length": str(len(request.body))}
    http = h11.Connection(h11.CLIENT)
    machine = ReplyStream(model.dialect)
    machine.hide(request.secrets)

    async with await connect(url.scheme, url.hostname or "", url.port) as socket:
        head = h11.Request(method="POST", target=target, headers=list(headers.items()))
        await socket.send_all(http.send(head) + http.send(h11.Data(request.body)))

        while not isinstance(response := await receive(http, socket), h11.Response):
            pass  # A 1xx response comes before the real one.
        if response.status_code != 200:
            body = b""
            while isinstance(part := await receive(http, socket), h11.Data):
                body += part.data
            fields = {name.decode(): value.decode("latin-1") for name, value in response.headers}
            raise http_error(response.status_code, fields, body, secrets=request.secrets)

        while not machine.finished:
            try:
                part = await receive(http, socket)
            except (h11.RemoteProtocolError, trio.BrokenResourceError) as error:
                machine.receive_failure(error)
            else:
                if isinstance(part, h11.Data):
                    machine.receive_data(part.data)
                else:
                    machine.receive_eof()
            for event in machine.events():
                show(event)
    return machine.reply


async def connect(scheme: str, host: str, port: int | None) -> trio.abc.Stream:
    if scheme == "https":
        return await trio.open_ssl_over_tcp_stream(host, port or 443, https_compatible=True)
    return await trio.open_tcp_stream(host, port or 80)


async def receive(http: h11.Connection, socket: trio.abc.Stream) -> object:
    while (event := http.next_event()) is h11.NEED_DATA:
        http.receive_data(bytes(await socket.receive_some()))
    return event
