"""Events to frames."""

import numpy as np

from ifmp_brian.validation import check_count

EVENT = np.dtype([("x", np.int64), ("y", np.int64), ("t", np.int64), ("p", np.int64)])


def to_frames(events: np.ndarray, steps: int, height: int, width: int) -> np.ndarray:
    """Count events with fields x, y, t and p into (steps, 2, height, width) frames: OFF first, then ON.

    The frames split the time from the first event to the last equally. Every event is counted, in the
    smallest unsigned type that holds the highest count.
    """
    check_count("steps", steps)
    if len(events) == 0:
        return np.zeros((steps, 2, height, width), np.uint8)
    x, y = events["x"].astype(np.int64), events["y"].astype(np.int64)
    if (outside := (x < 0) | (x >= width) | (y < 0) | (y >= height)).any():
        at = np.argmax(outside)
        raise ValueError(f"event {at} at x={x[at]}, y={y[at]} lies outside the {width}x{height} sensor")
    times: np.ndarray = events["t"].astype(np.float64 if events["t"].dtype.kind == "f" else np.int64)
    elapsed = times - times.min()
    step = np.minimum(elapsed * steps // (elapsed.max() or 1), steps - 1).astype(np.int64)
    pixel = ((step * 2 + (events["p"] > 0)) * height + y) * width + x
    counts = np.bincount(pixel, minlength=steps * 2 * height * width)
    return counts.astype(np.min_scalar_type(counts.max())).reshape(steps, 2, height, width)
