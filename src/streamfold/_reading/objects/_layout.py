"""Where a value stands among the lines and Markdown fences of a text."""

import enum
from typing import final


@final
class Value:
    """A JSON value in the text, or what starts like one."""

    def __init__(self, opener: str, start: int) -> None:
        self.opener = opener
        self.start = start
        self.stop = -1
        self.is_fenced = False
        """It opens a fence."""
        self.language = ""
        """Of that fence."""
        self.is_in_code = False
        """It comes later in a fence, as in `print({"a": 1})`."""
        self.is_in_reasoning = False
        self.opens_text = False
        self.is_first = False
        """Nothing comes before it in its line, text part or fence."""
        self.is_meant = False
        """It was plainly meant as JSON, unlike `[Note]` or `{name}`."""

    def is_container(self) -> bool:
        return self.opener == "{" or self.opener == "["

    def is_broken(self) -> bool:
        return self.stop < 0

    def is_whole_container(self) -> bool:
        return self.is_container() and not self.is_broken()

    def is_in_json_fence(self) -> bool:
        return self.language == "json"

    def is_code_sample(self) -> bool:
        """It opens a fence of another language, such as `python`."""
        return self.language != "" and self.language != "json"

    def is_bare_scalar(self) -> bool:
        """Such as `42` or `true`, which is the answer only if the text has nothing else."""
        return not (self.is_fenced or self.is_container())


class _Where(enum.Enum):
    """Where the next character would stand."""

    LINE_START = enum.auto()
    MID_LINE = enum.auto()
    FENCE_HEADER = enum.auto()
    """On the line that opens a fence, where its language is named."""
    FENCE_START = enum.auto()
    """Below that line, before any content."""
    CODE = enum.auto()
    """In a fence that holds more than JSON. No value stands alone here."""


@final
class Layout:
    """Follows the lines and Markdown fences of a text, to tell whether a value stands alone."""

    def __init__(self) -> None:
        self._where = _Where.LINE_START
        self._fence = ""
        """The character of the fence that is open, if one is."""
        self._is_inline = False
        """That fence opened inside a sentence, where backticks may be only a way to quote."""
        self._language = ""
        """The first four letters of that fence's language, so "jsonc" is "json" too."""

    def is_in_header(self) -> bool:
        return self._where is _Where.FENCE_HEADER

    def is_in_empty_fence(self) -> bool:
        return self._where is _Where.FENCE_HEADER or self._where is _Where.FENCE_START

    def is_in_block(self) -> bool:
        """Whether a fence is open that began a line."""
        return self._fence != "" and not self._is_inline

    def awaits_json(self) -> bool:
        return self._where is _Where.FENCE_START and self._language == "json"

    def may_start_scalar(self, is_all_json: bool) -> bool:
        """A word such as "true" or "2024" is a value only in a fence, or with no prose before."""
        if self._where is _Where.FENCE_START:
            return not self._is_inline
        return self._where is _Where.LINE_START and is_all_json

    def end_line(self) -> None:
        if self._where is _Where.FENCE_HEADER:
            self._where = _Where.FENCE_START
        elif self._where is _Where.MID_LINE:
            self._where = _Where.LINE_START

    def opens_fence(self) -> bool:
        """Whether the next fence opens a block, and does not close one."""
        return self._fence == "" or (self._is_inline and self._where is _Where.FENCE_START)

    def is_fence(self, char: str) -> bool:
        return char == self._fence or self.opens_fence()

    def add_fence(self, char: str) -> None:
        if self.opens_fence():
            self._is_inline = self._where is _Where.MID_LINE
            self._where = _Where.FENCE_HEADER
            self._fence = char
            self._language = ""
        else:
            self.leave_fence()

    def leave_fence(self) -> None:
        self._where = _Where.MID_LINE
        self._fence = ""

    def names_language(self, char: str, starts_word: bool) -> bool:
        """Take a character of a fence's header. In "use ``` as a fence", it is prose."""
        if self._is_inline and starts_word and self._language != "":
            return False
        self._language = (self._language + char.lower())[:4]
        return True

    def _begin_content(self) -> None:
        """A fence that opened in a sentence is a block after all, if it names a language."""
        if self._where is _Where.FENCE_START and self._language != "":
            self._is_inline = False

    def add_prose(self) -> None:
        self._begin_content()
        if self.is_in_block():
            self._where = _Where.CODE
        else:
            self.leave_fence()

    def add_value(self, opener: str, start: int) -> Value:
        self._begin_content()
        value = Value(opener, start)
        value.is_fenced = self.is_in_empty_fence()
        value.is_first = value.is_fenced or self._where is _Where.LINE_START
        value.is_in_code = self._where is _Where.CODE
        if value.is_fenced:
            value.language = self._language
            is_unnamed_json = self._language == "" and value.is_container()
            value.is_meant = value.is_in_json_fence() or is_unnamed_json
        if self._where is not _Where.CODE:
            self._where = _Where.MID_LINE
        return value
