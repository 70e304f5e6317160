"""The pages for contributors name only what is in the tree, and draw its layers as they are."""

import re
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
CORE = ROOT / "src/streamfold"
ARCHITECTURE = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
CONTRIBUTING = (ROOT / "CONTRIBUTING.md").read_text(encoding="utf-8")

PATH = re.compile(r"[\w.*/-]+(/[\w.*-]*|\.(py|sh|md|txt|toml|jsonl?))")
NOT_IN_THE_REPOSITORY = {"../shared", ".cache/"}


def quoted_in(text):
    without_blocks = re.sub(r"^```.*?^```", "", text, flags=re.DOTALL | re.MULTILINE)
    return re.findall(r"`([^`]+)`", without_blocks)


def paths_in(text):
    """Also those inside a command. One real dialect stands for `NAME`."""
    words = [word for quoted in quoted_in(text) for word in quoted.split()]
    paths = [word for word in words if PATH.fullmatch(word) and word not in NOT_IN_THE_REPOSITORY]
    return [path.replace("NAME", "anthropic") for path in paths]


def find(path, folders):
    for folder in folders:
        for found in folder.glob(path.rstrip("/")):
            return found
    return None


def missing_paths(text):
    """A bare file name may also be in the folder of the last path that had one."""
    missing = []
    last_folder = CORE
    for path in paths_in(text):
        folders = [CORE, ROOT / "adapters", ROOT]
        if "/" not in path:
            folders.append(last_folder)
        found = find(path, folders)
        if found is None:
            missing.append(path)
        elif "/" in path:
            last_folder = found if found.is_dir() else found.parent
    return missing


def classes_in(folder_or_file):
    files = folder_or_file.rglob("*.py") if folder_or_file.is_dir() else [folder_or_file]
    source = "\n".join(file.read_text(encoding="utf-8") for file in files)
    return set(re.findall(r"^class (\w+)", source, re.MULTILINE))


def module_of(path):
    """`_base/json/` gives `streamfold._base.json`."""
    name = path.partition("/NAME")[0].removesuffix(".py").rstrip("/").replace("/", ".")
    return name if name == "streamfold_io" else f"streamfold.{name}"


@pytest.mark.parametrize("page", [ARCHITECTURE, CONTRIBUTING], ids=["architecture", "contributing"])
def test_every_path_exists(page):
    assert len(paths_in(page)) > 30
    assert missing_paths(page) == []


def test_a_path_from_another_folder_is_missed():
    text = "`prompt/_fit.py`, `_pairing.py`, `_cursor.py`, `objects/_finder.py` and `tests/gone`"
    assert missing_paths(text) == ["_cursor.py", "objects/_finder.py", "tests/gone"]


def test_every_class_exists():
    named = {name for name in quoted_in(ARCHITECTURE) if re.fullmatch(r"[A-Z]+[a-z]\w*", name)}
    assert named - classes_in(CORE) - classes_in(ROOT / "adapters") == set()


def test_each_step_of_a_walk_has_its_class_in_its_file():
    steps = re.findall(r"^\| \d+ \|(.*?)\|(.*?)\|", ARCHITECTURE, re.MULTILINE)
    assert steps
    for classes, files in steps:
        file = find(quoted_in(files)[0], [CORE, ROOT / "adapters"])
        assert quoted_in(classes)[0] in classes_in(file)


def test_the_layers_are_those_that_import_linter_checks():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    contracts = settings["tool"]["importlinter"]["contracts"]
    (layers,) = [contract["layers"] for contract in contracts if contract["type"] == "layers"]

    table = ARCHITECTURE.partition("Each row is a layer.")[2].split("\n\n")[1]
    cells = [row.split("|")[2] for row in table.splitlines()[2:]]
    drawn = [{module_of(path) for path in quoted_in(cell)} for cell in cells]
    assert drawn == [set(layer.split(" | ")) for layer in layers]
