"""Finds the schema that `--schema` names."""

import contextlib
import json
import os
import pkgutil
import re
import sys
from pathlib import Path

from streamfold import MisuseError, as_schema

from ._extra import require_extra

_TYPE_NAME = re.compile(r"[\w.]+:[\w.]+")
# Where vendors' requests keep a schema. Read as one, such a wrapper would accept any answer.
_WRAPPER_KEYS = ("schema", "json_schema", "input_schema", "parameters")


def load_schema(name: str) -> object:
    """A JSON Schema file, or `module:Type`. Raises `MisuseError`."""
    if os.path.exists(name):
        schema = _read_file(name)
    elif ".py:" in name:
        raise MisuseError(f"name the module in {name} as import does: package.module:Type")
    elif _TYPE_NAME.fullmatch(name):
        schema = _import_type(name)
    else:
        raise MisuseError(f"the schema {name!r} is neither a file that exists nor module:Type")
    try:
        return as_schema(schema)
    except MisuseError as error:
        raise MisuseError(f"{name}: {error}") from None


def _read_file(path: str) -> object:
    require_extra("jsonschema", "a JSON Schema file")
    try:
        schema = json.loads(Path(path).read_bytes())
    except OSError as error:
        raise MisuseError(f"cannot read {path}: {error.strerror}") from None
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
