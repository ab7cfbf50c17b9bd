"""One rule for the times of every container: their unit, wraps and strays. All events here are simulated."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import savemat

from scm.data import EventLayout, Framing, load_recordings, read_recording


@pytest.fixture(scope="module", params=["text.csv", "fields.npy", "table.npy", "arrays.npz", "arrays.mat"])
def write(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("clock") / request.param

    def run(t, width=346, height=260):
        x, y, p = np.random.default_rng(0).integers([width, height, 2], size=(len(t), 3)).T.astype(np.uint16)
        fields, table = {"t": t, "x": x, "y": y, "p": p}, np.column_stack([t, x, y, p])
        {
            "text.csv": lambda: np.savetxt(path, table, "%.15g", ",", header="t,x,y,p", comments=""),
            "fields.npy": lambda: np.save(path, np.rec.fromarrays(fields.values(), names=list(fields))),
            "table.npy": lambda: np.save(path, table),
            "arrays.npz": lambda: np.savez(path, **fields),
            "arrays.mat": lambda: savemat(path, fields),
        }[path.name]()
        return path

    return run


def microseconds(count, seconds):
    return np.sort(np.random.default_rng(1).integers(round(seconds * 1e6), size=count))


@pytest.mark.parametrize(
    ("count", "seconds", "sensor"), [(100_000, 5, (346, 260)), (4_000, 0.3, (34, 34)), (20_000, 20, (1280, 720))]
)
def test_a_unit_is_read_right_or_asked_for(write, count, seconds, sensor):
    us = microseconds(count, seconds)
    for unit, t in {"ms": us // 1000, "ns": us * 1000 + 7}.items():
        with pytest.raises(ValueError, match=r"pass `EventLayout.time_unit`"):
            read_recording(write(t, *sensor))
        found = read_recording(write(t, *sensor), EventLayout(time_unit=unit))
        assert found.duration_us == pytest.approx(seconds * 1e6, rel=0.01)
    assert read_recording(write(us, *sensor)).duration_us == np.ptp(us)


def test_frames_of_equal_time_need_no_unit_and_frames_of_fixed_length_do(write):
    ms = microseconds(5_000, 0.3) // 1000
    wanted = np.histogram(ms, 3)[0].tolist()
    for t in (ms, ms + 0.5):
        assert load_recordings(write(t, 34, 34), Framing(3)).frames.sum(axis=(2, 3, 4)).tolist() == [wanted]
        with pytest.raises(ValueError, match=r"pass `EventLayout.time_unit`"):
            load_recordings(write(t, 34, 34), Framing(bin_ms=100))


@pytest.mark.parametrize("kind", [np.uint32, np.int32])
def test_time_runs_on_when_a_saved_counter_wraps(write, kind):
    us = microseconds(5_000, 0.3)
    t = (us + np.iinfo(kind).max - 150_000).astype(kind)
    assert t[-1] < t[0]
    np.testing.assert_array_equal(np.diff(read_recording(write(t)).events["t"]), np.diff(us))


@pytest.mark.parametrize(("start", "at"), [(3 * 10**9, 0), (3 * 10**9, 2_500), (10**6, 2_500), (10**7, -1)])
def test_one_stray_time_is_refused_or_dropped_on_request(write, start, at):
    t = start + microseconds(5_000, 0.3)
    t[at] = 0
    with pytest.raises(ValueError, match=r"1 stray time.*such as 0 µs.*drop_strays=True"):
        read_recording(write(t))
    split = load_recordings(write(t), Framing(5), EventLayout(drop_strays=True))
    assert split.frames.sum(axis=(2, 3, 4)).min() > 900 and split.notes[0].startswith("1 stray")


def test_a_clock_that_jumps_back_for_no_known_reason_is_refused(write):
    t = (microseconds(5_000, 0.3) + 2**24 - 150_000) % 2**24
    with pytest.raises(ValueError, match="jumps back"):
        read_recording(write(t))


@given(st.integers(50, 400), st.integers(10**4, 2**33), st.integers(0, 2**32), st.booleans())
def test_ordinary_times_are_neither_wrapped_nor_strays_in_any_order(tmp_path_factory, count, span, seed, shuffled):
    t = np.random.default_rng(seed).integers(span, size=count)
    path, zeros = tmp_path_factory.getbasetemp() / "any.npz", np.zeros(count, int)
    np.savez(path, t_us=t if shuffled else np.sort(t), x=zeros, y=zeros, p=zeros)
    assert read_recording(path).events["t"].tolist() == sorted(t)
