"""A back end for Vercel's `useChat`: load, send, reload, Stop, regenerate, edit and approve.

    MODEL=ollama:qwen3 uvicorn docs.examples.serving.use_chat:app

Set REDIS_URL to run several workers. The chats are kept in CHAT_DB, by default chats.db.
"""

import os
import secrets
import sqlite3
from collections.abc import AsyncIterator
from contextlib import closing
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Cookie, Depends, FastAPI, HTTPException, Request, Response

from streamfold import (
    ApprovalRequest,
    ClientRequest,
    HistoryError,
    Options,
    ReplyWriter,
    SchemaValidationError,
    Tool,
    ToolCall,
    ToolOutput,
    from_json,
    read_messages,
    read_request,
    to_json,
    write_messages,
)
from streamfold_io.asgi import to_response
from streamfold_io.asyncio import stream_reply
from streamfold_io.resumable import Streams

# The tools


@dataclass
class Place:
    city: str


OPTIONS = Options(
    tools=[
        Tool("weather", Place, description="The forecast for a city."),
        Tool("order_boots", Place, description="Have boots sent to a city."),
    ]
)


def needs_approval(call: ToolCall) -> bool:
    return call.name == "order_boots"


async def run_tool(call: ToolCall) -> ToolOutput:
    if call.name not in ("weather", "order_boots"):
        return ToolOutput(call, f"There is no tool named {call.name!r}.", is_error=True)
    try:
        place = call.parse(Place)
    except SchemaValidationError as error:
        return ToolOutput(call, f"Bad arguments: {error}", is_error=True)
    said = "Snow in {}." if call.name == "weather" else "Boots are on their way to {}."
    return ToolOutput(call, said.format(place.city))  # Ask a real service here.


# The database. A question is one entry. An answer has one for each reply and each tool result.

TABLES = """
CREATE TABLE IF NOT EXISTS chats (id TEXT PRIMARY KEY, owner TEXT);
CREATE TABLE IF NOT EXISTS entries (n INTEGER PRIMARY KEY, chat TEXT, message_id TEXT, json TEXT);
CREATE INDEX IF NOT EXISTS entries_by_chat ON entries (chat);
"""


def sql(statement: str, *values: str | None) -> list[Any]:
    """An answer outlives its request, so it can't borrow a connection from that."""
    with closing(sqlite3.connect(os.environ.get("CHAT_DB", "chats.db"))) as db, db:
        db.executescript(TABLES)
        return db.execute(statement, values).fetchall()


def store(chat: str, message_id: str, *entries: Any) -> None:
    for entry in entries:
        sql("INSERT INTO entries VALUES (NULL, ?, ?, ?)", chat, message_id, to_json([entry]))


def replace_last(chat: str, message_id: str, entry: Any) -> None:
    last = "SELECT max(n) FROM entries WHERE chat = ? AND message_id = ?"
    sql(f"UPDATE entries SET json = ? WHERE n = ({last})", to_json([entry]), chat, message_id)


def delete_from(chat: str, message_id: str) -> None:
    """Delete a message and all after it, if it is stored."""
    first = "SELECT min(n) FROM entries WHERE chat = ? AND message_id = ?"
    sql(f"DELETE FROM entries WHERE chat = ? AND n >= ({first})", chat, chat, message_id)


def load(chat: str) -> list[dict[str, Any]]:
    """The chat as `useChat` shows it."""
    messages: dict[str, list[Any]] = {}
    for id, json in sql("SELECT message_id, json FROM entries WHERE chat = ? ORDER BY n", chat):
        messages.setdefault(id, []).extend(from_json(json))
    shown = []
    for id, entries in messages.items():
        shown += write_messages("vercel-ui", entries, ids=[id], needs_approval=needs_approval)
    return shown


# One answer

MAX_REPLIES = 5
SYSTEM = {"role": "system", "content": "You give advice on what to wear."}
UNFINISHED = "The tool began, but has not finished. It may have had its effect."


def check_still_waiting(chat: str, asked: ClientRequest) -> None:
    """Another tab may have approved the call already, and boots must not be ordered twice."""
    continued = [message for message in load(chat) if message["id"] == asked.continued_id]
    parts = continued[0]["parts"] if continued else []
    asking = [part for part in parts if part.get("state") == "approval-requested"]
    waiting = [(part["type"].removeprefix("tool-"), part["input"]) for part in asking]
    calls: list[Any] = [*asked.approved, *(result.call for result in asked.denied)]
    decided = [(call.name, call.parse()) for call in calls]
    is_same = all(decided.count(each) == waiting.count(each) for each in decided + waiting)
    if not waiting or not is_same:
        raise HTTPException(409, "That is not waiting for your approval. Reload the page.")


