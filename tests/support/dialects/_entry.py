"""What the shared tests need to know of a dialect."""

import enum
from collections.abc import Callable

import attrs


class Feature(enum.Enum):
    """What a dialect may lack, with a model that the table of rules does not know."""

    CACHE_MARKS = "A request can mark where a cached prefix ends."
    CALL_IDS = "Each call in a request needs an id of its own."
    DOCUMENTS = "A request takes other media than images."
    FORCED_CALLS = "A request can force a call to a tool."
    FREE_FORM_OBJECTS = "Structured output takes an object with any keys."
    IMAGES_IN_RESULTS = "A tool's result may hold an image."
    LINKED_IMAGES = "An image may be given by an https URL."
    OTHER_CONTENT = "An `OtherContent` part goes back in the next request."
    PROVIDER = "A provider has the dialect's name."
    SIGNATURES = "Reasoning has signatures, which go back in the next request."
    TEXT_FRAMES = "A response is text, with no binary frames."
    TOOL_CHOICE_NONE = "A request can declare tools and forbid their use."


@attrs.frozen(kw_only=True)
class Entry:
    write_body: Callable
    """Frames its arguments, which are payloads, as the bytes of a response."""
    last_line: bytes = b""
    """What the server sends after the last payload."""
    write_script: Callable
    """The payloads for a list of `Said`. They count 3 tokens in and 5 out."""
    write_text: Callable
    """The payloads for pieces of text. The response is whole only with the last payload."""
    sample: list
    """The payloads of a small response with reasoning, the text "[1]" and a call."""
    cut_after_hi: list
    """Payloads that say "Hi" and don't end the response. They must show whose dialect it is."""

    calls_and_results: Callable
    """Two lists from a request's body: the id or name of each call, and that of each result."""
    check_request: Callable
    """Takes a model, a body and its calls, and asserts what the vendor demands of the body."""
    models: dict[str, str]
    """The models that get `check_request`, as `provider:name` by a label for the tests."""
    environ: dict[str, str] = attrs.Factory(dict)
    """The variables that those models need."""
    model_keywords: dict[str, str] = attrs.Factory(dict)
    """What a `Model` needs beside a dialect and a name."""

    lacks: set[Feature] = attrs.Factory(set)
    pickled_by: tuple[str, ...] = ()
    """The releases whose fixtures in `tests/stored` have this dialect."""

    def has(self, feature):
        return feature not in self.lacks
