"""A client as the author of what is being read: its mistakes are 400s, and it is not trusted."""

import base64
import contextlib
import json
import re
from typing import Any, Final, NoReturn

import msgspec

from .._base.json.paths import Path
from .._base.json.scan import BracketScanner
from ..prompt import MediaPart
from ..prompt._internal import Author, HistoryError
from ._links import is_public_link
from .tokens import PREFIX, SEALED_PREFIX, Seal, Token, check_seal

_MAX_DEPTH: Final = 256
"""A request wraps what it is given, and must still be written within Python's recursion limit."""
_dumps = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode

_FILE_KEY = re.compile(r"(file|container|vectorstore|connector)ids?|s3location|serverurl")


class Client(Author):
    def __init__(self, root: Path, *, allow_files: bool, seal: Seal | None) -> None:
        super().__init__(is_client=True, root=root)
        check_seal(seal)
        self.allow_files = allow_files
        self.seal = seal
        self.call_paths: dict[str | None, Path] = {}
        """Where the latest call with each id was posted."""

    @property
    def gives_whole_request(self) -> bool:
        """The tools are then the client's and not the app's, so its calls change as they do."""
        return not self.root

    def refuse(self, path: Path, reason: str) -> NoReturn:
        raise HistoryError(path, reason, self.root)

    def dump(self, value: object, path: Path) -> str:
        try:
            text = _dumps(value)
        except (TypeError, ValueError):
            self.refuse(path, "is not JSON")
        except RecursionError:
            self.refuse(path, "is nested too deeply")
        self.check_depth(text, path)
        return text

    def check_depth(self, text: str, path: Path) -> None:
        if len(text) > _MAX_DEPTH and text.count("[") + text.count("{") > _MAX_DEPTH:
            brackets = BracketScanner()
            brackets.scan_all(text)
            if brackets.deepest > _MAX_DEPTH:
                self.refuse(path, "is nested too deeply")

    def check_file(self, file: MediaPart, path: Path, source: Path) -> None:
        self.files.setdefault(file, path)
        if file.file_id and not self.allow_files:
            self.refuse((*path, *source), "a file id is not taken from this client")
        if file.url and not (self.allow_files or is_public_link(file.url)):
            reason = "only a data: URL or a public web link is taken from this client"
            self.refuse((*path, *source), reason)

    def open_token(self, text: str, path: Path) -> Token:
        is_sealed = text.startswith(SEALED_PREFIX)
        try:
            encoded = text.removeprefix(SEALED_PREFIX if is_sealed else PREFIX)
            data = base64.b64decode(encoded, validate=True)
            if is_sealed:
                data = self._unseal(data, path)
            self.check_depth(data.decode(), path)
            return msgspec.convert(parse_json(data), Token)
        except ValueError:
            self.refuse(path, "is damaged")

    def _unseal(self, data: bytes, path: Path) -> bytes:
        if self.seal is None:
            self.refuse(path, "is sealed, and this server has no key for it")
        try:
            return self.seal.decrypt(data)
        except Exception:  # Each library has its own, such as Fernet's InvalidToken.
            self.refuse(path, "is damaged, or was sealed with another key")


def parse_json(data: bytes | bytearray | str) -> Any:
    try:
        return msgspec.json.decode(data)
    except ValueError:
        # `json` also takes a byte order mark, and half a surrogate pair.
        return with_whole_characters(json.loads(data))


def with_whole_characters(value: object) -> Any:
    """A browser that cuts a string can leave half a surrogate pair, which no vendor takes."""
    try:
        msgspec.json.encode(value)
    except UnicodeEncodeError:
        with contextlib.suppress(TypeError, ValueError, RecursionError):
            text = json.dumps(value, ensure_ascii=False)
            return json.loads(text.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))
    except (TypeError, ValueError, OverflowError, RecursionError):
        pass  # The reader that comes to it can name the place.
    return value


def names_a_file(value: object) -> bool:
    """Whether a provider's own content points, at any depth, to something in the account."""
    if isinstance(value, list):
        return any(names_a_file(element) for element in value)
    if not isinstance(value, dict):
        return False
    if value.get("type") == "image_generation_call" and not value.get("result"):
        return True  # By its id alone, it stands for a picture that the account has stored.
    return any(_is_file_field(str(key), member) for key, member in value.items())


def _is_file_field(key: str, value: object) -> bool:
    """True of `"file_id": "file-1"`, of `"fileUri": "gs://a/b"`, and of what holds either."""
    if not value:
        return False
    name = key.lower().replace("_", "")
    if _FILE_KEY.fullmatch(name):
        return True
    if name.endswith(("url", "uri")) and isinstance(value, str):
        return not (value.startswith("data:") or is_public_link(value))
    return names_a_file(value)
