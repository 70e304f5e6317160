"""The public names are pinned, so that none comes or goes by accident."""

import ast
import importlib
import importlib.metadata
import inspect
import re
from pathlib import Path

import pytest

import streamfold
from tests import reference

PINNED = dict(
    section.split(":", 1)
    for section in Path(__file__).with_name("public_names.txt").read_text().split("\n\n")
)


@pytest.mark.parametrize("name", reference.MODULES)
def test_a_module_exports_the_pinned_names(name):
    module = importlib.import_module(name)
    starred = getattr(module, "__all__", [each for each in vars(module) if each[0] != "_"])
    assert sorted(starred) == PINNED[name].split()
    assert all(hasattr(module, each) for each in starred)


def test_every_type_in_a_public_signature_is_public():
    public = reference.public_names()
    private = set()
    for home, name in public:
        code = re.sub(r"#.*", "", reference.entry(home, name, public).partition("```")[2])
        for word in set(re.findall(r"(?<![\w.\"])_?[A-Z][a-z]\w+", code)):
            source = reference.find(home, word)
            if source and (source, word) not in public and not word.endswith("T"):
                private.add(f"{word} in {name}")
    # This protocol only lets mypy take a plain list of dicts. No user names it.
    assert sorted(private) == ["_ListVariable in Messages"]


def test_the_version_is_the_changelogs_latest():
    changelog = (reference.ROOT / "CHANGELOG.md").read_text(encoding="utf-8")
    assert re.search(r"^## (.*)", changelog, re.MULTILINE)[1] == streamfold.__version__


def parameter_names(node):
    named = [*node.args.posonlyargs, *node.args.args, *node.args.kwonlyargs]
    return [each.arg for each in named if each.arg not in ("self", "cls")]


def shown_parameter_names(function):
    named = inspect.signature(function).parameters.values()
    starred = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
    return [each.name for each in named if each.kind not in starred and each.name != "self"]


def test_help_shows_the_sources_docstrings_and_parameters_in_both_builds():
    for home, name in reference.public_names():
        node, docstring = reference.documented(reference.body_of(home))[name]
        value = getattr(importlib.import_module(home), name)
        if isinstance(node, ast.FunctionDef):
            assert inspect.getdoc(value) == docstring, name
            assert shown_parameter_names(value) == parameter_names(node), name
        if not isinstance(node, ast.ClassDef):
            continue
        assert inspect.getdoc(value) == docstring, name
        for member in node.body:
            if not isinstance(member, ast.FunctionDef):
                continue
            if any("cached_property" in ast.unparse(each) for each in member.decorator_list):
                continue  # attrs makes it a slot, which has no docstring.
            if member.name == "__init__" and not member.decorator_list:
                assert shown_parameter_names(value) == parameter_names(member), name
            elif not member.name.startswith("_") and ast.get_docstring(member):
                shown = inspect.getdoc(inspect.getattr_static(value, member.name))
                assert shown == ast.get_docstring(member), f"{name}.{member.name}"
