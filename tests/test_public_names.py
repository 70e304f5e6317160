"""The public names are pinned, so that none comes or goes by accident."""

import importlib
import re
from pathlib import Path

import pytest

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
