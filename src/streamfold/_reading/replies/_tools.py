"""The tools that a stream is told of, as guides for the previews of their calls."""

from functools import partial
from typing import Any, final

from ..._base.json.cursor import Cursor
from ..partial import PreviewGuide


@final
class DeclaredTools:
    def __init__(self, tools: Any) -> None:
        """Takes what `Options.tools` does. Raises `MisuseError`."""
        from ...prompt import Options  # A program that only reads never loads it.

        self._tools = Options(tools=tools).tools

    def guide_for(self, name: str) -> PreviewGuide | None:
        for tool in self._tools:
            if tool.name == name:
                return PreviewGuide(tool.parameters, partial(_cursor, tool.parameters, tool.strict))
        return None


def _cursor(parameters: object, is_strict: bool) -> Cursor | None:
    from ...schema._internal import arguments_cursor  # It loads with the first preview read.

    return arguments_cursor(parameters, is_strict)
