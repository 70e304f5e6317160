"""Reads what a client posts. None of it is trusted, its opaque fields included."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import attrs

from .._base.json.paths import Path, format_path
from .._errors import MisuseError
from .._reply import ToolCall
from ..prompt import Options, ToolOutput
from ..prompt._internal import Fields, HistoryError, UnfitError, read_cache_mark, read_content
from ..writers import ClientContext, ReplyWriter
from . import _ag_ui, _anthropic, _openai_chat, _openai_responses, _plain_messages, _use_chat
from ._client import Client, parse_json, with_whole_characters
from ._conversation import Conversation
from ._recap import recap_of
from ._turn import as_id, find_turn
from .tokens import Seal

if TYPE_CHECKING:
    from .._requests import Model

# The reader of one message.
_READERS = {
    "openai-chat": _openai_chat.read_message,
    "anthropic": _anthropic.read_message,
    "openai-responses": _openai_responses.read_item,
    "vercel-ui": _use_chat.read_message,
    "ag-ui": _ag_ui.read_message,
}
# And the short way for a plain one.
_PLAIN_READERS = {
    "openai-chat": _plain_messages.read_chat,
    "anthropic": _plain_messages.read_anthropic,
    "openai-responses": _plain_messages.read_responses,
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
    denied: tuple[ToolOutput, ...]
    """The results of calls that the user has just denied. `messages` has them already."""
    chat_id: str | None
    """`useChat`'s chat id, or AG-UI's thread. Check that the chat is the user's own."""
    question_id: str | None
    """The page's id for the user's message that is to be answered, which is `messages[-1]`.

    If you have stored that id, the user edited the message or wants another answer to it.
    """
    continued_id: str | None
    """The id of the `useChat` message that the answer goes on with, as after an approval."""
    trigger: str | None
    """`useChat`'s own word: `"submit-message"` or `"regenerate-message"`."""
    message_id: str | None
    """`useChat`'s own `messageId`: the message to edit, to regenerate or to go on with."""
    _continued: Mapping[str, Any] | None = attrs.field(repr=False, eq=False)
    _run_id: str | None = attrs.field(repr=False, eq=False)
    _seal: Seal | None = attrs.field(repr=False, eq=False)
    _context: ClientContext = attrs.field(repr=False, eq=False)

    def writer(
        self,
        *,
        id: str | None = None,
        model: str | None = None,
        created: int = 0,
        describe_error: Callable[[BaseException], str] | None = None,
    ) -> ReplyWriter:
        """A new `ReplyWriter` that knows what was asked. The arguments are those of its class.

        An answer that goes on with a message keeps that message's id, whatever `id` says.
        """
        writer = ReplyWriter(
            self.format,
            id=None if self.continued_id else (id or self._run_id),
            model=model or self.model,
            thread_id=self.chat_id,
            created=created,
            describe_error=describe_error,
            seal=self._seal,
            context=self._context,
        )
        if self._continued is not None:
            writer.recap = recap_of(self._continued)
        return writer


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
    if model is not None:
        _refuse_if_unfit(model, read, None, conversation.approved)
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
    client = conversation.client
    fields = Fields(_parse(body), (), client)
    header = _read_header(format, fields, conversation)
    key = "input" if format == "openai-responses" else "messages"
    posted = fields.take(key)
    turn = find_turn(format, posted, header.trigger, header.message_id)
    if turn.later_messages:
        client.left_out += [(key, index) for index in turn.later_messages]
        posted = posted[: turn.later_messages.start]
    messages = _read_all(format, posted, (key,), conversation)
    if not client.is_browser:
        conversation.options.read_choice(fields)
    options = conversation.options.finish()
    if model is not None:
        _refuse_if_unfit(model, messages, options, conversation.approved)
    for mark in read_cache_mark(fields):  # It stands for a mark on the last block.
        messages[-1].setdefault("cache", mark.ttl or True)
    context = ClientContext(
        include_usage=header.include_usage,
        tools=conversation.options.tools.declared,
        approved=conversation.approved,
        denied=list(conversation.denied),
        continued_id=turn.continued_id,
        earlier_call_ids=turn.earlier_call_ids(),
    )
    unread_paths = map(format_path, client.left_out + client.unread_keys())
    return ClientRequest(
        format=format,
        model=header.model,
        stream=header.stream,
        messages=messages,
        options=options,
        unread=tuple(dict.fromkeys(unread_paths)),
        approved=tuple(conversation.approved),
        denied=tuple(conversation.denied.values()),
        chat_id=header.chat_id,
        question_id=turn.question_id,
        continued_id=turn.continued_id,
        trigger=header.trigger,
        message_id=header.message_id,
        continued=turn.continued,
        run_id=header.run_id,
        seal=seal,
        context=context,
    )


