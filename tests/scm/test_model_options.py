"""How the commands frame recordings for a model, and where they refuse to write."""

import json
import subprocess
from dataclasses import replace

import nir
import numpy as np
import pytest

from scm import SpikingNetwork, readout_layer, respond_brian2
from scm.cli import main

# "events" fires in each step that has one, and "silence" in each step that has none.
COUNTER = SpikingNetwork(
    (2, 2, 2),
    None,
    (readout_layer(np.array([[1.0], [-1]]) * np.ones(8), [-0.5, 0.5], (2, 2, 2)),),
    ("events", "silence"),
)


@pytest.fixture
def scm(tmp_path, monkeypatch, capsys, write_bin):
    """Runs a command beside two runs and two recordings, and returns its status, output and errors."""
    monkeypatch.chdir(tmp_path)
    COUNTER.save("by-hand")
    replace(COUNTER, steps=9, provenance={"framing": {"steps": 9, "bin_ms": 5}}).save("timed")
    for name, length in (("short", 10), ("long", 300)):
        write_bin(tmp_path / f"{name}.bin", [(0, 1, t, 1) for t in range(0, 1000 * length, 500)])

    def run(line):
        return main(line.split()), *capsys.readouterr()

    return run


def counts(result):
    assert result[0] == 0, result
    return [list(row["spike_counts"].values()) for row in json.loads(result[1])]


@pytest.mark.parametrize("steps", [None, 4])
def test_a_run_that_does_not_know_its_framing_asks_for_it(scm, steps):
    replace(COUNTER, steps=steps).save("by-hand")
    status, printed, said = scm("predict by-hand short.bin")
    assert (status, printed) == (1, "") and "--bin-ms" in said and "--steps" in said
    assert counts(scm("predict by-hand short.bin --json --bin-ms 2")) == [[5, 0]]
    assert counts(scm("predict by-hand short.bin --json --steps 30 --by count")) == [[20, 10]]


def test_a_graphs_frames_last_a_step_unless_that_is_only_nominal(scm):
    for name, step in (("timed.nir", 2e-3), ("nominal.nir", 1e-4)):
        neurons = nir.LIF(*(np.full(2, value) for value in (2 * step, 2.0, 0.0, 0.5)))
        nodes = nir.Flatten({"input": np.array([2, 2, 2])}, 0), nir.Linear(np.ones((2, 8))), neurons
        nir.write(name, nir.NIRGraph.from_list(*nodes))
    assert counts(scm("predict timed.nir short.bin --json")) == [[5, 5]]
    assert "1 of 1 samples had a tie" in scm("predict timed.nir short.bin")[2]
    assert "pass --bin-ms" in scm("predict nominal.nir short.bin --writer snntorch")[2]
    assert counts(scm("predict nominal.nir short.bin --json --bin-ms 1 --writer snntorch")) == [[10, 10]]


def test_a_long_recording_gets_more_frames_and_no_pile_in_the_last(scm):
    result = scm("predict timed short.bin long.bin --json")
    assert counts(result) == [[2, 0], [60, 0]] and "60 frames, and not 9" in result[2]
    assert scm("frames timed long.bin --out frames.npy")[0] == 0
    assert np.load("frames.npy").sum(axis=(2, 3, 4)).tolist() == [[10] * 60]


@pytest.mark.parametrize(("model", "options"), [("timed", ""), ("by-hand", "--bin-ms 5")])
def test_an_exported_program_does_not_run_the_padding(scm, model, options):
    assert scm(f"export {model} --out project")[0] == 0
    assert scm(f"frames {model} short.bin long.bin --out frames.npy {options}")[0] == 0
    subprocess.run(["make", "-j2"], cwd="project", check=True, capture_output=True)
    if model == "timed":  # whose program knows it even of a file that has been saved again
        np.save("frames.npy", np.load("frames.npy"))
    assert subprocess.check_output(["project/main", "--counts", "frames.npy"]) == b"events\t2\t0\nevents\t60\t0\n"


