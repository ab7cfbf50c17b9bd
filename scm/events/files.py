"""Read a recording in whichever format it has."""

from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

from numpy import ndarray

from scm.events.aedat import MAGIC, read_aedat
from scm.events.arrays import read_mat, read_numpy
from scm.events.clock import OpenTimeUnit, check_unit, without_strays
from scm.events.layout import MAX_SIDE, EventLayout, checked_size, size_text
from scm.events.nmnist import read_bin
from scm.events.prophesee import read_prophesee
from scm.events.recording import Decoded, Recording, check_inside, without_glitches
from scm.events.text import read_text

MAX_FILE_BYTES = 2**32

Decoder = Callable[[Path, EventLayout], Decoded]
DECODERS: dict[str, Decoder] = {
    **dict.fromkeys((".aedat", ".aedat2", ".aedat3", ".aedat4"), read_aedat),
    **dict.fromkeys((".dat", ".raw"), read_prophesee),
    ".bin": read_bin,
    **dict.fromkeys((".npy", ".npz"), read_numpy),
    ".mat": read_mat,
    **dict.fromkeys((".csv", ".tsv", ".txt"), read_text),
}
_OF_COLUMNS = (read_numpy, read_mat, read_text)
# The options that only some formats have a use for.
_NEEDED_BY = {"columns": _OF_COLUMNS, "time_unit": _OF_COLUMNS, "camera": (read_aedat,), "addresses": (read_aedat,)}


def _decoder(path: Path) -> Decoder:
    if (size := path.stat().st_size) > MAX_FILE_BYTES:
        raise ValueError(f"has {size:,} bytes, over the limit of {MAX_FILE_BYTES:,}: cut it into shorter recordings")
    with path.open("rb") as file:
        if file.read(len(MAGIC)) == MAGIC:  # jAER once wrote .dat
            return read_aedat
    if path.suffix.lower() not in DECODERS:
        raise ValueError(f"is in no format that can be read; those end in {', '.join(DECODERS)}")
    return DECODERS[path.suffix.lower()]


def read_recording(path: str | Path, layout: EventLayout | None = None) -> Recording:
    """A recording's events and its sensor's size. `layout` settles what the file leaves open."""
    path, layout = Path(path), layout or EventLayout()
    try:
        return _read(path, layout)
    except ValueError as error:
        message = f"{path}{': ' if str(error).startswith(('line ', 'event ', 'its ')) else ' '}{error}"
        raise (
            OpenTimeUnit(message, error.stand_in) if isinstance(error, OpenTimeUnit) else ValueError(message)
        ) from error
    except MemoryError:
        raise ValueError(f"{path} does not fit in memory: cut it into shorter recordings") from None


def _read(path: Path, layout: EventLayout) -> Recording:
    decode = _decoder(path)
    for field, decoders in _NEEDED_BY.items():
        if decode not in decoders and (value := getattr(layout, field)) is not None:
            if field != "time_unit":
                raise ValueError(f"is in a format that has no use for `EventLayout.{field}`: leave it out")
            check_unit("us", value)
    decoded, stated = decode(path, layout)
    stated, events = checked_size("its sensor", stated), decoded
    if stated and layout.sensor not in (None, stated):
        raise ValueError(
            f"comes from a {size_text(stated)} sensor, but `EventLayout.sensor` says otherwise: leave it out"
        )
    if stated and decode is read_prophesee:  # whose maker's decoder drops them too
        events = without_glitches(events, stated)
    sensor = stated or layout.sensor
    check_inside(events, sensor or (MAX_SIDE, MAX_SIDE))
    events = without_strays(events, layout.drop_strays)
    height, width = sensor or (int(events[axis].max(initial=-1)) + 1 for axis in "yx")
    return Recording(events, width, height, stated=sensor is not None, dropped=len(decoded) - len(events))


def read_events(path: str | Path, layout: EventLayout | None = None) -> ndarray:
    """The events of a recording in order of time, with fields x, y, t (in µs) and p (1 for ON, 0 for OFF)."""
    return read_recording(path, layout).events


def layouts_by_suffix(suffixes: Collection[str], layout: EventLayout) -> dict[str, EventLayout]:
    """For files of several formats. An option goes to those that have a use for it or, if none has, to all."""
    layouts = dict.fromkeys(suffixes, layout)
    for field, decoders in _NEEDED_BY.items():
        others = [suffix for suffix in suffixes if DECODERS.get(suffix.lower()) not in decoders]
        unset: dict[str, Any] = {field: None}
        for suffix in others if len(others) < len(suffixes) else ():
            layouts[suffix] = replace(layouts[suffix], **unset)
    return layouts
