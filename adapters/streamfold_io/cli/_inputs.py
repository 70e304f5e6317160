"""What the arguments name: a schema, a model, the prompt with its files, and a capture."""

import contextlib
import importlib.util
import io
import json
import os
import pkgutil
import re
import sys
from collections.abc import Iterator
from functools import partial
from typing import Any

import streamfold  # What only some arguments need loads on first use.
from streamfold import DIALECT_NAMES, Machine, MisuseError, ProtocolError, TruncatedError

from ._text import ExactJSON, Number

_TYPE_NAME = re.compile(r"[\w.]+:[\w.]+")
# Where vendors' requests keep a schema. Read as one, such a wrapper would accept any answer.
_WRAPPER_KEYS = ("schema", "json_schema", "input_schema", "parameters")

_DIALECTS = {"openai": "openai-chat"} | {name: name for name in DIALECT_NAMES if name != "text"}

_MAX_HEAD_BYTES = 256 * 1024
_MAX_PADDING_BYTES = 4096
_PADDING = b"\xef\xbb\xbf \t\r\n"
_STATUS_LINE = re.compile(rb"HTTP/\d(?:\.\d)? (\d{3})")
_START_OF_STATUS_LINE = re.compile(rb"(H(T(TP?)?)?)?|HTTP/[\d.]{0,3}( \d{0,2})?")
_CHUNK_SIZE = re.compile(rb"[0-9a-fA-F]+\r\n")


def load_schema(name: str) -> object:
    """A JSON Schema file, or `module:Type`. Raises `MisuseError`."""
    if os.path.exists(name):
        schema = _read_schema_file(name)
    elif ".py:" in name:
        raise MisuseError(f"name the module in {name} as import does: package.module:Type")
    elif _TYPE_NAME.fullmatch(name):
        schema = _import_type(name)
    else:
        raise MisuseError(f"the schema {name!r} is neither a file that exists nor module:Type")
    try:
        if isinstance(schema, dict):
            return streamfold.as_schema(schema, parse_float=Number)
        return ExactJSON() if schema is Any else streamfold.as_schema(schema)
    except MisuseError as error:
        raise MisuseError(f"{name}: {error}") from None


def _read_schema_file(path: str) -> object:
    require_extra("jsonschema_rs", "a JSON Schema file")
    try:
        schema = json.loads(_read_bytes(path))
    except UnicodeDecodeError as error:
        raise MisuseError(f"{path} is not UTF-8: {error}") from None
    except (ValueError, RecursionError) as error:
        raise MisuseError(f"{path} is not JSON: {error}") from None
    if not isinstance(schema, dict):
        raise MisuseError(f"{path} is not a JSON Schema: it must hold one JSON object")
    for key in _WRAPPER_KEYS:
        if isinstance(schema.get(key), dict):
            raise MisuseError(f"{path} wraps its JSON Schema in {key!r}; keep only that part")
    return schema


def _import_type(name: str) -> object:
    # Only for this import, so that no file here stands in for a module that is loaded later.
    directory = os.getcwd()
    sys.path.insert(0, directory)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            return pkgutil.resolve_name(name)
    except Exception as error:
        raise MisuseError(f"cannot import {name}: {type(error).__name__}: {error}") from None
    finally:
        sys.path.remove(directory)


def choose_model(model: str, base_url: str | None, key_variable: str | None) -> "streamfold.Model":
    if base_url is None:
        if key_variable is not None:
            raise MisuseError("--key-variable needs --base-url; a provider has its own variable")
        return streamfold.Model.from_string(model, os.environ)
    dialect, colon, name = model.partition(":")
    if not colon or dialect not in _DIALECTS:
        raise MisuseError(
            f"with --base-url, {model!r} must be 'dialect:name' with one of {', '.join(_DIALECTS)}"
        )
    key = None if key_variable is None else os.environ.get(key_variable, "")
    if key == "":  # The name is not quoted, in case it is the key itself.
        raise MisuseError("--key-variable must name an environment variable that is set")
    return streamfold.Model(_DIALECTS[dialect], name, base_url=base_url, api_key=key)


def write_messages(prompt: str, files: list[str]) -> list[Any]:
    if prompt == "-":
        try:
            prompt = sys.stdin.buffer.read().decode("utf-8-sig")
        except UnicodeDecodeError as error:
            raise MisuseError(f"the prompt on stdin is not UTF-8: {error}") from None
    if not prompt.strip():
        raise MisuseError("the prompt is empty")
    # Models do best with the question after what it is about.
    content = [*map(_attach, files), {"type": "text", "text": prompt}] if files else prompt
    return [{"role": "user", "content": content}]


