import tarfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tonic.datasets import NMNIST

from scm import load_split, simulate_events, to_frames
from scm.events import EVENT

EVENTS = st.lists(st.tuples(st.integers(0, 4), st.integers(0, 2), st.integers(0, 2**40), st.integers(0, 1)))


@given(EVENTS, st.integers(1, 12))
def test_there_are_always_t_frames_and_no_event_is_lost(events, steps):
    frames, wanted = to_frames(np.array(events, EVENT), steps, 3, 5), np.zeros((2, 3, 5))
    for x, y, _, p in events:
        wanted[p, y, x] += 1
    assert frames.shape == (steps, 2, 3, 5)
    np.testing.assert_array_equal(frames.sum(axis=0), wanted)


def test_events_fall_into_equal_time_bins():
    events = np.array([(0, 0, t, 1) for t in (100, 109, 110, 129, 130)], EVENT)
    assert to_frames(events, 3, 1, 1)[:, 1].ravel().tolist() == [2, 1, 2]


def test_a_hot_pixel_does_not_overflow():
    assert to_frames(np.zeros(70_000, EVENT), 2, 1, 1).max() == 70_000


def write_recording(path, events):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"".join(bytes([x, y]) + (p << 23 | t).to_bytes(3, "big") for x, y, t, p in events))


def test_class_folders_load_in_any_letter_case_beside_hidden_files(tmp_path):
    write_recording(tmp_path / "TRAIN/cat/1.bin", [(3, 1, 0, 1), (0, 0, 70_000, 0)])
    write_recording(tmp_path / "TRAIN/dog/1.BIN", [(0, 0, 5, 1)] * 300)
    (tmp_path / "TRAIN/dog/._1.bin").write_bytes(b"resource fork")
    split = load_split(tmp_path, "train", steps=2)
    assert split.labels.tolist() == ["cat", "dog"]
    assert split.frames.shape == (2, 2, 2, 2, 4)
    assert np.argwhere(split.frames[0]).tolist() == [[0, 1, 1, 3], [1, 0, 0, 0]]
    assert split.frames[1].sum() == 300
    with pytest.raises(ValueError, match=r"1\.bin: event 0 at x=3, y=1 lies outside the 2x2 sensor"):
        load_split(tmp_path, "train", size=(2, 2))
    (tmp_path / "TRAIN/dog/2.bin").write_bytes(b"1234567")
    with pytest.raises(ValueError, match=r"2\.bin is cut short"):
        load_split(tmp_path, "train")


def test_a_limit_keeps_every_class(tmp_path):
    (tmp_path / "test").mkdir()
    for part in range(2):
        np.savez(tmp_path / f"test/{part}.npz", frames=np.ones((6, 3, 2, 4, 4)), labels=np.repeat([0.0, 25], 3) + part)
    assert load_split(tmp_path, "test", limit=4).labels.tolist() == ["0", "25", "1", "26"]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"frames": np.ones((2, 3, 2, 4, 4))}, "labels"),
        ({"frames": np.ones((2, 3, 2, 4, 4)), "labels": [0]}, "shapes"),
        ({"frames": np.ones((1, 3, 4, 4, 2)), "labels": [0]}, "samples of shape"),
        ({"frames": np.full((1, 3, 2, 4, 4), np.nan), "labels": [0]}, "finite counts"),
        ({"frames": np.ones((1, 3, 2, 4, 4)), "labels": np.array([{}])}, "allow_pickle"),
    ],
)
def test_a_bad_shard_is_named(tmp_path, arrays, message):
    (tmp_path / "train").mkdir()
    np.savez(tmp_path / "train/part.npz", **arrays)
    with pytest.raises(ValueError, match=f"part.npz.*{message}"):
        load_split(tmp_path, "train")


def test_nmnist_loads_by_name_through_tonic(tmp_path, monkeypatch):
    monkeypatch.setenv("SCM_DATA", str(tmp_path))
    monkeypatch.setattr(NMNIST, "_check_exists", lambda _: True)
    write_recording(tmp_path / "NMNIST/Test/7/1.bin", [(3, 1, 0, 1)])
    split = load_split("NMNIST", "test")
    assert (split.labels.tolist(), split.frames.shape, split.frames[0, 0, 1, 1, 3]) == (["7"], (1, 9, 2, 34, 34), 1)


def test_a_failed_download_says_which_file_goes_where(tmp_path, monkeypatch):
    def offline(_):
        raise OSError("no network")

    monkeypatch.setenv("SCM_DATA", str(tmp_path))
    monkeypatch.setattr(NMNIST, "download", offline)
    with pytest.raises(OSError, match=f"save https://.* as {tmp_path}/NMNIST/train.zip"):
        load_split("NMNIST", "train")


def test_real_recordings_keep_every_event_and_match_the_published_frames(real_data, tmp_path):
    with tarfile.open(real_data / "nmnist-events.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    raw = load_split(tmp_path / "nmnist-events", "test")
    assert raw.frames.shape == (100, 9, 2, 34, 34)
    assert raw.frames.sum() == 385_596
    first = load_split(real_data / "nmnist-frames", "test").frames[0].sum(axis=0)
    assert any(np.array_equal(sample.sum(axis=0), first) for sample in raw.frames)


def test_the_model_sensor_sees_only_change(rng):
    assert len(simulate_events(np.zeros((8, 8)), rng)) == 0
    events = simulate_events(np.pad(np.ones((2, 2)), 3), rng)
    early = events[events["t"] < 100_000]  # the first saccade goes down, so the lower edge brightens
    assert early["y"][early["p"] == 1].mean() > early["y"][early["p"] == 0].mean() + 2
