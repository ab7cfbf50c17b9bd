import io
import sys

import pytest

from ifmp_brian.host.progress import progress_bar


class Terminal(io.StringIO):
    def isatty(self):
        return True


class Cell(io.StringIO):
    __module__ = "ipykernel.iostream"


@pytest.mark.parametrize(("stream", "drawn"), [(io.StringIO, False), (Terminal, True), (Cell, True)])
def test_a_bar_draws_on_a_terminal_or_in_a_notebook_and_not_into_a_log(stream, drawn, monkeypatch):
    monkeypatch.setattr(sys, "stderr", stream())
    with progress_bar("Working", 2, "step") as bar:
        bar.refresh()
    assert ("Working" in sys.stderr.getvalue()) == drawn
