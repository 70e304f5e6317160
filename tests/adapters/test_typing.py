import os
import subprocess
import sys
from pathlib import Path

import pytest

CHECKERS = {"mypy": ["--follow-imports=silent"], "pyright": ["--pythonpath", sys.executable]}


@pytest.mark.slow
@pytest.mark.parametrize("checker", CHECKERS)
def test_users_get_the_schemas_type(checker):
    result = subprocess.run(
        [sys.executable, "-m", checker, *CHECKERS[checker], "tests/adapters/typed_usage.py"],
        cwd=Path(__file__).parents[2],
        env={**os.environ, "PYRIGHT_PYTHON_IGNORE_WARNINGS": "1"},  # No check for a newer version.
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr
