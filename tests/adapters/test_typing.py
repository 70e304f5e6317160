import os
import subprocess
import sys
from pathlib import Path

import mypy.api
import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.slow
def test_users_get_the_schemas_type(monkeypatch):
    monkeypatch.chdir(ROOT)
    report, _, status = mypy.api.run(["--follow-imports=silent", "tests/adapters/typed_usage.py"])
    assert status == 0, report


@pytest.mark.slow
def test_pyright_agrees():
    command = [sys.executable, "-m", "pyright", "--pythonpath", sys.executable]
    result = subprocess.run(
        [*command, "tests/adapters/typed_usage.py"],
        cwd=ROOT,
        env={**os.environ, "PYRIGHT_PYTHON_IGNORE_WARNINGS": "1"},  # No check for a newer version.
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr
