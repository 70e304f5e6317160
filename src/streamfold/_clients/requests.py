"""Reads what a client posts. None of it is trusted, its opaque fields included."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import attrs

from .._base.json.paths import Path, format_path
from .._errors import MisuseError
from .._reply import ToolCall
from ..prompt import Options, ToolOutput
from ..prompt._internal import Fields, HistoryError, UnfitError, read_cache_mark, read_content
from ..writers import ClientContext, ReplyWriter
from . import _anthropic, _browser, _openai
from ._client import Client, parse_json, with_whole_characters
from ._conversation import Conversation
from .tokens import Seal

if TYPE_CHECKING:
    from .._requests import Model

# The reader of one message.
_READERS = {
    "openai-chat": _openai.read_chat,
    "anthropic": _anthropic.read_message,
    "openai-responses": _openai.read_item,
    "vercel-ui": _browser.read_vercel_message,
    "ag-ui": _browser.read_ag_ui_message,
}


@attrs.frozen(kw_only=True)
class ClientRequest:
    """What a client asked for, as `read_request` gives it."""

    format: str
    model: str | None
    """The name that the client gave. A browser format has none."""
    stream: bool
    messages: list[Any] = attrs.field(repr=False, hash=False)
    """Dicts, with the system prompt first. Add your own replies and results to a copy."""
    options: Options
    unread: tuple[str, ...]
    """The path of each field that was not translated, such as `"tools[2]"`."""
    approved: tuple[ToolCall, ...]
    """Calls that the user of `useChat` has just approved. Give each a `ToolOutput`."""
    _writing: dict[str, Any] = attrs.field(repr=False, eq=False)

    def writer(
        self,
        *,
        id: str | None = None,
        model: str | None = None,
        created: int = 0,
        describe_error: Callable[[BaseException], str] | None = None,
    ) -> ReplyWriter:
        """A new `ReplyWriter` that knows what was asked. The arguments are those of its class."""
        named: dict[str, Any] = {key: name for key, name in [("id", id), ("model", model)] if name}
        return ReplyWriter(
            self.format, created=created, describe_error=describe_error, **self._writing | named
        )


def read_messages(
    format: str,
    messages: object,
    *,
    model: "Model | None" = None,
    allow_system: bool | None = None,
    allow_files: bool = False,
    seal: Seal | None = None,
) -> list[Any]:
    """Turn the `messages` that a client posted into a request's dicts, with their vendor data.

    Raises `HistoryError` for bad history, for a file that `model` can't take, for a system message
    from a browser unless `allow_system`, and for a file id or a private link unless `allow_files`.
    `seal` is the one that the `ReplyWriter` had.
    """
    conversation = _begin(format, ("messages",), allow_system, allow_files, seal)
    read = _read_all(format, with_whole_characters(messages), (), conversation)
    _try(model, read, None, conversation)
    return read


def read_request(
    format: str,
    body: object,
    *,
    model: "Model | None" = None,
    allow_system: bool | None = None,
    allow_files: bool = False,
    seal: Seal | None = None,
) -> ClientRequest:
    """Read the whole body of a client's request, given as bytes or as a dict.

    A field is translated, or listed in `unread`, or refused with a `HistoryError` that has its
    path. The keywords are those of `read_messages`.
    """
    conversation = _begin(format, (), allow_system, allow_files, seal)
    client, settings = conversation.client, conversation.settings
    fields = Fields(_parse(body), (), client)
    writing: dict[str, Any] = {"seal": seal}
    stream, include_usage = True, False
    if format == "vercel-ui":
        fields.ignore("id", "messageId", "trigger")
    elif format == "ag-ui":
        settings.read_tools(fields)
        writing["id"] = fields.text("runId") or None
        writing["thread_id"] = fields.text("threadId") or None
    else:
        settings.read(fields)
        for key in filter(fields.value.get, ("system", "instructions")):
            content = read_content(fields, key, _anthropic.read_block)
            conversation.say("system", content, fields, key)
        writing["model"] = fields.text("model") or None
        stream = bool(fields.optional("stream", bool))
        include_usage = bool(fields.object("stream_options").optional("include_usage", bool))
    key = "input" if format == "openai-responses" else "messages"
    messages = _read_all(format, fields.take(key), (key,), conversation)
    if not client.is_browser:
        settings.read_choice(fields)
    options = settings.options()
    _try(model, messages, options, conversation)
    for mark in read_cache_mark(fields):  # It stands for a mark on the last block.
        messages[-1].setdefault("cache", mark.ttl or True)
    writing["context"] = ClientContext(
        include_usage=include_usage,
        tools=settings.declared,
        approved=conversation.approved,
        denied=conversation.denied,
    )
    return ClientRequest(
        format=format,
        model=writing.get("model"),
        stream=stream,
        messages=messages,
        options=options,
        unread=tuple(dict.fromkeys(map(format_path, client.left_out + client.unread_keys()))),
        approved=tuple(conversation.approved),
        writing=writing,
    )


def _begin(
    format: str, root: Path, allow_system: bool | None, allow_files: bool, seal: Seal | None
) -> Conversation:
    if format not in _READERS:
        raise MisuseError(f"the formats to read are {', '.join(_READERS)}; not {format!r}")
    client = Client(root, allow_files=bool(allow_files), seal=seal)
    client.is_browser = format in ("vercel-ui", "ag-ui")
    allow_system = not client.is_browser if allow_system is None else bool(allow_system)
    return Conversation(client, allow_system=allow_system)


def _parse(body: object) -> object:
    if not isinstance(body, bytes | bytearray | str):
        return with_whole_characters(body)
    try:
        return parse_json(body)
    except ValueError as error:
        raise HistoryError((), f"is not JSON: {error}") from None
    except RecursionError:
        raise HistoryError((), "is nested too deeply") from None


def _read_all(format: str, posted: object, path: Path, conversation: Conversation) -> list[Any]:
    client, is_request = conversation.client, conversation.settings.is_request
    if format == "openai-responses" and isinstance(posted, str | None):
        posted = [] if posted is None else [{"role": "user", "content": posted}]
    if not isinstance(posted, list | tuple):
        client.refuse(path, "is missing" if posted is None else "must be a list")
    for index, message in enumerate(posted):
        _READERS[format](Fields(message, (*path, index), client), conversation)
    messages = conversation.finish()
    # The vendors' APIs answer a system prompt alone.
    needs_more = client.is_browser or not is_request
    if not any(not needs_more or message["role"] != "system" for message in messages):
        client.refuse(path, "has nothing to answer")
    return messages


def _try(model: "Model | None", messages: list[Any], options: Any, read: Conversation) -> None:
    """Only a request shows what a model can't take."""
    if model is not None:
        try:
            model.request([*messages, *(ToolOutput(call, "?") for call in read.approved)], options)
        except UnfitError as error:
            raise HistoryError(error.path, error.reason, error.root) from error
