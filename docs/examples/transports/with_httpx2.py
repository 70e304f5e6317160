"""Stream a reply over httpx2, with no adapter: the loop that every transport comes down to."""

from collections.abc import Iterator

import httpx2

from streamfold import Model, ReplyEvent, ReplyStream, http_error


def ask(client: httpx2.Client, model: Model, prompt: str) -> Iterator[ReplyEvent]:
    request = model.request(prompt)
    machine = ReplyStream(model.dialect)
    machine.hide(request.secrets)
    with client.stream(
        "POST", request.url, headers=request.headers, content=request.body, timeout=600
    ) as response:
        if not response.is_success:
            raise http_error(
                response.status_code, response.headers, response.read(), secrets=request.secrets
            )
        try:
            for chunk in response.iter_bytes():
                machine.receive_data(chunk)
                yield from machine.events()
        except httpx2.RequestError as error:
            machine.receive_failure(error)
    machine.receive_eof()
    yield from machine.events()
