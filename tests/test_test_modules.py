"""No test module is imported. What tests share is in modules whose names don't start with test_."""

import ast
from pathlib import Path

import pytest


def imported_test_modules(source):
    """Each `test_*` name in an import, which may be the module or a name taken from a package."""
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom) and node.module:
            names += node.module.split(".")
        elif isinstance(node, ast.alias):
            names += node.name.split(".")
    return [name for name in names if name.startswith("test_")]


@pytest.mark.parametrize(
    "source",
    [
        "from tests.http.test_call import Run",
        "from .test_call import Run",
        "from . import test_call",
        "def late():\n    import tests.http.test_call as other",
    ],
)
def test_each_form_of_import_is_seen(source):
    assert imported_test_modules(source) == ["test_call"]


def test_nothing_imports_a_test_module():
    root = Path(__file__).parent
    imports = [
        f"{path.relative_to(root)} imports {name}"
        for path in root.rglob("*.py")
        if "node_modules" not in path.parts
        for name in imported_test_modules(path.read_text(encoding="utf-8"))
    ]
    assert imports == []
