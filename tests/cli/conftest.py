import pytest

from jwnn.cli import main


@pytest.fixture
def jwnn(tmp_path, monkeypatch, capsys):
    """Runs a command line in an empty folder, and gives what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(line, code=0):
        assert main(line.split()) == code
        return capsys.readouterr()

    return run
