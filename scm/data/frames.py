"""Events to frames."""

from functools import lru_cache

import numpy as np
from numba import njit

from scm.data.framing import Framing
from scm.events.clock import in_time_order
from scm.events.recording import check_inside, with_all_fields

_OFF_SENSOR, _OUT_OF_TIME = -1, -2


def to_frames(events: np.ndarray, steps: int, height: int, width: int) -> np.ndarray:
    """Count events with fields x, y, t and p into (steps, 2, height, width) frames: OFF first, then ON.

    The frames split the time from the first event to the last equally. Every event is counted, in the
    smallest unsigned type that holds the highest count.
    """
    return frame_events(events, _plain(steps, height, width))


@lru_cache(typed=True)
def _plain(steps: int, height: int, width: int) -> Framing:
    """Cached, because checking a framing takes as long as counting a short recording."""
    return Framing(steps, (height, width), (height, width))


def frame_events(events: np.ndarray, framing: Framing) -> np.ndarray:
    """As `to_frames`, for a framing with steps and a size. With `bin_ms`, later events are refused.

    Events of one row of channels need no y, and without p they are ON.
    """
    events = with_all_fields(events.reshape(-1))  # tonic's ASL-DVS events come as a column
    if framing.channels in (None, 2):
        return _by_polarity(events, framing)
    if framing.channels > 1 or not (events["p"] > 0).all():
        raise ValueError(f"events with polarity give 2 channels, OFF and ON, but the frames have {framing.channels}")
    return _by_polarity(events, framing)[:, 1].reshape(framing.shape).copy()


def _by_polarity(events: np.ndarray, framing: Framing) -> np.ndarray:
    steps, _, *size = framing.grid
    shape = steps, 2, *size
    sensor, counts = framing.sensor or framing.grid[2:], np.zeros(shape, np.uint8)
    if len(events) == 0:
        return counts
    if framing.by == "count":
        events = in_time_order(events)
        t, first, last = np.arange(len(events)), 0, len(events)
    else:
        t = _field(events, "t")
        first, last = t[0], t[-1]
    columns = _field(events, "x"), _field(events, "y"), t, _field(events, "p")
    carries = np.empty(len(events) // 256, np.int64)
    carried = _count(*columns, first, last, framing.bin_us, *sensor, counts, carries)
    if carried == _OUT_OF_TIME:  # only unsorted events pay for a search of the earliest and the latest
        if not np.isfinite(t).all():
            raise ValueError(f"event {np.argmin(np.isfinite(t))} has no finite time")
        counts.fill(0)
        first, last = t.min(), t.max()
        carried = _count(*columns, first, last, framing.bin_us, *sensor, counts, carries)
    if carried == _OFF_SENSOR:
        check_inside(events, sensor)
    if framing.bin_ms and (needed := framing.steps_for(float(last) - float(first))) > shape[0]:
        raise ValueError(f"the events fill {needed:,} frames of {framing.bin_ms:g} ms, but steps is {shape[0]}")
    if carried == 0:
        return counts
    pixels, overflows = np.unique(carries[:carried], return_counts=True)
    totals = counts.ravel()[pixels] + 256 * overflows
    counts = counts.astype(np.min_scalar_type(totals.max()))
    counts.ravel()[pixels] = totals
    return counts


def _field(events: np.ndarray, name: str) -> np.ndarray:
    values = events[name]
    if values.dtype.isnative and values.dtype.char not in "eg":
        return values
    return values.astype(np.float64 if values.dtype.kind == "f" else np.int64)  # Numba has no such types


@njit(cache=True, nogil=True, error_model="numpy")
def _count(
    x: np.ndarray,
    y: np.ndarray,
    t: np.ndarray,
    p: np.ndarray,
    first: float,
    last: float,
    bin_us: float,
    sensor_height: int,
    sensor_width: int,
    counts: np.ndarray,
    carries: np.ndarray,
) -> int:
    """Count modulo 256, since bytes keep the frames in cache, and list in `carries` each pixel that passed 255."""
    steps, _, height, width = counts.shape
    flat, carried = counts.reshape(-1), 0
    rows, columns = np.empty(sensor_height, np.int64), np.empty(sensor_width, np.int64)
    for row in range(sensor_height):
        rows[row] = row * height // sensor_height * width
    for column in range(sensor_width):
        columns[column] = column * width // sensor_width
    span = np.float64(last - first)
    if not np.isfinite(span):
        return _OUT_OF_TIME
    frames, per = (1.0, bin_us) if bin_us else (float(steps), span if span else 1.0)
    for n in range(len(t)):
        if not first <= t[n] <= last:
            return _OUT_OF_TIME
        if not (0 <= x[n] < sensor_width and 0 <= y[n] < sensor_height):
            return _OFF_SENSOR
        step = int(min(np.float64(t[n] - first) * frames / per, steps - 1.0))
        pixel = np.uint64((2 * step + (p[n] > 0)) * height * width + rows[np.uint64(y[n])] + columns[np.uint64(x[n])])
        flat[pixel] += 1
        if flat[pixel] == 0:
            carries[carried] = pixel
            carried += 1
    return carried
