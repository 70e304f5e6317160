from pathlib import Path

import mypy.api
import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.slow
def test_users_get_the_schemas_type(monkeypatch):
    monkeypatch.chdir(ROOT)
    report, _, status = mypy.api.run(["--follow-imports=silent", "tests/adapters/typed_usage.py"])
    assert status == 0, report
