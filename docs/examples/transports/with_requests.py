"""Stream a reply over requests."""

from collections.abc import Iterator

import requests

from streamfold import Model, ReplyEvent, ReplyStream, http_error
from streamfold_io.sync import drive


def ask(session: requests.Session, model: Model, prompt: str) -> Iterator[ReplyEvent]:
    request = model.request(prompt)
    with session.post(
        request.url,
        headers=request.headers,
        data=request.body,
        stream=True,
        allow_redirects=False,
        timeout=(10, 600),
    ) as response:
        if response.status_code != 200:
            raise http_error(
                response.status_code, response.headers, response.content, secrets=request.secrets
            )
        # iter_content() waits for the whole body unless it is chunked. read1() never does.
        chunks = iter(lambda: response.raw.read1(65536, decode_content=True), b"")
        machine = ReplyStream(model.dialect)
        machine.hide(request.secrets)
        yield from drive(machine, chunks)
