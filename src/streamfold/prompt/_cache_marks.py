"""Keeps as many of a request's cache marks as vendors take, with times that they take.

A mark ends a prefix of the prompt, which runs through the tools, the system's text and then the
conversation. The last marks cover the most, so this goes from the end.
"""

from typing import Any

import attrs

from ._options import Tool
from ._prompt import AssistantTurn, CacheMark, Prompt, SystemTurn, ToolTurn, Turn
from ._rules import Rules

_MOST_MARKS = 4  # At Anthropic, Bedrock and OpenAI alike.
_SHORT_MINUTES = 5


def fit_cache_marks(prompt: Prompt) -> None:
    marks = _MarksFromTheEnd(prompt.rules)
    system = [turn for turn in prompt.turns if isinstance(turn, SystemTurn)]
    conversation = [turn for turn in prompt.turns if not isinstance(turn, SystemTurn)]
    for turn in reversed([*system, *conversation]):
        marks.fit_turn(turn)
    last_tool_first = [marks.fit_tool(tool) for tool in reversed(prompt.tools)]
    prompt.tools = tuple(reversed(last_tool_first))


class _MarksFromTheEnd:
    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._left = _MOST_MARKS
        self._is_kept_an_hour = False

    def fit_turn(self, turn: Turn) -> None:
        if isinstance(turn, AssistantTurn):
            turn.parts = self._fit_parts(turn.parts)
        elif isinstance(turn, ToolTurn):
            for result in reversed(turn.results):
                result.content = self._fit_parts(result.content)
        else:
            turn.content = self._fit_parts(turn.content)

    def fit_tool(self, tool: Tool) -> Tool:
        if not tool.cache:
            return tool
        mark = self._next_mark(None if tool.cache is True else tool.cache)
        if mark is None or not (self._rules.caches_tools and self._rules.cache_field):
            return attrs.evolve(tool, cache=False)
        return attrs.evolve(tool, cache=mark.ttl or True)

    def _fit_parts(self, parts: tuple[Any, ...]) -> tuple[Any, ...]:
        kept = []
        for part in reversed(parts):
            if not isinstance(part, CacheMark):
                kept.append(part)
            elif mark := self._next_mark(part.ttl):
                kept.append(mark)
        return tuple(reversed(kept))

    def _next_mark(self, ttl: str | None) -> CacheMark | None:
        """The mark to send for one that asks for `ttl`, or `None` once there are enough.

        Claude keeps a prefix for five minutes or an hour, and no longer than a shorter prefix:
        the times ["5m", None, "30m", "2m"] become ["1h", "1h", "1h", "5m"].
        """
        if self._left == 0:
            return None
        self._left -= 1
        if not self._rules.cache_ttl:
            return CacheMark()
        if ttl is not None and _is_long(ttl):
            self._is_kept_an_hour = True
        if self._is_kept_an_hour:
            return CacheMark("1h")
        return CacheMark("5m" if ttl else None)


def _is_long(ttl: str) -> bool:
    return ttl.endswith("h") or int(ttl.removesuffix("m")) > _SHORT_MINUTES
