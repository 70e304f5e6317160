"""OpenAI's two endpoints and Anthropic's, streamed or whole, in front of any model."""

import os
from functools import partial

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse

from streamfold import Model, ReplyWriter, StreamfoldError, read_request
from streamfold_io.asgi import StreamResponse
from streamfold_io.asyncio import stream_reply


async def answer(format: str, model: Model, request: Request) -> Response:
    try:
        asked = read_request(format, await request.body())
        stream = stream_reply(model=model, messages=asked.messages, options=asked.options)
        if asked.stream:
            return StreamResponse(stream, asked.writer())
        reply = await stream.result(check=False)  # One that hit `max_tokens` is passed on too.
        return JSONResponse(asked.writer().whole(reply))
    except StreamfoldError as error:
        refusal = ReplyWriter(format).error_response(error)
        return Response(refusal.body, refusal.status, refusal.headers)


def create_app(model: Model | None = None) -> FastAPI:
    model = model or Model.from_string(os.environ["MODEL"], os.environ)
    app = FastAPI()
    app.add_route("/v1/chat/completions", partial(answer, "openai-chat", model), ["POST"])
    app.add_route("/v1/responses", partial(answer, "openai-responses", model), ["POST"])
    app.add_route("/v1/messages", partial(answer, "anthropic", model), ["POST"])
    return app
