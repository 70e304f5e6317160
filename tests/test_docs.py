"""The docs' examples run, their links lead somewhere, and they list every public name."""

import re
import sys
import types
from pathlib import Path

import pytest

import streamfold
from tests import reference
from tests.support.replay import ollama_server

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]


def text_of(page):
    return page.read_text(encoding="utf-8")


def blocks_of(page):
    return list(re.finditer(r"^```python\n(.*?)^```", text_of(page), re.DOTALL | re.MULTILINE))


def run_blocks(page, monkeypatch):
    module = types.ModuleType(f"docs_{page.stem}")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    for block in blocks_of(page):
        padding = "\n" * block.string.count("\n", 0, block.start(1))
        exec(compile(padding + block[1], str(page), "exec"), vars(module))


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if page.parent != ROOT and blocks_of(page)],
    ids=lambda page: page.relative_to(ROOT).as_posix(),
)
def test_examples_run(page, monkeypatch):
    run_blocks(page, monkeypatch)


def test_the_readmes_example_runs(monkeypatch, capsys):
    with ollama_server('{"title": "Flatbread", "steps": ["Fry."]}') as address:
        monkeypatch.setenv("OLLAMA_HOST", address)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        run_blocks(ROOT / "README.md", monkeypatch)
    lines = capsys.readouterr().out.splitlines()
    assert {"Flatb", "Recipe(title='Flatbread', steps=['Fry.'])"} <= set(lines)
    assert "message_stop" in lines[-1]


def test_ci_runs_the_readmes_test_command():
    (command,) = re.findall(r"^.*/pytest.*$", text_of(ROOT / "README.md"), re.MULTILINE)
    assert all(step in text_of(ROOT / ".ci/run") for step in command.split(" && "))


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)$", text_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", text_of(page), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors_of(target)


def test_the_reference_is_what_the_source_says():
    assert text_of(reference.PAGE) == reference.page(), "run python -m tests.reference"
    assert all(hasattr(streamfold, name) for name in streamfold.__all__)
