"""What streamfold's other packages use of `prompt`, beside its public names."""

from ._checks import body_bytes, expect, expect_mapping, json_text
from ._fields import Author, Fields
from ._fit import fit_conversation
from ._given import GivenMessage, GivenReply, GivenResult, JsonText, Pair
from ._media import MEDIA_KINDS, file_name, generated_url
from ._media_types import MEDIA_TYPES, ending_of, essence_of
from ._messages import (
    FILE_KEYS,
    read_assistant,
    read_cache_mark,
    read_chat_call,
    read_content,
    read_file,
    read_given,
    read_parts,
)
from ._pairing import Pairing
from ._place import HistoryError, PostedMessage, UnfitError, place_of_option
from ._results import read_result
from ._rules import OVERRIDE_HINT, REASONING_LEVELS

__all__ = [
    "FILE_KEYS",
    "MEDIA_KINDS",
    "MEDIA_TYPES",
    "OVERRIDE_HINT",
    "REASONING_LEVELS",
    "Author",
    "Fields",
    "GivenMessage",
    "GivenReply",
    "GivenResult",
    "HistoryError",
    "JsonText",
    "Pair",
    "Pairing",
    "PostedMessage",
    "UnfitError",
    "body_bytes",
    "ending_of",
    "essence_of",
    "expect",
    "expect_mapping",
    "file_name",
    "fit_conversation",
    "generated_url",
    "json_text",
    "place_of_option",
    "read_assistant",
    "read_cache_mark",
    "read_chat_call",
    "read_content",
    "read_file",
    "read_given",
    "read_parts",
    "read_result",
]
