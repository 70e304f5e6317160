"""The docs' examples run and type-check, their links work, and the reference is current."""

import re
import subprocess
import sys
import types
from pathlib import Path

import pytest

from tests import reference
from tests.support.replay import ollama_server

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]


def text_of(page):
    return page.read_text(encoding="utf-8")


def blocks_of(page):
    return list(re.finditer(r"^```python\n(.*?)^```", text_of(page), re.DOTALL | re.MULTILINE))


def program_of(page):
    """The page's Python blocks as one program, each line where it is on the page."""
    program = ""
    for block in blocks_of(page):
        gap = block.string.count("\n", 0, block.start(1)) - program.count("\n")
        program += "\n" * gap + block[1]
    return program


def run_blocks(page, monkeypatch):
    module = types.ModuleType(f"docs_{page.stem}")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    exec(compile(program_of(page), str(page), "exec"), vars(module))


def name_of(page):
    return page.relative_to(ROOT).as_posix()


WITH_CODE = [page for page in PAGES if blocks_of(page)]


@pytest.mark.parametrize("page", [page for page in WITH_CODE if page.parent != ROOT], ids=name_of)
def test_examples_run(page, monkeypatch):
    run_blocks(page, monkeypatch)


def module_name_of(page):
    return re.sub(r"\W", "_", name_of(page))


@pytest.fixture(scope="module")
def type_errors(tmp_path_factory):
    """What mypy says of all the pages, with the settings that a new user would have."""
    folder = tmp_path_factory.mktemp("pages")
    for page in WITH_CODE:
        (folder / f"{module_name_of(page)}.py").write_text(program_of(page), encoding="utf-8")
    (folder / "mypy.ini").write_text(
        f"[mypy]\nmypy_path = {ROOT / 'src'}, {ROOT / 'adapters'}\n"
        f"cache_dir = {ROOT / '.mypy_cache/docs'}\n"
        "check_untyped_defs = True\nfollow_imports = silent\ndisable_error_code = import-untyped\n"
    )
    command = [sys.executable, "-m", "mypy", "."]
    checked = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert checked.returncode in (0, 1), checked.stdout + checked.stderr
    return [line for line in checked.stdout.splitlines() if ": error: " in line]


@pytest.mark.slow
@pytest.mark.parametrize("page", WITH_CODE, ids=name_of)
def test_examples_pass_mypy(page, type_errors):
    errors = [line for line in type_errors if line.startswith(f"{module_name_of(page)}.py:")]
    assert not errors, "\n".join(errors)


def test_the_readmes_example_runs(monkeypatch, capsys):
    with ollama_server('{"title": "Flatbread", "steps": ["Fry."]}') as address:
        monkeypatch.setenv("OLLAMA_HOST", address)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        run_blocks(ROOT / "README.md", monkeypatch)
    lines = capsys.readouterr().out.splitlines()
    assert "Flatb" in lines
    assert lines[-1] == "title='Flatbread' steps=['Fry.']"


def test_ci_runs_the_readmes_test_command():
    (command,) = re.findall(r"^.*/pytest.*$", text_of(ROOT / "README.md"), re.MULTILINE)
    assert all(step in text_of(ROOT / ".ci/run") for step in command.split(" && "))


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)$", text_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", text_of(page), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors_of(target)


@pytest.mark.parametrize("name", reference.PAGES)
def test_the_reference_is_what_the_source_says(name):
    assert text_of(reference.FOLDER / name) == reference.page(name), "run python -m tests.reference"
