"""Runs one section of the manual, so that a test can try its recipe on more than its example."""

import re
import sys
import types
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


def section(page, heading):
    """A module made of the section's Python blocks."""
    text = (DOCS / page).read_text(encoding="utf-8")
    body = text.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    program = "".join(re.findall(r"^```python\n(.*?)^```", body, re.DOTALL | re.MULTILINE))
    module = types.ModuleType("manual_section")
    sys.modules[module.__name__] = module
    exec(compile(program, f"{page}: {heading}", "exec"), vars(module))
    return module
