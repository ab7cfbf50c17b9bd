"""A long recording as frames of windows that slide along it."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ifmp_brian.validation import check_number
from scm.data.frames import frame_events
from scm.data.framing import Framing
from scm.data.recordings import check_sensor
from scm.events.clock import in_time_order
from scm.events.layout import EventLayout
from scm.events.pieces import read_pieces
from scm.events.recording import EVENT, Recording


class Window(NamedTuple):
    start_ms: float  # from the recording's first event
    end_ms: float
    events: int
    frames: np.ndarray  # without padding: those that a recording of just these events gives


def slide_window(
    path: str | Path, framing: Framing, window_ms: float, every_ms: float, layout: EventLayout | None = None
) -> Iterator[Window]:
    """A window for each `every_ms` from the first event on, until one holds the last event.

    A window holds the events from its start up to, but without, its end. Memory does not grow with the recording.
    """
    for name, value in (("window_ms", window_ms), ("every_ms", every_ms)):
        check_number(name, value)
        if value < 0.001:
            raise ValueError(f"{name} must be at least 0.001, since times are whole µs, not {value}")
    path, layout = Path(path), layout or EventLayout()
    pieces = read_pieces(path, layout)
    if not len((first := next(pieces)).events):
        raise ValueError(f"{path} holds no events, so it has no class")
    sensor = framing.sensor or ((first.height, first.width) if first.stated else framing.size)
    if not sensor:
        raise ValueError(f"neither {path} nor the model states the sensor's size: pass `EventLayout.sensor`")
    length, origin = round(window_ms * 1000), int(first.events["t"][0])
    framing = replace(framing, steps=None if framing.bin_ms else framing.steps).resolved(
        sensor, length - 1, first.polar
    )
    waiting, number, done = np.empty(0, EVENT), 0, origin
    for piece in chain([first], pieces, [None]):
        arrived = waiting[:0] if piece is None else _checked(path, piece, framing, done, layout.drop_strays)
        waiting = in_time_order(np.concatenate([waiting, arrived]))
        times = np.ascontiguousarray(waiting["t"])
        # Cameras' times step back a little, so a window waits until a whole later piece lies beyond it.
        horizon = times[-1] if piece is None else arrived["t"][0]
        while (start := origin + round(number * every_ms * 1000)) + length * (piece is not None) <= horizon:
            events = waiting[slice(*np.searchsorted(times, (start, done := start + length)))]
            used = framing.steps_for(int(np.ptp(events["t"])) if len(events) else 0)
            yield Window(
                (start - origin) / 1000, (done - origin) / 1000, len(events), frame_events(events, framing)[:used]
            )
            number += 1
            if piece is None and done > horizon:
                return
        waiting = waiting[min(np.searchsorted(times, start), len(times) - 1) :]


def _checked(path: Path, piece: Recording, framing: Framing, done: int, drop_strays: bool) -> np.ndarray:
    check_sensor(path, piece, framing)
    late = np.searchsorted(piece.events["t"], done)
    if late > (len(piece.events) // 1000 if drop_strays else 0):
        raise ValueError(
            f"{path} is not in order of time: {late:,} event(s) from {piece.events['t'][0]} µs follow those of {done} "
            "µs. Sort it or, if they are a few strays, pass `EventLayout.drop_strays=True`"
        )
    return piece.events[late:]
