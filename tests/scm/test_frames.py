import json
from dataclasses import asdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tonic.datasets import CIFAR10DVS, DVSGesture
from tonic.transforms import ToFrame

from scm.data import Framing, frame_events, to_frames
from scm.events import EVENT

EVENTS = st.lists(st.tuples(st.integers(0, 4), st.integers(0, 2), st.integers(-9, 2**40), st.integers(-1, 1)))


@given(EVENTS, st.integers(1, 12), st.integers(1, 3), st.integers(1, 5), st.sampled_from(["time", "count", "bin"]))
def test_there_are_always_t_frames_and_every_event_is_in_its_own(events, steps, height, width, by):
    if by == "bin":
        events = [(x, y, t % (1100 * steps), p) for x, y, t, p in events]
    wanted, ordered = np.zeros((steps, 2, height, width)), sorted(events, key=lambda event: event[2])
    for n, (x, y, t, p) in enumerate(ordered):
        elapsed, span = t - ordered[0][2], ordered[-1][2] - ordered[0][2]
        step = {"time": elapsed * steps // max(span, 1), "count": n * steps // len(events), "bin": elapsed // 1100}[by]
        wanted[min(step, steps - 1), int(p > 0), y * height // 3, x * width // 5] += 1
    framing = Framing(steps, (height, width), (3, 5), **({"bin_ms": 1.1} if by == "bin" else {"by": by}))
    for compiled in (True, False):
        np.testing.assert_array_equal(frame_events(np.array(events, EVENT), framing, compiled=compiled), wanted)


def test_events_fall_into_equal_time_bins():
    events = np.array([(0, 0, t, 1) for t in (100, 109, 110, 129, 130)], EVENT)
    assert to_frames(events, 3, 1, 1)[:, 1].ravel().tolist() == [2, 1, 2]
    events = np.array([(0, 0, t, 1) for t in (5, 1104, 1105, 9999)], EVENT)
    assert frame_events(events[:3], Framing(3, (1, 1), bin_ms=1.1))[:, 1].ravel().tolist() == [2, 1, 0]
    with pytest.raises(ValueError, match=r"fill 10 frames of 1\.1 ms, but steps is 3"):
        frame_events(events[::-1], Framing(3, (1, 1), bin_ms=1.1))


@pytest.mark.parametrize(("count", "dtype"), [(1, "u1"), (255, "u1"), (256, "u2"), (65_535, "u2"), (70_000, "u4")])
def test_one_event_and_a_hot_pixel_are_counted_in_full(count, dtype):
    frames = to_frames(np.zeros(count, EVENT), 2, 1, 1)
    assert (frames.ravel().tolist(), frames.dtype) == ([count, 0, 0, 0], dtype)


@pytest.mark.parametrize("dtype", [DVSGesture.dtype, CIFAR10DVS.dtype, [(name, ">f4") for name in "pxyt"]])
def test_tonics_types_give_tonics_frames_and_the_events_that_it_drops(rng, dtype):
    events = np.zeros(1000, dtype)
    events["x"], events["y"], events["p"] = rng.integers([7, 5, 2], size=(1000, 3)).T
    events["t"] = np.r_[1000, np.sort(rng.integers(1000, 1900, 998)), 1900]
    wanted = ToFrame((7, 5, 2), n_time_bins=9)(events.astype([(name, int) for name in events.dtype.names]))
    wanted[-1, int(events["p"][-1]), int(events["y"][-1]), int(events["x"][-1])] += 1
    np.testing.assert_array_equal(to_frames(events, 9, 5, 7), wanted)
    np.testing.assert_array_equal(to_frames(rng.permutation(events), 9, 5, 7), wanted)
    np.testing.assert_array_equal(frame_events(rng.permutation(events), Framing(9, (5, 7)), compiled=False), wanted)


@pytest.mark.parametrize(
    ("event", "message"),
    [
        ((0, -1, 1, 0), "event 1 at x=0.0, y=-1.0 lies outside the 3x2"),
        ((0, 0, np.nan, 0), "event 1 has no finite time"),
    ],
)
def test_a_bad_event_is_named(event, message):
    with pytest.raises(ValueError, match=message):
        to_frames(np.array([(0, 0, 0, 0), event, (0, 0, 2, 0)], [(name, ">f4") for name in "xytp"]), 2, 2, 3)


def test_a_framing_survives_json():
    framing = Framing(np.int64(3), np.array([4, 5]), (8, 10), "time", np.float32(0.5))
    assert Framing(**json.loads(json.dumps(asdict(framing)))) == framing


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"steps": 0}, "steps"),
        ({"size": 32}, "height, width"),
        ({"sensor": (10**6, 1)}, "8,192"),
        ({"steps": 10**6, "size": (720, 1280)}, "over the limit"),
        ({"size": (40, 40), "sensor": (34, 34)}, "larger than the 34x34 sensor"),
        ({"by": "count", "bin_ms": 1}, "cannot go with"),
        ({"bin_ms": np.nan}, "bin_ms"),
    ],
)
def test_a_bad_framing_is_refused(fields, message):
    with pytest.raises(ValueError, match=message):
        Framing(**fields)