def prompt(chat: str, answer_id: str) -> list[Any]:
    """The stored chat as far as this answer. What a page posts may be stale, or altered."""
    shown = []
    for message in load(chat):
        shown.append(message)
        if message["id"] == answer_id:
            break
    # This also settles the calls that were cut off, or that the user never decided.
    return [SYSTEM, *read_messages("vercel-ui", shown)]


async def run_once(chat: str, answer_id: str, call: ToolCall) -> ToolOutput:
    """The call has a result before it runs, so not even Stop or a crash leaves it waiting."""
    store(chat, answer_id, ToolOutput(call, UNFINISHED, is_error=True))
    result = await run_tool(call)
    replace_last(chat, answer_id, result)
    return result


async def answer(
    chat: str, answer_id: str, asked: ClientRequest, writer: ReplyWriter
) -> AsyncIterator[Any]:
    # Only now has the chat's older answer stopped, and stored what it had.
    if asked.question_id:  # It is new, or edited, or the user wants another answer.
        delete_from(chat, asked.question_id)
        store(chat, asked.question_id, asked.messages[-1])
    else:
        check_still_waiting(chat, asked)
        store(chat, answer_id, *asked.denied)

    calls_to_run = list(asked.approved)
    calls_to_approve: list[ToolCall] = []
    for step in range(MAX_REPLIES):
        for call in calls_to_run:
            yield await run_once(chat, answer_id, call)
        if calls_to_approve:
            for call in calls_to_approve:
                yield ApprovalRequest(call)
            return
        messages = prompt(chat, answer_id)
        stream = stream_reply(model=os.environ["MODEL"], messages=messages, options=OPTIONS)
        try:
            async with stream:
                async for event in stream:
                    yield event
        finally:  # Also after Stop or a failure: what the page was shown of this reply, if any.
            store(chat, answer_id, *writer.replies[step:])
        if not stream.reply.tool_calls:
            return
        stream.reply.check()  # Run nothing for a reply that was cut short.
        calls_to_run = [call for call in stream.reply.tool_calls if not needs_approval(call)]
        calls_to_approve = [call for call in stream.reply.tool_calls if needs_approval(call)]
    raise RuntimeError(f"the model was still calling tools after {MAX_REPLIES} replies")


# The routes

if redis_url := os.environ.get("REDIS_URL"):
    from redis.asyncio import Redis

    streams = Streams(Redis.from_url(redis_url))
else:
    streams = Streams()
app = FastAPI(lifespan=streams.lifespan)

Visitor = Annotated[str | None, Cookie()]  # A random cookie stands in for your login.


def own_chat(chat_id: str | None, visitor: Visitor = None) -> str:
    if not chat_id or not sql("SELECT 1 FROM chats WHERE id = ? AND owner = ?", chat_id, visitor):
        raise HTTPException(404, "You have no such chat.")
    return chat_id


OwnChat = Annotated[str, Depends(own_chat)]


@app.post("/api/chats")
def new_chat(response: Response, visitor: Visitor = None) -> dict[str, str]:
    chat = secrets.token_urlsafe()
    visitor = visitor or secrets.token_urlsafe()
    sql("INSERT INTO chats VALUES (?, ?)", chat, visitor)
    response.set_cookie("visitor", visitor, httponly=True)
    return {"id": chat}


@app.get("/api/chat/{chat_id}")
def history(chat: OwnChat) -> list[dict[str, Any]]:
    return load(chat)


@app.post("/api/chat")
async def send(request: Request, visitor: Visitor = None) -> Response:
    try:
        asked = read_request("vercel-ui", await request.body())
    except HistoryError as error:
        raise HTTPException(400, str(error)) from error
    chat = own_chat(asked.chat_id, visitor)
    if asked.continued_id:
        check_still_waiting(chat, asked)  # Here too, so that a stale tab stops no running answer.
    elif not asked.question_id:
        raise HTTPException(400, "The last message has no id.")
    # A page replaces a message by its id. So it shows an answer once, even if it loads the stored
    # one and then follows the live one, or a regenerated one.
    answer_id = asked.continued_id or f"answer-{asked.question_id}"
    writer = asked.writer(id=answer_id)
    return to_response(await streams.start(chat, answer(chat, answer_id, asked, writer), writer))


@app.get("/api/chat/{chat_id}/stream")
async def reload(chat: OwnChat) -> Response:
    return to_response(await streams.follow(chat))


@app.post("/api/chat/{chat_id}/stop")
async def stop(chat: OwnChat) -> dict[str, bool]:
    return {"stopped": await streams.stop(chat)}
