"""One assistant message of a client's history, while it is being read."""

import json
from typing import Any

import attrs

from .._base.json.paths import Path
from .._reply import OtherContent, Part, ReasoningPart, RefusalPart, TextPart, ToolCall, VendorData
from ..prompt._internal import Fields
from ._allow_list import allowed_content
from ._client import Client, names_a_file
from ._gaps import tool_work_as_gaps, without_gaps
from ._ids import original_id
from ._restoring import PostedPart, ReplyRestorer, restore_part
from .tokens import PREFIX, SEALED_PREFIX, shown_reasoning


class PostedReply:
    """A reader adds what the client shows of the reply, and `parts` gives what the model wrote."""

    def __init__(self, client: Client, path: Path, key: str | None) -> None:
        self.path = path
        self.key = key
        """Further messages with this key, if it is not `None`, are more of the same reply."""
        self.name = ""
        self.takes_quotes = False
        """The client may have dropped the reasoning, so the token's copy of it counts."""
        self.shown: list[PostedPart] = []
        self.answer: TextPart | None = None
        """The JSON of an object that the page got in place of text. No token lists it."""
        self._client = client
        self._restorer: ReplyRestorer | None = None
        self._names_a_file = False

    @property
    def has_reply_token(self) -> bool:
        """That token is the last thing that a writer sends of a reply."""
        return self._restorer is not None

    def add_with_token(self, part: Part | None, holder: Fields, *keys: str) -> None:
        """Add a part whose opaque field, at `keys`, may have its own token or the reply's."""
        if text := token_at(holder, *keys):
            token = self._client.open_token(text, (*holder.path, *keys))
            is_sealed = text.startswith(SEALED_PREFIX)
            if token.is_reply:
                self._restorer = ReplyRestorer(token.entries, is_sealed=is_sealed)
            elif token.entries and part is not None:
                reasoning = None if is_sealed else shown_reasoning([part])
                part = restore_part(part, token.entries[0], reasoning)
        if part is not None:
            self.shown.append(part)

    def add_call(self, call: ToolCall, holder: Fields, *keys: str) -> None:
        """Add a call. `keys` lead to its opaque field, if the format has one."""
        self._client.check_depth(call.arguments, holder.path)
        self._client.call_paths[original_id(call.id) if call.id else call.id] = holder.path
        if keys:
            self.add_with_token(call, holder, *keys)
        else:
            self.shown.append(call)

    def add_native(self, dialect: str, item: Fields, *, is_allowed: bool = True) -> None:
        """Add a piece of a vendor's message that only that vendor can read, or a gap for it."""
        kind = item.text("type")
        native = json.loads(self._client.dump(item.value, item.path))
        native.pop("cache_control", None)
        native.pop("tool_changes", None)
        if dialect == "anthropic":  # Its SDK dumps a null for each field that is not set.
            native = {key: value for key, value in native.items() if value is not None}
        if allowed_content(dialect, kind, native) is None:
            item.leave_out()
        item.unread.clear()
        if is_allowed and not self._client.allow_files and names_a_file(native):
            self._names_a_file = True
        vendor = VendorData(dialect)
        self.shown.append(OtherContent(kind, native if is_allowed else None, vendor=vendor))

    def parts(self) -> list[PostedPart]:
        parts = self.shown
        if self._names_a_file:
            parts = tool_work_as_gaps(parts)
        if self._restorer is not None:
            parts = self._restorer.restore(parts, takes_quotes=self.takes_quotes)
        if self.answer is not None:
            parts = [*parts, self.answer]
        return [_with_models_id(part) for part in without_gaps(parts) if not _is_blank(part)]


def token_at(holder: Fields, *keys: str) -> str:
    """Our token in a field that belongs to the client and may have any shape, or else ""."""
    value: Any = holder.take(keys[0])
    for key in keys[1:]:
        if not isinstance(value, dict):
            return ""
        value = value.get(key)
    return value if isinstance(value, str) and value.startswith(PREFIX) else ""


def _with_models_id(part: PostedPart) -> PostedPart:
    if isinstance(part, ToolCall) and part.id and original_id(part.id) != part.id:
        return attrs.evolve(part, id=original_id(part.id))
    return part


def _is_blank(part: PostedPart) -> bool:
    """A part with no text still counts if it has a signature."""
    if not isinstance(part, (TextPart, RefusalPart, ReasoningPart)) or part.text:
        return False
    return not (part.vendor and part.vendor.data)
