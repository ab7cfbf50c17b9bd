"""Events in memory, and the steps that every decoder shares."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from scm.events.layout import size_text

EVENT = np.dtype([("x", np.int64), ("y", np.int64), ("t", np.int64), ("p", np.int64)])

# A decoder's result: the events in the file's order, and the sensor's (height, width) if the file states it.
Decoded = tuple[np.ndarray, tuple[int, int] | None]


@dataclass(frozen=True)
class Recording:
    events: np.ndarray  # x, y from the top left, t in µs, p 1 for ON and 0 for OFF; in order of time
    width: int
    height: int
    stated: bool  # whether the size is the sensor's own, and not merely what the events need

    @property
    def duration_us(self) -> int:
        return int(self.events["t"][-1] - self.events["t"][0]) if len(self.events) else 0


def pack(x: ArrayLike, y: ArrayLike, t: ArrayLike, p: ArrayLike) -> np.ndarray:
    events = np.empty(np.shape(t), EVENT)
    events["x"], events["y"], events["t"], events["p"] = x, y, t, p
    return events


def in_time_order(events: np.ndarray) -> np.ndarray:
    times = events["t"]
    return events if (times[1:] >= times[:-1]).all() else events[np.argsort(times, kind="stable")]


def unwrap(ticks: np.ndarray, bits: int) -> np.ndarray:
    """The readings of a counter of `bits` bits that starts again at 0. Small steps back stay steps back."""
    ticks = ticks.astype(np.int64)
    steps, period = np.diff(ticks), 1 << bits
    if (wraps := steps < -period // 2).any():
        late = (steps > period - period // 256) & (np.cumsum(wraps) > 0)  # from before the wrap, but after it in order
        ticks[1:] += (np.cumsum(wraps) - np.cumsum(late)) * period
    return ticks


def records(data: bytes | memoryview, dtype: np.dtype) -> np.ndarray:
    if len(data) % dtype.itemsize:
        raise ValueError(f"is cut short or damaged: its events take {dtype.itemsize} bytes, and it has {len(data):,}")
    return np.frombuffer(data, dtype)


def check_inside(events: np.ndarray, sensor: tuple[int, int]) -> None:
    x, y = events["x"], events["y"]
    if not (inside := (x >= 0) & (x < sensor[1]) & (y >= 0) & (y < sensor[0])).all():
        at = np.argmin(inside)
        raise ValueError(f"event {at} at x={x[at]}, y={y[at]} lies outside the {size_text(sensor)} sensor")
