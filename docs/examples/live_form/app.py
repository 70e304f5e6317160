"""The Starlette app: one page, and one endpoint that streams a model's answer."""

from collections.abc import AsyncIterator, Mapping
from pathlib import Path
from typing import Any

import attrs
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from streamfold import (
    Item,
    Model,
    ObjectWriter,
    ProviderError,
    RefusalError,
    SchemaValidationError,
    TransportError,
    TruncatedError,
)
from streamfold_io.asgi import StreamResponse
from streamfold_io.asyncio import AsyncCustomModel, stream_object
from streamfold_io.testing import ScriptedModel

from .recipe import INGREDIENT_RULES, SCRIPT, Recipe

REPLAY_LABEL = "Scripted replay, no model"


def app_from_environ(environ: Mapping[str, str]) -> Starlette:
    if name := environ.get("LIVE_FORM_MODEL"):
        return create_app(Model.from_string(name, environ), name)
    return create_app(ScriptedModel(SCRIPT, delay=0.03), REPLAY_LABEL)


class RowError(SchemaValidationError):
    """One row is wrong. `advise` also gets the error of the whole answer, and must tell which."""

    def broken_rules(self) -> str:
        # A path is ("ingredients", 0, "amount"), or only ("ingredients", 0) if that is no object.
        fields = {key for issue in self.issues for key in issue.path[2:3]}
        rules = [rule for field, rule in INGREDIENT_RULES.items() if field in fields]
        return " ".join(rules) or "This is not an ingredient."


async def write_recipe(model: Model | AsyncCustomModel, dish: str) -> AsyncIterator[Any]:
    async with stream_object(
        model=model,
        messages=f"Write a short recipe, as JSON, for: {dish}",
        schema=Recipe,
        watch=["ingredients[*]"],
        options={"max_tokens": 4096},
    ) as stream:
        async for event in stream:
            if isinstance(event, Item) and event.error is not None:
                yield attrs.evolve(event, error=RowError(event.error.issues))
            else:
                yield event


def advise(error: BaseException) -> str:
    """What happened and what to do, in words for the page's user. The log has the rest."""
    match error:
        case RowError():
            return error.broken_rules()
        case ProviderError(kind="rate-limit" | "overloaded"):
            return "The model is busy. Wait a moment, then try again."
        case ProviderError(kind="context-length"):
            return "That is too long for the model. Describe the dish in fewer words."
        case RefusalError():
            return "The model would not write that. Ask for another dish."
        case SchemaValidationError():
            return "The model's answer is not a usable recipe. Try again."
        case TruncatedError():
            return "The model stopped before it had finished. Try again."
        case TransportError():
            return "The model can't be reached. Try again in a minute."
    return "Something went wrong on the server. Try again later, or tell whoever runs it."


def create_app(model: Model | AsyncCustomModel, source_name: str) -> Starlette:
    async def source(request: Request) -> Response:
        return PlainTextResponse(source_name)

    async def recipe(request: Request) -> Response:
        # Any site can make a browser post to loopback, but not with a header of its own choice.
        if request.headers.get("x-requested-with") != "live-form":
            return PlainTextResponse("Only the form's own page may ask.", 403)
        dish = (await request.body()).decode(errors="replace")
        writer = ObjectWriter("patches", describe_error=advise)
        return StreamResponse(write_recipe(model, dish), writer, keep_alive=5)

    return Starlette(
        routes=[
            Route("/source", source),
            Route("/recipe", recipe, methods=["POST"]),
            Mount("/", StaticFiles(directory=Path(__file__).with_name("page"), html=True)),
        ],
        # Against DNS rebinding, by which another site would pass for this one.
        middleware=[Middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])],
    )
