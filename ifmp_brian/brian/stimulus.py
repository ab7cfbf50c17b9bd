"""What drives a circuit's inputs: constant or changing rates, or the user's own spike trains."""

import sys
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ifmp_brian.host.requirements import import_brian2
from ifmp_brian.validation import check_count, first_index, real_array

CODINGS = ("poisson", "regular", "time")


@dataclass(frozen=True, eq=False)
class SpikeTrains:
    """Input spikes, as (batch, steps, inputs) counts. A count of 5 delivers five weights.

    `dt` is the length of their steps, if that is known. A circuit with another step refuses them.
    """

    counts: np.ndarray
    dt: Any = None

    def __post_init__(self) -> None:
        counts = real_array("counts", self.counts)
        if counts.ndim != 3:
            raise ValueError(f"counts must have shape (batch, steps, inputs), not {counts.shape}")
        if (wrong := (counts < 0) | (counts > 255) | (counts != np.round(counts))).any():
            at = first_index(wrong)
            raise ValueError(f"counts{list(at)} is {counts[at]}, but must be a whole number from 0 to 255")
        object.__setattr__(self, "counts", counts.astype(np.uint8))

    @classmethod
    def from_times(cls, indices: ArrayLike, times: Any, inputs: int, steps: int, dt: Any = None) -> "SpikeTrains":
        """One sample, from each spike's input and time. Times are in steps, or Brian2 times with `dt` (1 ms)."""
        check_count("inputs", inputs)
        check_count("steps", steps)
        if has_units(times):
            dt = step_duration(dt)
            times = _dimensionless("times", times / dt, "times")
        # A time that should lie on a step's edge may come out just below it in floating point.
        when = np.floor(real_array("times", times) + 1e-6).astype(np.int64)
        which = real_array("indices", indices)
        if when.shape != which.shape or when.ndim != 1:
            raise ValueError(f"indices {which.shape} and times {when.shape} must be lists of equal length")
        if (wrong := (when < 0) | (when >= steps) | ~np.isin(which, np.arange(inputs))).any():
            at = np.argmax(wrong)
            raise ValueError(
                f"spike {at} (input {which[at]:g}, step {when[at]}) is outside {inputs} inputs and {steps} steps"
            )
        counts = np.bincount(when * inputs + which.astype(np.int64), minlength=steps * inputs)
        return cls(counts.reshape(1, steps, inputs), dt)


@dataclass(frozen=True)
class Stimulus:
    """Input rates in spikes a step: (batch, inputs), or (batch, steps, inputs) if they change."""

    rates: np.ndarray
    coding: str
    seed: int

    @property
    def changing(self) -> bool:
        return self.rates.ndim == 3


def has_units(value: Any) -> bool:
    """Whether `value` is a Brian2 quantity or a list of them."""
    if isinstance(value, list | tuple):
        return any(map(has_units, value))
    return _is_brians(value, "Quantity") and not value.is_dimensionless


def is_group(value: object) -> bool:
    return _is_brians(value, "SpikeSource")


def _is_brians(value: object, kind: str) -> bool:
    """Whoever has one of Brian2's objects has imported it already."""
    return isinstance(value, getattr(sys.modules.get("brian2"), kind, ()))


def step_seconds(dt: Any) -> float:
    return 1e-3 if dt is None else float(step_duration(dt))


def step_duration(dt: Any) -> Any:
    """`dt` as a Brian2 time; 1 ms if it is None."""
    brian2 = import_brian2()
    if dt is None:
        return 1 * brian2.ms
    if not (brian2.have_same_dimensions(dt, brian2.second) and np.ndim(dt) == 0 and 0 < float(dt) < np.inf):
        raise ValueError(f"dt must be a positive Brian2 time, such as 1 * ms, not {dt!r}")
    return dt


def per_step(name: str, rates: Any, dt: Any) -> np.ndarray:
    """Rates in spikes a step, from plain numbers, which already are, or from Brian2 rates."""
    if not has_units(rates):
        return real_array(name, rates)
    if isinstance(rates, list | tuple):
        if not all(map(has_units, rates)):
            raise ValueError(f"{name} mixes Brian2 quantities with plain numbers")
        return np.array([per_step(name, part, dt) for part in rates])
    return _dimensionless(name, rates * step_duration(dt), "rates")


def _dimensionless(name: str, value: Any, kind: str) -> np.ndarray:
    if has_units(value):
        raise ValueError(f"{name} has the wrong Brian2 unit for {kind}")
    return real_array(name, value)
