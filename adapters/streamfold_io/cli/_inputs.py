"""What the arguments name: a schema, a model, and the prompt with its files."""

import contextlib
import importlib.util
import json
import os
import pkgutil
import re
import sys
from typing import Any

import streamfold  # What only some arguments need loads on first use.
from streamfold import DIALECT_NAMES, MisuseError

from ._json import ExactJSON, ExactNumber

_TYPE_NAME = re.compile(r"[\w.]+:[\w.]+")
# Where vendors' requests keep a schema. Read as one, such a wrapper would accept any answer.
_WRAPPER_KEYS = ("schema", "json_schema", "input_schema", "parameters")

_DIALECTS = {"openai": "openai-chat"} | {name: name for name in DIALECT_NAMES if name != "text"}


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
            return streamfold.as_schema(schema, parse_float=ExactNumber)
        return ExactJSON() if schema is Any else streamfold.as_schema(schema)
    except MisuseError as error:
        raise MisuseError(f"{name}: {error}") from None


def _read_schema_file(path: str) -> object:
    require_extra("jsonschema_rs", "a JSON Schema file")
    data = _read_bytes(path)
    try:
        schema = json.loads(data)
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
    key = None if key_variable is None else _read_key(key_variable)
    return streamfold.Model(_DIALECTS[dialect], name, base_url=base_url, api_key=key)


def _read_key(variable: str) -> str:
    key = os.environ.get(variable)
    if not key:  # The name is not quoted, in case it is the key itself.
        raise MisuseError("--key-variable must name an environment variable that is set")
    return key


def write_messages(prompt: str, files: list[str]) -> list[Any]:
    if prompt == "-":
        try:
            prompt = sys.stdin.buffer.read().decode("utf-8-sig")
        except UnicodeDecodeError as error:
            raise MisuseError(f"the prompt on stdin is not UTF-8: {error}") from None
    if not prompt.strip():
        raise MisuseError("the prompt is empty")
    if not files:
        return [{"role": "user", "content": prompt}]
    # Models do best with the question after what it is about.
    content = [*map(_attach, files), {"type": "text", "text": prompt}]
    return [{"role": "user", "content": content}]


def _attach(path: str) -> object:
    """Text goes in the prompt itself, since many models take no document, or only a PDF."""
    data = _read_bytes(path)
    name = os.path.basename(path)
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
            data = file.read()
    except OSError as error:
        raise MisuseError(f"cannot read {path}: {error.strerror}") from None
    if not data:
        raise MisuseError(f"{path} is empty")
    return data


def require_extra(package: str, purpose: str) -> None:
    if importlib.util.find_spec(package) is None:
        raise MisuseError(f"{purpose} needs {package}: pip install 'streamfold[cli]'")