def test_a_recording_without_events_has_no_class(scm, tmp_path):
    (tmp_path / "empty.bin").touch()
    assert scm("predict timed short.bin empty.bin") == (1, "", "scm: empty.bin holds no events, so it has no class\n")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("frames timed short.bin --out short.bin", "own input"),
        ("frames timed short.bin --out timed/model.npz", "own input"),
        ("frames timed short.bin --out mine.npy", "not even --force"),
        ("export timed --format nir --out timed/model.npz", "own input"),
        ("export ours.nir --format nir --out link.nir", "own input"),
        ("export timed --format nir --out mine.nir", "not even --force"),
        ("export timed --out by-hand", "not even --force"),
        ("evaluate ours.nir data --plot ours.nir", "own input"),
        ("evaluate timed data --plot timed/model.npz", "not even --force"),
        ("train data --out mine", "not even --force"),
    ],
)
def test_force_replaces_neither_an_input_nor_a_users_own_file(scm, tmp_path, line, message):
    scm("export timed --format nir --out ours.nir")
    (tmp_path / "link.nir").symlink_to("ours.nir")
    np.save("mine.npy", np.zeros((1, 9, 2, 2, 2)))
    nir.write("mine.nir", nir.NIRGraph.from_list(nir.Linear(np.ones((2, 8)))))
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/report.json").write_text('{"kind": "quarterly"}')
    before = {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}
    status, _, said = scm(f"{line} --force")
    assert status == 1 and message in said
    assert {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")} == before


@pytest.mark.parametrize("line", ["frames timed short.bin", "export timed --format nir", "export timed"])
def test_force_replaces_an_earlier_result(scm, line):
    assert [scm(f"{line} --out result {force}")[0] for force in ("", "", "--force")] == [0, 1, 0]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("evaluate by-hand shards --bin-ms 1", "cannot be cut anew"),
        ("evaluate by-hand shards --simulator norse --backend runtime", "--backend"),
        ("evaluate by-hand shards --force", "no --plot"),
        ("train shards --out run --by count", "cannot be cut anew"),
        ("train shards --out run --module a:b --backbone wide", "--backbone cannot act"),
        ("train shards --out run --loss mse --smoothing 0.2", "--smoothing"),
    ],
)
def test_an_option_that_cannot_act_is_refused(scm, tmp_path, line, message):
    for split in ("train", "test"):
        (tmp_path / "shards" / split).mkdir(parents=True)
        np.savez(f"shards/{split}/0.npz", frames=np.ones((4, 3, 2, 2, 2)), labels=["events", "silence"] * 2)
    assert scm("evaluate by-hand shards --simulator norse")[0] == 0
    status, _, said = scm(line)
    assert status == 1 and message in said


def test_costs_end_with_each_recording_and_change_no_count(scm):
    plain, costed = (scm(f"predict timed short.bin long.bin short.bin --json{more}") for more in ("", " --costs"))
    assert counts(costed) == counts(plain) == [[2, 0], [60, 0], [2, 0]]
    # Each of the 20 or 600 events reaches both classes.
    assert [(row["steps"], row["synaptic_events"]) for row in json.loads(costed[1])] == [(2, 40), (60, 1200), (2, 40)]


@pytest.mark.parametrize("backend", ["cpp", "runtime"])
def test_samples_that_travel_together_keep_their_own_lengths(backend, rng, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # for batches of four, and a rest
    frames, lengths = (rng.random((18, 7, 2, 2, 2)) < 0.1).astype(np.uint8), rng.integers(1, 8, 18)
    busy = np.array([sample[:length].any(axis=(1, 2, 3)).sum() for sample, length in zip(frames, lengths, strict=True)])
    found = respond_brian2(COUNTER, frames, backend, lengths)[0]
    np.testing.assert_array_equal(found, np.column_stack([busy, lengths - busy]))