@attrs.frozen(kw_only=True)
class _Header:
    """What a request says about the response, beside its messages and options."""

    model: str | None = None
    stream: bool = True
    include_usage: bool = False
    chat_id: str | None = None
    run_id: str | None = None
    trigger: str | None = None
    message_id: str | None = None


def _read_header(format: str, body: Fields, conversation: Conversation) -> _Header:
    """Read what stands beside the messages. Options and a system prompt go to `conversation`."""
    if format == "vercel-ui":
        return _Header(
            chat_id=as_id(body.take("id")),
            trigger=body.text("trigger") or None,
            message_id=as_id(body.take("messageId")),
        )
    if format == "ag-ui":
        conversation.options.tools.read_list(body)
        return _Header(run_id=body.text("runId") or None, chat_id=body.text("threadId") or None)
    conversation.options.read(body)
    for key in ("system", "instructions"):
        if body.value.get(key):
            conversation.say("system", read_content(body, key, _anthropic.read_block), body, key)
    return _Header(
        model=body.text("model") or None,
        stream=bool(body.optional("stream", bool)),
        include_usage=bool(body.object("stream_options").optional("include_usage", bool)),
    )


def _begin(
    format: str, root: Path, allow_system: bool | None, allow_files: bool, seal: Seal | None
) -> Conversation:
    if format not in _READERS:
        raise MisuseError(f"the formats to read are {', '.join(_READERS)}; not {format!r}")
    client = Client(root, allow_files=bool(allow_files), seal=seal)
    client.is_browser = format in ("vercel-ui", "ag-ui")
    if allow_system is None:
        allow_system = not client.is_browser
    return Conversation(client, allow_system=bool(allow_system))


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
    client = conversation.client
    if format == "openai-responses":
        posted = _openai_responses.as_items(posted)
    if not isinstance(posted, list | tuple):
        client.refuse(path, "is missing" if posted is None else "must be a list")
    read_message = _READERS[format]
    read_plain = _PLAIN_READERS.get(format)
    for index, message in enumerate(posted):
        message_path = (*path, index)
        if read_plain and type(message) is dict and read_plain(message, message_path, conversation):
            continue
        read_message(Fields(message, message_path, client), conversation)
    messages = conversation.finish()
    if not _has_something_to_answer(messages, client):
        client.refuse(path, "has nothing to answer")
    return messages


def _has_something_to_answer(messages: list[Any], client: Client) -> bool:
    if client.gives_whole_request and not client.is_browser:
        return len(messages) > 0  # The vendors' APIs answer a system prompt alone.
    return any(message["role"] != "system" for message in messages)


def _refuse_if_unfit(
    model: "Model", messages: list[Any], options: Options | None, approved: list[ToolCall]
) -> None:
    """Only building a request shows what a model can't take."""
    results_to_come = [ToolOutput(call, "?") for call in approved]
    try:
        model.request([*messages, *results_to_come], options)
    except UnfitError as error:
        raise HistoryError(error.path, error.reason, error.root) from error
