"""Draw docs/images/demo.svg again: `python -m tests.cli.draw_demo`.

It runs the demo, and keeps the frame that a terminal would show part of the way through.
"""

import io
from pathlib import Path

from rich.console import Console
from rich.terminal_theme import MONOKAI

from streamfold import Partial
from streamfold_io.cli._commands import build_parser
from streamfold_io.cli._demo import QUESTION, Recipe, RecordedModel, write_introduction
from streamfold_io.cli._terminal import Screen
from streamfold_io.sync import stream_object

PICTURE = Path(__file__).parents[2] / "docs" / "images" / "demo.svg"

# rich's own template loads a font from the web.
TEMPLATE = """\
<svg viewBox="0 0 {width} {height}" xmlns="http://www.w3.org/2000/svg" role="img">
<title>streamfold demo, part of the way through a recipe</title>
<style>
.{unique_id}-matrix {{
  font-family: ui-monospace, Menlo, Consolas, "DejaVu Sans Mono", monospace;
  font-size: {char_height}px;
}}
{styles}
</style>
<defs>{lines}</defs>
{chrome}
<g transform="translate({terminal_x}, {terminal_y})" class="{unique_id}-matrix">{matrix}</g>
</svg>
"""


def draw(tokens_per_second):
    console = Console(file=io.StringIO(), record=True, width=88, height=40)
    console.print("$ streamfold demo", highlight=False)
    console.print(write_introduction(), end="\n\n", highlight=False)
    screen = Screen(console)
    with stream_object(
        model=RecordedModel(tokens_per_second), messages=QUESTION, schema=Recipe
    ) as stream:
        for event in stream:
            screen.take(event)
            steps = event.value.get("steps", []) if isinstance(event, Partial) else []
            if len(steps) == 2 and len(steps[1]) > 30:
                break
    console.print(screen.draw_frame())
    return console.export_svg(title="", theme=MONOKAI, code_format=TEMPLATE, unique_id="demo")


if __name__ == "__main__":
    PICTURE.write_text(draw(build_parser().parse_args(["demo"]).pace), encoding="utf-8")
