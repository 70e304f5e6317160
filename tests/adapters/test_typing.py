import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

CHECKERS = {"mypy": ["--follow-imports=silent"], "pyright": ["--pythonpath", sys.executable]}


MISTAKES = """from streamfold.call import Call
Call(model="ollama:m", messages="Hi", retrys=1)
Call(model="ollama:m", messages="Hi", schema=int, reask=1)
Call(model="ollama:m", messages="Hi", reasks=1)
Call(model="ollama:m", messages="Hi", resumes="1")
Call(model="ollama:m", messages="Hi", schema=int).result().text
"""


def check(checker, path):
    return subprocess.run(
        [sys.executable, "-m", checker, *CHECKERS[checker], path],
        cwd=Path(__file__).parents[2],
        env={**os.environ, "PYRIGHT_PYTHON_IGNORE_WARNINGS": "1"},  # No check for a newer version.
        capture_output=True,
        text=True,
    )


@pytest.mark.slow
@pytest.mark.parametrize("checker", CHECKERS)
def test_users_get_the_schemas_type(checker):
    result = check(checker, "tests/adapters/typed_usage.py")
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.slow
@pytest.mark.parametrize("checker", CHECKERS)
def test_a_mistake_in_a_call_is_found(checker, tmp_path):
    path = tmp_path / "mistakes.py"
    path.write_text(MISTAKES)
    report = check(checker, str(path)).stdout
    assert set(re.findall(r"mistakes\.py:(\d+)\S*[ -]+error", report)) == set("23456"), report
