"""Find recordings, and read one in whichever format it has."""

from collections.abc import Callable
from pathlib import Path

from numpy import ndarray

from scm.events.layout import MAX_SIDE, EventLayout, checked_size
from scm.events.nmnist import read_bin
from scm.events.recording import Decoded, Recording, check_inside, in_time_order

_DECODERS: dict[str, Callable[[Path, EventLayout], Decoded]] = {".bin": read_bin}


def read_recording(path: str | Path, layout: EventLayout | None = None) -> Recording:
    """A recording's events and its sensor's size. `layout` settles what the file leaves open."""
    path, layout = Path(path), layout or EventLayout()
    try:
        events, sensor = _DECODERS[path.suffix.lower()](path, layout)
        sensor = checked_size("its sensor", sensor) or layout.sensor
        check_inside(events, sensor or (MAX_SIDE, MAX_SIDE))
    except ValueError as error:
        raise ValueError(f"{path}{' ' if str(error).startswith('is ') else ': '}{error}") from error
    height, width = sensor or (int(events[axis].max(initial=-1)) + 1 for axis in "yx")
    return Recording(in_time_order(events), width, height, stated=sensor is not None)


def read_events(path: str | Path, layout: EventLayout | None = None) -> ndarray:
    """The events of a recording in order of time, with fields x, y, t (in µs) and p (1 for ON, 0 for OFF)."""
    return read_recording(path, layout).events


def visible(folder: Path) -> list[Path]:
    """A folder's entries, without those that macOS, Jupyter and Office leave."""
    names = sorted(path.name for path in folder.iterdir())
    return [folder / name for name in names if not name.startswith((".", "~$", "__MACOSX"))]


def find_recordings(folder: Path) -> list[Path]:
    """The recordings in and below `folder`, in order of name."""
    found = []
    for path in visible(folder):
        if path.is_dir():
            if not folder.resolve().is_relative_to(path.resolve()):  # a link may lead back up
                found += find_recordings(path)
        elif path.suffix.lower() in _DECODERS:
            found.append(path)
    return found
