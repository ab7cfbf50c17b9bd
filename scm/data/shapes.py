"""The shapes and types that frames and labels may have."""

from typing import Any

import numpy as np

_ACCEPTED = "(N, T, C, H, W), (N, T, channels), or (N, T, 2, channels) for two polarities"


def checked_shape(frames: tuple[int, ...], dtype: np.dtype, labels: tuple[int, ...]) -> tuple[int, ...]:
    """The frames' shape as (N, T, C, H, W) or (N, T, channels). tonic frames a row of sensors as (T, polarities, W)."""
    if len(frames) not in (3, 4, 5) or (len(frames) == 4 and frames[2] > 2) or 0 in frames or labels != frames[:1]:
        hint = ". Pictures of one channel are (N, T, 1, H, W)" * (len(frames) == 4)
        raise ValueError(
            f"frames must be {_ACCEPTED}, and labels (N,), but their shapes are {frames} and {labels}{hint}"
        )
    if len(frames) == 5 and frames[4] == 2 < min(frames[2:4]):
        raise ValueError(
            f"samples of shape {frames[1:]} have their polarities last, where (T, C, H, W) is needed: "
            "use numpy.moveaxis(frames, -1, 2)"
        )
    if dtype.kind not in "biuf":
        raise ValueError(f"frames must be finite counts, as booleans, whole numbers or floats, not of type {dtype}")
    if len(frames) != 4:
        return frames
    return (*frames[:2], frames[3]) if frames[2] == 1 else (*frames[:3], 1, frames[3])


def class_names(labels: Any) -> np.ndarray:
    """Labels as text. 3.0 and 3 are one class."""
    labels = np.asarray(labels)
    if labels.dtype.kind == "f" and np.isfinite(labels).all() and (labels == np.round(labels)).all():
        labels = labels.astype(np.int64)
    if labels.dtype.kind == "O" and all(isinstance(label, str | bytes | int) for label in labels.flat):
        labels = np.array(labels.tolist())
    if labels.dtype.kind not in "biuSU":
        raise ValueError(f"labels must be whole numbers or text, not such as {labels.ravel()[:3].tolist()}")
    return np.char.decode(labels, "utf-8") if labels.dtype.kind == "S" else labels.astype(str)
