import argparse
import json
import subprocess
import sys

import matplotlib.image
import pytest
from matplotlib.figure import Figure

from ifmp_brian.commands.shared import run_command
from scm.commands.inspect import add_command


def inspect(*arguments):
    parser = argparse.ArgumentParser(prog="scm")
    add_command(parser.add_subparsers())
    return run_command(parser, ["inspect", *map(str, arguments)])


@pytest.mark.parametrize(
    ("events", "facts"),
    [([], (0, 0, 0, 0)), ([(4, 1, 9, 1)], (1, 5, 2, 0)), ([(0, 7, 90, 0), (2, 1, 20, 1)], (2, 3, 8, 70))],
)
def test_a_recording_is_described_and_drawn(tmp_path, write_bin, capsys, events, facts):
    assert inspect(write_bin(tmp_path / "mes données/$é_$.bin", events), "--json", "--plot", tmp_path / "a.png") == 0
    found = json.loads(capsys.readouterr().out)
    assert tuple(found[key] for key in ("events", "width", "height", "duration_us")) == facts
    assert matplotlib.image.imread(tmp_path / "a.png").std() > 0


def test_options_settle_an_ambiguous_file(tmp_path, capsys):
    (path := tmp_path / "a.txt").write_text("5 6 7 1\n5 6 9 0\n")
    assert inspect(path) == 1
    assert "--columns" in capsys.readouterr().err
    assert inspect(path, "--columns", "xytp", "--time-unit", "ms", "--sensor", "346x260") == 0
    assert " ".join(capsys.readouterr().out.split()) == "events 2 (1 ON, 1 OFF) sensor 346x260 duration 0.002000 s"


@pytest.mark.parametrize("kind", ["png", "svg", "pdf", "eps"])
def test_a_picture_replaces_only_an_earlier_one_and_only_if_asked(tmp_path, write_bin, capsys, kind):
    path, picture = write_bin(tmp_path / "a.bin", [(1, 1, 1, 1)]), tmp_path / f"a.{kind}"
    assert inspect(path, "--plot", picture) == 0 and inspect(path, "--plot", picture) == 1
    assert "pass --force" in capsys.readouterr().err
    assert inspect(path, "--plot", picture, "--force") == 0
    Figure().savefig(picture)
    mine = picture.read_bytes()
    assert inspect(path, "--plot", picture, "--force") == inspect(path, "--plot", path, "--force") == 1
    assert picture.read_bytes() == mine and path.stat().st_size == 5


def test_inspect_loads_only_what_it_needs(tmp_path, write_bin):
    program = """
import argparse, sys
from scm.commands.inspect import add_command
parser = argparse.ArgumentParser()
add_command(parser.add_subparsers())
options = parser.parse_args()
assert "numpy" not in sys.modules
options.run(options)
assert not {"torch", "tonic", "numba", "matplotlib", "brian2"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", program, "inspect", write_bin(tmp_path / "a.bin", [])], check=True)