def _attach(path: str) -> object:
    """Text goes in the prompt itself, since many models take no document, or only a PDF."""
    data, name = _read_bytes(path), os.path.basename(path)
    if not data:
        raise MisuseError(f"{path} is empty")
    part = streamfold.MediaPart("document", data=data, name=name)
    if not str(part.media_type).startswith(("text/", "application/octet-stream")):
        return part
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise MisuseError(
            f"{path} is not UTF-8 text, and has no ending of another kind, such as .pdf or .png"
        ) from None
    return {"type": "text", "text": f"<file name={json.dumps(name)}>\n{text}\n</file>\n"}


def _read_bytes(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError as error:
        raise MisuseError(f"cannot read {path}: {error.strerror}") from None


def require_extra(package: str, purpose: str) -> None:
    if importlib.util.find_spec(package) is None:
        raise MisuseError(f"{purpose} needs {package}: pip install 'streamfold[cli]'")


def open_capture(path: str | None) -> io.BufferedReader:
    """A response as curl saves or pipes it: the body, perhaps below the heads that `-i` adds."""
    if path is None and sys.stdin.isatty():
        raise MisuseError("name a FILE, or pipe a response in")
    try:
        if path is None or path == "-":
            return open(sys.stdin.fileno(), "rb", closefd=False)
        return open(path, "rb")
    except OSError as error:
        raise MisuseError(f"cannot read {path or 'stdin'}: {error.strerror}") from None


def fold_capture(file: io.BufferedReader, machine: Machine[Any]) -> Iterator[Any]:
    """The machine's events. `drive` would do, but importing an adapter slows the start."""
    for chunk in read_capture(file, machine):
        machine.receive_data(chunk)
        yield from machine.events()
        if machine.finished:  # A pipe may stay open.
            return
    machine.receive_eof()
    yield from machine.events()


def read_capture(file: io.BufferedReader, machine: Machine[Any]) -> Iterator[bytes]:
    """The body as it arrives. A failure goes to the machine, which keeps what came before it."""
    try:
        yield _skip_heads(file)
        yield from iter(partial(file.read1, 64 * 1024), b"")
    except (streamfold.StreamfoldError, OSError) as error:
        machine.receive_failure(error)


def _skip_heads(file: io.BufferedReader) -> bytes:
    """Returns the body's first bytes. Raises `ProviderError` if the last head is not a success.

    `100 Continue`, a proxy's answer and each redirect add a head of their own.
    """
    status = 200
    headers: dict[str, str] = {}
    while line := _STATUS_LINE.fullmatch((start := _read_start(file)).lstrip(_PADDING)):
        status, headers = int(line[1]), _read_headers(file)
    if status < 200:
        raise TruncatedError(f"the capture ends after HTTP {status}, with no final response")
    if status >= 300:
        body = start + file.read(streamfold.MAX_ERROR_BODY_BYTES)
        raise streamfold.http_error(status, headers, body)
    if headers.get("transfer-encoding") == "chunked" and _CHUNK_SIZE.match(start):
        raise ProtocolError("the body still has HTTP's chunk sizes; capture it without --raw")
    return start


def _read_start(file: io.BufferedReader) -> bytes:
    """A status line up to its status, or else the body's first read. It waits for no more."""
    start = b""
    while len(start) < _MAX_PADDING_BYTES and (byte := file.peek()[:1]):
        line = (start + byte).lstrip(_PADDING)
        if not _START_OF_STATUS_LINE.fullmatch(line):
            return start + file.read1(1 if _STATUS_LINE.fullmatch(line) else -1)
        start += file.read(1)
    return start


def _read_headers(file: io.BufferedReader) -> dict[str, str]:
    headers, room = {}, _MAX_HEAD_BYTES - len(file.readline(_MAX_HEAD_BYTES))
    while (line := file.readline(room)).strip():
        name, _, value = line.decode("latin-1").partition(":")
        headers[name.strip().lower()] = value.strip()
        room -= len(line)
    if not room:
        raise ProtocolError("no blank line ends the HTTP headers")
    if not line:
        raise TruncatedError("the capture ends before the blank line after its headers")
    return headers
