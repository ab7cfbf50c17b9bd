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
    dropped: int = 0  # events left out: stray times, and those that a camera placed beyond its own sensor

    @property
    def duration_us(self) -> int:
        return int(self.events["t"][-1] - self.events["t"][0]) if len(self.events) else 0


def pack(x: ArrayLike, y: ArrayLike, t: ArrayLike, p: ArrayLike) -> np.ndarray:
    events = np.empty(np.shape(t), EVENT)
    events["x"], events["y"], events["t"], events["p"] = x, y, t, p
    return events


def records(data: bytes | memoryview, dtype: np.dtype) -> np.ndarray:
    if len(data) % dtype.itemsize:
        raise ValueError(f"is cut short or damaged: its events take {dtype.itemsize} bytes, and it has {len(data):,}")
    return np.frombuffer(data, dtype)


def on_sensor(events: np.ndarray, sensor: tuple[int, int]) -> np.ndarray:
    x, y = events["x"], events["y"]
    return (x >= 0) & (x < sensor[1]) & (y >= 0) & (y < sensor[0])


def check_inside(events: np.ndarray, sensor: tuple[int, int]) -> None:
    if not (inside := on_sensor(events, sensor)).all():
        at = np.argmin(inside)
        x, y = events["x"][at], events["y"][at]
        raise ValueError(f"event {at} at x={x}, y={y} lies outside the {size_text(sensor)} sensor")


def without_glitches(events: np.ndarray, sensor: tuple[int, int]) -> np.ndarray:
    """Without the odd event that a camera places beyond its sensor. More than that mean another sensor, and stay."""
    inside = on_sensor(events, sensor)
    glitches = len(events) - np.count_nonzero(inside)
    return events[inside] if 0 < glitches <= max(len(events) // 100, len(events) > 1) else events
