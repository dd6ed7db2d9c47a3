import json

import pytest

from lookalike.app.cli import main
from lookalike.base.threads import set_threads


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs a command line in an empty folder, checks its status, and returns what it printed.

    With `--json` in the line, it returns the records.
    """
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        with pytest.raises(SystemExit) as stop:
            main(line.split())
        printed = capsys.readouterr()
        assert stop.value.code == status, printed.err
        return list(map(json.loads, printed.out.splitlines())) if "--json" in line and not status else printed

    yield run
    set_threads(None)
