import os
import resource
import signal
import subprocess
import sys
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest

from scm.data import Framing, load_split, read_recording, recordings, store

# Loads a split, and at its second recording reports that and waits for a line.
PAUSING = """
import sys
from scm.data import load_split, recordings
frame, calls = recordings.frame_events, []
def pausing(*arguments, **options):
    calls.append(1)
    if len(calls) == 2:
        print("framing", flush=True), input()
    return frame(*arguments, **options)
recordings.frame_events = pausing
print("started", flush=True)
print(load_split(sys.argv[1], "train").frames.sum(), len(calls))
"""


@pytest.fixture
def data(tmp_path, write_bin, frame_cache):
    for n in range(4):
        write_bin(tmp_path / f"data/train/{n % 2}/{n}.bin", [(30, 30, t, 1) for t in range(n + 1)])
    return tmp_path / "data"


@pytest.fixture
def reads(monkeypatch):
    paths = []
    monkeypatch.setattr(
        recordings, "read_recording", lambda path, layout: paths.append(path) or read_recording(path, layout)
    )
    return paths


def start(data):
    process = subprocess.Popen(
        [sys.executable, "-c", PAUSING, data], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    )
    assert process.stdout.readline() == "started\n"
    return process


def test_frames_are_made_once_and_again_when_steps_size_or_a_file_changes(data, reads, write_bin):
    first = load_split(data, "train")
    reads.clear()
    again = load_split(data, "train")
    assert not reads and again.framing == first.framing and np.array_equal(again.frames, first.frames)
    assert load_split(data, "train", steps=2).frames.shape == (4, 2, 2, 31, 31)
    assert load_split(data, "train", framing=Framing(size=(2, 3))).frames.shape == (4, 9, 2, 2, 3)
    before = (path := data / "train/0/0.bin").stat()
    write_bin(path, [(1, 2, 0, 0)])
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))  # as cp -p and rsync leave it
    assert load_split(data, "train").frames[0, 0, 0, 2, 1] == 1


def test_the_cache_stays_bounded(data, frame_cache, write_bin):
    for steps in range(1, 12):
        load_split(data, "train", steps)
    assert len(list(frame_cache.glob("*.frames"))) == 8
    write_bin(data / "train/0/new.bin", [])
    load_split(data, "train")
    (old,) = frame_cache.glob("*.frames")
    os.utime(old, (0, 0))
    (notes := frame_cache / "notes.txt").touch()
    os.utime(notes, (0, 0))
    load_split(data.rename(data.with_name("moved")), "train")
    assert not old.exists() and notes.exists()


def test_a_limit_reads_only_the_recordings_that_it_keeps(data, reads):
    assert load_split(data, "train", limit=2).labels.tolist() == ["0", "1"]
    assert {path.name for path in reads} == {"0.bin", "1.bin"}


@pytest.mark.parametrize("length", [0, 5, 5000, -3])
def test_a_damaged_entry_is_made_again(data, frame_cache, length):
    load_split(data, "train")
    (entry,) = frame_cache.glob("*.frames")
    entry.write_bytes(entry.read_bytes()[:length])
    assert load_split(data, "train").frames.sum() == 10


def test_a_killed_process_leaves_nothing_that_is_used_or_stays(data, frame_cache):
    with start(data) as process:
        assert process.stdout.readline() == "framing\n"
        process.kill()
    assert [path.stat().st_size > 0 for path in frame_cache.glob("*.frames-drafts/*")] == [True]
    assert load_split(data, "train").frames.sum() == 10
    assert not list(frame_cache.glob("*.frames-drafts"))


def test_two_processes_at_once_frame_once(data):
    with start(data) as first:
        assert first.stdout.readline() == "framing\n"
        with start(data) as second:
            with pytest.raises(subprocess.TimeoutExpired):
                second.wait(0.3)
            assert (first.communicate("\n")[0], second.communicate("\n")[0]) == ("10 4\n", "10 0\n")


def test_a_full_disk_is_reported_and_leaves_no_draft(data, frame_cache, monkeypatch):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    assert signal.getsignal(signal.SIGXFSZ) == signal.SIG_IGN
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, limits[1]))
    try:
        with pytest.raises(OSError, match=r"cannot keep frames in .*SCM_CACHE"):
            load_split(data, "train", steps=200)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert {path.suffix for path in frame_cache.iterdir()} == {".frames-lock"}
    monkeypatch.setattr(store.shutil, "disk_usage", lambda _: SimpleNamespace(free=10**9))
    with pytest.raises(OSError, match=r"needs 3\.8 GB, and 1\.0 GB is free"):
        load_split(data, "train", steps=500_000)


def test_a_late_hot_pixel_widens_the_earlier_frames(data, write_bin, monkeypatch):
    monkeypatch.setattr(store, "BLOCK_BYTES", 1000)
    before = load_split(data, "train").frames
    write_bin(data / "train/1/8.bin", [(0, 0, 0, 0)] * 300)
    write_bin(data / "train/1/9.bin", [(0, 0, 0, 0)] * 70_000)
    after = load_split(data, "train").frames
    assert np.array_equal(after[:4], before) and after[4:, 0, 0, 0, 0].tolist() == [300, 70_000]


@pytest.mark.parametrize("kind", ["shards", "recordings"])
def test_large_splits_are_mapped_and_built_in_little_memory(tmp_path, frame_cache, write_bin, kind):
    if kind == "shards":
        (tmp_path / "train").mkdir()
        np.savez_compressed(tmp_path / "train/0.npz", frames=np.ones((100, 50, 2, 100, 100), bool), labels=range(100))
    else:
        for n in range(100):
            write_bin(tmp_path / f"train/a/{n}.bin", [(99, 99, 0, 1)])
    load_split(tmp_path, "train", 50, limit=1)  # so that compiling is not measured
    tracemalloc.start()
    frames = load_split(tmp_path, "train", 50).frames
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert isinstance(frames, np.memmap) and not frames.flags.writeable
    assert frames[99, 0, 1, 99, 99] == 1 and peak < frames.nbytes / 2
