import attrs
import pytest

from streamfold_io.cli import main


@attrs.frozen
class Result:
    status: int
    out: str
    err: str


@pytest.fixture
def run(capsys):
    """Run the command in this process, with its output piped."""

    def run(*arguments):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as exit:
            status = exit.code
        return Result(status, *capsys.readouterr())

    return run


@pytest.fixture
def read(run, tmp_path):
    def read(body, *arguments, dialect="openai-chat"):
        capture = tmp_path / "capture"
        capture.write_bytes(body)
        return run("read", capture, "--dialect", dialect, *arguments)

    return read
