import os
import subprocess
import sys
from pathlib import Path

import attrs
import pytest

from streamfold import Options
from streamfold.prompt import OptionsDict

CHECKERS = {
    "mypy": ["--follow-imports=silent", "--warn-unused-ignores"],
    "pyright": ["--pythonpath", sys.executable],
}


@pytest.mark.slow
@pytest.mark.parametrize("checker", CHECKERS)
def test_a_typo_in_a_message_or_an_option_is_caught(checker):
    result = subprocess.run(
        [sys.executable, "-m", checker, *CHECKERS[checker], "tests/request/typed_usage.py"],
        cwd=Path(__file__).parents[2],
        env={**os.environ, "PYRIGHT_PYTHON_IGNORE_WARNINGS": "1"},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr


def test_the_dict_of_options_has_every_field():
    assert [*OptionsDict.__annotations__, "places"] == list(attrs.fields_dict(Options))
