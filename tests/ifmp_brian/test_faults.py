"""What goes wrong around a command: each gives one line, a failing status, and leaves the files as they were."""

import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import ifmp_brian
from ifmp_brian.cli import main
from ifmp_brian.host.storage import replacing

IFMP = [sys.executable, "-c", "import sys; from ifmp_brian.cli import main; sys.exit(main())"]
FIT = ["fit", "table.csv", "--label", "kind", "--out", "model", "--force"]
TABLE = "a,b,c,d,kind\n5,3,1,0,x\n6,3,4,1,y\n5,4,1,0,x\n7,3,5,2,y\n"
# A command whose work is the code in its first argument.
CUSTOM = """
import argparse, os, signal, sys, time
from ifmp_brian.commands.shared import run_command
parser = argparse.ArgumentParser(prog="tool")
parser.add_argument("code")
parser.set_defaults(run=lambda options: exec(options.code, globals()))
sys.exit(run_command(parser, None))
"""


@pytest.fixture
def unchanged(tmp_path, monkeypatch):
    """Work beside a table and a model. The function says whether they, and nothing else, are still there."""
    monkeypatch.chdir(tmp_path)
    Path("table.csv").write_text(TABLE)
    shutil.copy(Path(__file__).parent / "stored" / "margin_svc_format_1.npz", "model")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    return lambda: {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def start(command, before=lambda: None, **options):
    def prepare():
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # a test run in the background inherits "ignore"
        before()

    options = {"stdout": subprocess.DEVNULL, **options}
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=prepare, **options)


def outcome(process):
    try:
        errors = process.communicate(timeout=120)[1]
    finally:
        process.kill()
    return process.returncode, errors


@pytest.mark.parametrize(
    ("command", "text", "message"),
    [
        (FIT, TABLE.replace("6", "NaN"), "line 3, column 'a'"),
        (FIT, TABLE.replace("y", "x"), "two classes"),
        ([*FIT, "--templates", "0"], TABLE, "n_templates"),
        ([*FIT, "--out", "table.csv/model"], TABLE, "not a writable folder"),
        ([*FIT, "--sheet", "one"], TABLE, "needs an .xlsx"),
        (["predict", "model", "table.csv"], "1,2,3\n", "4 columns"),
        (["predict", "model", "table.csv"], "1,2,3,4\n1,2,inf,4\n", "line 2, column 3"),
        (["predict", "model", "absent.csv"], TABLE, "absent.csv: No such file"),
        (["predict", ".", "table.csv"], TABLE, "Is a directory"),
    ],
)
def test_bad_input_gives_one_line(unchanged, capsys, command, text, message):
    Path("table.csv").write_text(text)
    assert main(command) == 1
    out, errors = capsys.readouterr()
    assert (out, errors.count("\n")) == ("", 1) and message in errors
    Path("table.csv").write_text(TABLE)
    assert unchanged()


def test_a_truncated_or_newer_model_gives_one_line(unchanged, capsys):
    arrays = dict(np.load("model"))
    np.savez("newer", **arrays | {"header": json.dumps(json.loads(str(arrays["header"])) | {"version": 99})})
    os.truncate("model", 1000)
    assert main(["predict", "model", "table.csv"]) == main(["export", "newer.npz", "--out", "project"]) == 1
    first, second = capsys.readouterr().err.splitlines()
    assert "cut short" in first and "upgrade" in second and not Path("project").exists()


def test_a_model_that_appears_during_training_is_not_overwritten(unchanged, monkeypatch):
    fit = ifmp_brian.MarginSVC.fit
    monkeypatch.setattr(ifmp_brian.MarginSVC, "fit", lambda *given: Path("other").write_text("theirs") and fit(*given))
    assert main(["fit", "table.csv", "--label", "kind", "--out", "other"]) == 1
    assert Path("other").read_text() == "theirs"


def test_a_disk_that_fills_keeps_the_old_model(unchanged):
    save = "from ifmp_brian.host.storage import *; write_archive(Path('model'), 'kind', 1, {}, {'a': range(9999)})"
    process = start([sys.executable, "-c", CUSTOM, save], lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (999, 999)))
    assert outcome(process) == (1, "tool: model: File too large\n")
    assert unchanged()


def test_replacing_keeps_links_and_permissions_and_spares_special_files(tmp_path):
    (tmp_path / "private").touch(0o600)
    (tmp_path / "link").symlink_to("private")
    with replacing(tmp_path / "link") as draft:
        draft.write_text("new")
    assert ((tmp_path / "private").read_text(), (tmp_path / "link").stat().st_mode & 0o777) == ("new", 0o600)
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(FileExistsError, match="regular file"), replacing(tmp_path / "pipe"):
        pass


@pytest.mark.parametrize("lines", [1, 100_000])
def test_a_closed_pipe_gives_one_line(lines):
    reader, writer = os.pipe()
    os.close(reader)
    status, errors = outcome(start([sys.executable, "-c", CUSTOM, f"print('label\\n' * {lines})"], stdout=writer))
    os.close(writer)
    assert (status, errors) == (1, "tool: [Errno 32] Broken pipe\n")


def test_running_out_of_memory_gives_one_line():
    status, errors = outcome(start([sys.executable, "-c", CUSTOM, "bytearray(2**62)"]))
    assert (status, errors.count("\n")) == (1, 1) and "out of memory" in errors


@pytest.mark.parametrize(
    "code",
    [
        "try: signal.raise_signal(2)\nexcept BaseException: raise ImportError",
        "try: signal.raise_signal(2)\nexcept BaseException: pass\ntime.sleep(999)",
        "import ctypes; ctypes.CFUNCTYPE(None)(lambda: signal.raise_signal(2))(); time.sleep(999)",
        "from ifmp_brian.host.storage import *\nwith replacing(Path('model')) as d: d.touch(); signal.raise_signal(2)",
        "open('lock', 'w').close()\ntry: signal.raise_signal(2)\nfinally: time.sleep(0.5); os.remove('lock')",
    ],
    ids=["translated", "swallowed", "in a callback", "while writing", "slow to tidy up"],
)
def test_ctrl_c_ends_a_command_wherever_it_lands(unchanged, code):
    assert outcome(start([sys.executable, "-c", CUSTOM, code])) == (130, "tool: interrupted\n")
    assert unchanged()


@pytest.mark.parametrize("moment", ["_multiarray_umath", "sklearn", "compiling"])
def test_ctrl_c_while_fit_imports_or_compiles(unchanged, tmp_path_factory, moment):
    cache = tmp_path_factory.mktemp("numba")
    process = start([*IFMP, *FIT], env={**os.environ, "NUMBA_CACHE_DIR": str(cache)})
    loaded = Path(f"/proc/{process.pid}/maps")
    while process.poll() is None and not (any(cache.rglob("*.nbi")) or moment in loaded.read_text()):
        time.sleep(0.005)
    process.send_signal(signal.SIGINT)
    assert outcome(process) == (130, "ifmp: interrupted\n")
    assert unchanged()


def test_help_imports_nothing_heavy():
    done = subprocess.run([sys.executable, "-X", "importtime", *IFMP[1:], "--help"], capture_output=True, text=True)
    assert "predict" in done.stdout and "argparse" in done.stderr
    assert not any(library in done.stderr for library in ("numpy", "sklearn", "brian2", "numba", "openpyxl"))
