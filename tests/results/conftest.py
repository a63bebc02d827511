import pytest

from pytest_npu.cli.main import main


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs pytest-npu in tmp_path, and gives its exit status and all that it printed."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        status = main([str(word) for word in words])
        printed = capsys.readouterr()
        return status, printed.out + printed.err

    return run
