"""Many recordings as one stream of frames."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ifmp_brian.progress import progress_bar
from scm.data.frames import frame_events
from scm.data.framing import Framing
from scm.data.store import FrameStream
from scm.events import EventLayout, Recording, read_recording
from scm.events import read_events as read_events  # scm.data offers it, and its stub cannot look upwards
from scm.events.layout import size_text

_ENOUGH_EVENTS = 1000


@dataclass(frozen=True, slots=True)
class Sample:
    path: Path
    label: str
    window: tuple[int, int] | None = None  # the part of the recording, from and until, in µs


@dataclass(frozen=True)
class Listing:
    """The samples of one split, before any is read."""

    samples: Sequence[Sample]
    source: str
    layout: EventLayout
    details: dict[str, Any] = field(default_factory=dict)


def stream_recordings(samples: Sequence[Sample], framing: Framing, layout: EventLayout) -> FrameStream:
    """The note has the resolved "framing", and in "needed" the number of frames that each recording fills."""
    resolved = _resolve(samples, framing, layout)
    needed: list[int] = []

    def blocks() -> Iterator[np.ndarray]:
        extent, events = (0, 0), 0
        for sample, recording in _read(samples, layout, "Framing recordings"):
            _check_sensor(sample.path, recording, resolved)
            extent = max(extent[0], recording.height), max(extent[1], recording.width)
            events += len(recording.events)
            needed.append(resolved.steps_for(recording.duration_us))
            yield frame_events(recording.events, resolved)
        sensor = framing.sensor
        if sensor and events >= _ENOUGH_EVENTS and 2 * extent[0] <= sensor[0] and 2 * extent[1] <= sensor[1]:
            raise ValueError(
                f"{samples[0].path} seems to come from another camera: the events stay within {size_text(extent)} of "
                f"the {size_text(sensor)} sensor. If that sensor did record them, pass --sensor {size_text(sensor)}"
            )

    return FrameStream((len(samples), *resolved.shape), blocks(), {"framing": asdict(resolved), "needed": needed})


def _read(samples: Sequence[Sample], layout: EventLayout, task: str) -> Iterator[tuple[Sample, Recording]]:
    path = None
    with progress_bar(task, len(samples), "recording") as bar:
        for sample in samples:
            if sample.path != path:
                path, whole = sample.path, read_recording(sample.path, layout)
            part = slice(*np.searchsorted(whole.events["t"], sample.window)) if sample.window else slice(None)
            yield sample, Recording(whole.events[part], whole.width, whole.height, whole.stated)
            bar.update()


def _resolve(samples: Sequence[Sample], framing: Framing, layout: EventLayout) -> Framing:
    """Read only as many recordings as it takes to settle the sensor and the number of steps."""
    sensor, extent, longest = framing.sensor, (1, 1), 0
    timed = framing.bin_ms and not framing.steps
    for _, recording in _read(samples, layout, "Measuring recordings"):
        if recording.stated:
            sensor = sensor or (recording.height, recording.width)
        if sensor and not timed:
            break
        extent = max(extent[0], recording.height), max(extent[1], recording.width)
        longest = max(longest, recording.duration_us)
    least = framing.size or extent
    return framing.resolved(sensor or (max(extent[0], least[0]), max(extent[1], least[1])), longest)


def _check_sensor(path: Path, recording: Recording, framing: Framing) -> None:
    own, wanted = (recording.height, recording.width), framing.sensor or framing.shape[2:]
    if recording.stated and own != wanted:
        fault = f"comes from a {size_text(own)} sensor"
    elif own[0] > wanted[0] or own[1] > wanted[1]:
        fault = f"needs a sensor of at least {size_text(own)}"
    else:
        return
    raise ValueError(
        f"{path} {fault}, but the frames are for one of {size_text(wanted)}: "
        "use recordings of one camera, and train with its --sensor if the files do not state it"
    )
