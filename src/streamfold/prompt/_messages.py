"""Reads the caller's messages into turns."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from .._errors import MisuseError
from .._reply import Reply, ToolCall
from ._calls import CallLedger
from ._checks import check_keys, dump_json, expect, expect_mapping
from ._content import Content, has_images, is_part, read_content, text_of
from ._turns import AssistantTurn, SystemTurn, Turn, UserTurn

Message: TypeAlias = Mapping[str, Any] | Reply
Messages: TypeAlias = str | Iterable[Message]
"""A conversation. A string is one user message."""


def read_messages(messages: Messages, dialect: str) -> tuple[Turn, ...]:
    """Check a conversation that is bound for `dialect`. Raises `MisuseError`."""
    if isinstance(messages, str):
        messages = [{"role": "user", "content": messages}]
    if isinstance(messages, Mapping) or not isinstance(messages, Iterable):
        raise MisuseError(f"messages must be a list or a string, not {type(messages).__name__}")

    turns: list[Turn] = []
    ledger = CallLedger()
    for index, message in enumerate(messages):
        where = f"messages[{index}]"
        if isinstance(message, Mapping) and message.get("role") == "tool":
            _read_result(message, ledger, where)
            continue
        turns += ledger.close()
        if isinstance(message, Reply):
            turns.append(_read_reply(message, ledger, dialect))
        elif isinstance(message, Mapping):
            turns += _read_message(message, ledger, where)
        else:
            raise MisuseError(f"{where} must be a dict or a Reply, not {type(message).__name__}")
    turns += ledger.close()
    if not turns:
        raise MisuseError("messages is empty")
    return tuple(turns)


def _read_reply(reply: Reply, ledger: CallLedger, dialect: str) -> AssistantTurn:
    foreign = reply.dialect != dialect
    return AssistantTurn(
        reply.text or reply.refusal,
        ledger.open(reply.tool_calls, foreign=foreign),
        native=None if foreign else reply.native or None,
    )


def _read_message(message: Mapping[str, Any], ledger: CallLedger, where: str) -> list[Turn]:
    match message.get("role"):
        case "system" | "developer":
            check_keys(message, ("role", "content"), where)
            text = _read_text(message.get("content"), f"{where}.content")
            return [SystemTurn(text)] if text else []
        case "user":
            check_keys(message, ("role", "content"), where)
            content = read_content(message.get("content"), f"{where}.content")
            if not content:
                raise MisuseError(f"{where}.content is empty")
            return [UserTurn(content)]
        case "assistant":
            check_keys(message, ("role", "content", "tool_calls"), where)
            text = _read_text(message.get("content") or "", f"{where}.content")
            calls = _read_calls(message.get("tool_calls") or (), f"{where}.tool_calls")
            return [AssistantTurn(text, ledger.open(calls, foreign=False))]
        case role:
            raise MisuseError(
                f"{where} has the role {role!r}; the roles are system, user, assistant and tool"
            )


def _read_text(given: object, where: str) -> str:
    content = read_content(given, where)
    if has_images(content):
        raise MisuseError(f"{where} has an image, which only user and tool messages can hold")
    return text_of(content)


def _read_calls(calls: object, where: str) -> list[ToolCall]:
    if not isinstance(calls, list | tuple):
        raise MisuseError(f"{where} must be a list, not {type(calls).__name__}")
    return [_read_call(call, f"{where}[{index}]") for index, call in enumerate(calls)]


def _read_call(given: object, where: str) -> ToolCall:
    if isinstance(given, ToolCall):
        return given
    call = expect_mapping(given, where)
    check_keys(call, ("id", "name", "arguments", "function", "type", "index"), where)
    function = expect_mapping(call.get("function", call), f"{where}.function")
    arguments = function.get("arguments") or ""
    return ToolCall(
        expect(call.get("id") or "", str, f"{where}.id") or None,
        expect(function.get("name"), str, f"{where}.name"),
        arguments if isinstance(arguments, str) else dump_json(arguments, f"{where}.arguments"),
    )


def _read_result(message: Mapping[str, Any], ledger: CallLedger, where: str) -> None:
    check_keys(message, ("role", "content", "tool_call_id", "name", "is_error"), where)
    if "content" not in message:
        raise MisuseError(f"{where} has no content")
    ledger.answer(
        expect(message.get("tool_call_id") or "", str, f"{where}.tool_call_id"),
        expect(message.get("name") or "", str, f"{where}.name"),
        _read_output(message["content"], f"{where}.content"),
        bool(message.get("is_error")),
        where,
    )


def _read_output(output: object, where: str) -> Content:
    """A tool returns text, a list of parts, or any other JSON value, which is sent as text."""
    is_parts = isinstance(output, list | tuple) and bool(output) and all(map(is_part, output))
    if isinstance(output, str) or is_parts:
        return read_content(output, where)
    return (dump_json(output, where),)
