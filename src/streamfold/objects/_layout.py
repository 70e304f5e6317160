"""Follows the lines and Markdown fences of a model's text, to tell whether a value stands alone."""

from __future__ import annotations

import enum
from typing import final

from ._candidates import Value


class Place(enum.Enum):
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
    def __init__(self) -> None:
        self._place = Place.LINE_START
        self._fence = ""
        """The character of the fence that is open, if one is."""
        self._is_inline = False
        """That fence opened inside a sentence, where backticks may be only a way to quote."""
        self._language = ""

    def is_in_header(self) -> bool:
        return self._place is Place.FENCE_HEADER

    def is_in_empty_fence(self) -> bool:
        return self._place is Place.FENCE_HEADER or self._place is Place.FENCE_START

    def is_in_block(self) -> bool:
        """Whether a fence is open that began a line."""
        return self._fence != "" and not self._is_inline

    def awaits_json(self) -> bool:
        return self._place is Place.FENCE_START and self._language == "json"

    def may_start_scalar(self, is_all_json: bool) -> bool:
        """A word such as "true" or "2024" is a value only in a fence, or with no prose before."""
        if self._place is Place.FENCE_START:
            return not self._is_inline
        return self._place is Place.LINE_START and is_all_json

    def end_line(self) -> None:
        if self._place is Place.FENCE_HEADER:
            self._place = Place.FENCE_START
        elif self._place is Place.MID_LINE:
            self._place = Place.LINE_START

    def opens_fence(self) -> bool:
        """Whether the next fence opens a block, and does not close one."""
        return self._fence == "" or (self._is_inline and self._place is Place.FENCE_START)

    def is_fence(self, char: str) -> bool:
        return char == self._fence or self.opens_fence()

    def add_fence(self, char: str) -> None:
        if self.opens_fence():
            self._is_inline = self._place is Place.MID_LINE
            self._place, self._fence, self._language = Place.FENCE_HEADER, char, ""
        else:
            self._place, self._fence = Place.MID_LINE, ""

    def names_language(self, char: str, starts_word: bool) -> bool:
        """Take a character of a fence's header. In "use ``` as a fence", it is prose."""
        if self._is_inline and starts_word and self._language != "":
            return False
        self._language = (self._language + char.lower())[:4]
        return True

    def add_prose(self) -> None:
        if self.is_in_block():
            self._place = Place.CODE
        else:
            self._place, self._fence = Place.MID_LINE, ""

    def add_value(self, opener: str, start: int) -> Value:
        value = Value(opener, start)
        value.is_fenced = self.is_in_empty_fence()
        value.is_first = value.is_fenced or self._place is Place.LINE_START
        if value.is_fenced:
            language = self._language
            value.is_meant = language == "json" or (language == "" and value.is_container())
        if self._place is not Place.CODE:
            self._place = Place.MID_LINE
        return value
