"""The demo on a terminal."""

from typing import Any

from rich.pretty import Pretty

from .._terminal_view import TerminalView


class DemoTerminalView(TerminalView):
    """Ends with the Python value in place of its JSON, since that is what a program would get."""

    def introduce(self, introduction: str) -> None:
        self.console.print(introduction, style="dim", end="\n\n", markup=False, highlight=False)

    def print_value(self, value: Any) -> None:
        self.console.print(Pretty(value, indent_size=2))
