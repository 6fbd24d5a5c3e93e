import pytest
from typer.testing import CliRunner

from cliptrace.cli import app
from cliptrace.execution.local import executor as local


@pytest.fixture
def cli(executor, tmp_path, monkeypatch):
    """A function that runs a command in this process, and asserts its exit `status`.

    The command uses the suite's workers, and ./data as its data directory.
    """
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(local, "LocalExecutor", lambda *_, **__: executor)

    def run_command(*arguments, status=0):
        result = CliRunner().invoke(
            app, list(map(str, arguments)), env={"CLIPTRACE_DATA": "data"}, catch_exceptions=False
        )
        assert result.exit_code == status, result.output
        return result

    return run_command
