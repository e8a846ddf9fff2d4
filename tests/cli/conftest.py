from collections import namedtuple

import pytest

from aslant.cli import main

Run = namedtuple("Run", "code out err")


@pytest.fixture
def aslant(capfd, tmp_path, monkeypatch):
    """Runs a command line in `tmp_path`. What C libraries print is captured too."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Run(stop.value.code or 0, *capfd.readouterr())

    return run
