"""How recordings are cut into frames."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ifmp_brian.validation import check_choice, check_count, check_number
from scm.events.layout import checked_size, size_text

DEFAULT_STEPS, DEFAULT_ROW_STEPS = 9, 64  # channels without a picture tell more by their timing
MAX_SAMPLE_VALUES = 2**30
_LARGEST_KEPT, _SUMMED_TO = 256, 128


@dataclass(frozen=True)
class Framing:
    """A field left at None comes from the data. `Framing(**asdict(framing))` survives JSON."""

    steps: int | None = None  # with `bin_ms`, a split gets more if a recording needs them
    size: tuple[int, int] | None = None  # the frames' (height, width); counts are summed down to it
    sensor: tuple[int, int] | None = None  # the camera's (height, width)
    by: str | None = None  # frames of equal "time", or of equal event "count"
    bin_ms: float | None = None  # frames of this length, from the first event
    channels: int | None = None  # a camera's OFF and ON leave it None; a row without OFF events has 1, and shards any

    def __post_init__(self) -> None:
        for name in ("steps", "channels"):
            if (count := getattr(self, name)) is not None:
                check_count(name, count)
                object.__setattr__(self, name, int(count))
        for name in ("size", "sensor"):
            object.__setattr__(self, name, checked_size(name, getattr(self, name)))
        if self.by is not None:
            check_choice("by", self.by, ("time", "count"))
        if self.bin_ms is not None:
            check_number("bin_ms", self.bin_ms)
            object.__setattr__(self, "bin_ms", float(self.bin_ms))
            if self.by == "count":
                raise ValueError("bin_ms makes frames of equal time, so it cannot go with framing by count")
        if self.size and self.sensor and (self.size[0] > self.sensor[0] or self.size[1] > self.sensor[1]):
            raise ValueError(f"frames of {size_text(self.size)} are larger than the {size_text(self.sensor)} sensor")
        if math.prod(shape := (self.steps or 1, self.channels or 2, *(self.size or ()))) > MAX_SAMPLE_VALUES:
            raise ValueError(
                f"a sample of shape {shape} is over the limit of {MAX_SAMPLE_VALUES:,} values: "
                "use fewer steps or smaller frames"
            )

    @property
    def grid(self) -> tuple[int, int, int, int]:
        """One sample's (T, C, H, W)."""
        if self.steps is None or self.size is None:
            raise ValueError(f"{self} leaves the shape of its frames open")
        return self.steps, self.channels or 2, *self.size

    @property
    def shape(self) -> tuple[int, ...]:
        """One sample's (T, C, H, W) or, for one row of one channel, (T, W)."""
        return self.grid[::3] if self.grid[1:3] == (1, 1) else self.grid

    @property
    def bin_us(self) -> float:
        """A frame's length, or 0 if that depends on the recording. Rounded, since 1.1 * 1000 is over 1100."""
        return float(f"{self.bin_ms * 1000:.12g}") if self.bin_ms else 0.0

    def steps_for(self, duration_us: float) -> int:
        """How many frames a recording of this duration fills."""
        return int(min(duration_us / self.bin_us, 2**30)) + 1 if self.bin_ms else self.steps or DEFAULT_STEPS

    def over(self, preset: "Framing") -> "Framing":
        """This framing, with what it leaves open taken from `preset`."""
        steps, by = (None, None) if self.bin_ms else (preset.steps, preset.by)
        size, channels = self.size or preset.size, self.channels or preset.channels
        return replace(self, steps=self.steps or steps, size=size, by=self.by or by, channels=channels)

    def resolved(self, sensor: tuple[int, int], longest_us: int = 0, polar: bool = True) -> "Framing":
        """This framing with nothing left open, for recordings from `sensor` that have OFF events if `polar`."""
        sensor = self.sensor or sensor
        factor = 1 if max(sensor) <= _LARGEST_KEPT or sensor[0] == 1 else math.ceil(max(sensor) / _SUMMED_TO)
        size = self.size or (math.ceil(sensor[0] / factor), math.ceil(sensor[1] / factor))
        steps = DEFAULT_ROW_STEPS if sensor[0] == 1 and not (self.steps or self.bin_ms) else self.steps_for(longest_us)
        channels = self.channels or 1 + polar
        usual = channels == 2 and sensor[0] > 1
        return Framing(
            max(self.steps or 1, steps), size, sensor, self.by or "time", self.bin_ms, None if usual else channels
        )


def step_of(elapsed: Any, span: float, steps: int, bin_us: float) -> Any:
    """The frame, before rounding down, of an event so long after the first. NumPy and Numba can both run it."""
    frames, per = (1.0, bin_us) if bin_us else (float(steps), span if span else 1.0)
    return np.minimum(elapsed * frames / per, steps - 1.0)
