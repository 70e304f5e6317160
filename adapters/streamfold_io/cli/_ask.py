"""Turns the arguments of `streamfold ask` into a call."""

import os
import sys
from argparse import Namespace
from typing import Any

from streamfold import DIALECT_NAMES, MisuseError, Model, Options, Timeouts
from streamfold_io.sync import Stream, stream_object, stream_reply

_DIALECTS = {"openai": "openai-chat"} | {name: name for name in DIALECT_NAMES if name != "text"}


def plan_stream(arguments: Namespace, schema: object | None) -> Stream[Any]:
    """Nothing is sent until the stream is read. Raises `MisuseError`."""
    if arguments.schema_mode and schema is None:
        raise MisuseError("--schema-mode needs --schema")
    call: dict[str, Any] = {
        "model": _choose_model(arguments.model, arguments.base_url, arguments.key_variable),
        "messages": _write_messages(arguments.system, arguments.prompt),
        "options": Options(
            temperature=arguments.temperature,
            max_tokens=arguments.max_tokens,
            schema_mode=arguments.schema_mode or "native",
        ),
        "timeouts": Timeouts(silence=arguments.timeout),
        "retries": arguments.retries,
    }
    if schema is None:
        return stream_reply(**call)
    return stream_object(schema=schema, watch=arguments.watch, tool=arguments.tool, **call)


def _choose_model(model: str, base_url: str | None, key_variable: str | None) -> Model:
    if base_url is None:
        if key_variable is not None:
            raise MisuseError("--key-variable needs --base-url; a provider has its own variable")
        return Model.from_string(model, os.environ)
    dialect, colon, name = model.partition(":")
    if not colon or dialect not in _DIALECTS:
        raise MisuseError(
            f"with --base-url, {model!r} must be 'dialect:name' with one of {', '.join(_DIALECTS)}"
        )
    return Model(_DIALECTS[dialect], name, base_url=base_url, api_key=_read_key(key_variable))


def _read_key(variable: str | None) -> str | None:
    if variable is None:
        return None
    if not os.environ.get(variable):
        # Not quoted, in case it is the key itself.
        raise MisuseError("--key-variable must name an environment variable that is set")
    return os.environ[variable]


def _write_messages(system: str | None, prompt: str) -> list[dict[str, str]]:
    if prompt == "-":
        try:
            prompt = sys.stdin.buffer.read().decode("utf-8-sig")
        except UnicodeDecodeError as error:
            raise MisuseError(f"the prompt on stdin is not UTF-8: {error}") from None
    if not prompt.strip():
        raise MisuseError("the prompt is empty")
    instructions = [{"role": "system", "content": system}] if system else []
    return [*instructions, {"role": "user", "content": prompt}]
