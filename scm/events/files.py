"""Find recordings, and read one in whichever format it has."""

from collections.abc import Callable
from pathlib import Path

from numpy import ndarray

from scm.events.aedat import MAGIC, read_aedat
from scm.events.arrays import read_mat, read_numpy
from scm.events.layout import MAX_SIDE, EventLayout, checked_size
from scm.events.nmnist import read_bin
from scm.events.prophesee import read_prophesee
from scm.events.recording import Decoded, Recording, check_inside, in_time_order
from scm.events.text import holds_events, read_text

MAX_FILE_BYTES = 2**32

Decoder = Callable[[Path, EventLayout], Decoded]
_DECODERS: dict[str, Decoder] = {
    **dict.fromkeys((".aedat", ".aedat2", ".aedat3", ".aedat4"), read_aedat),
    **dict.fromkeys((".dat", ".raw"), read_prophesee),
    ".bin": read_bin,
    **dict.fromkeys((".npy", ".npz"), read_numpy),
    ".mat": read_mat,
    **dict.fromkeys((".csv", ".tsv", ".txt"), read_text),
}
# Recordings too, which must be refused rather than passed over as stray files.
_UNREADABLE = (".h5", ".hdf5", ".es", ".bag")
_LABEL_FILES = ("_bbox.npy", "_labels.csv")


def _decoder(path: Path) -> Decoder:
    if (size := path.stat().st_size) > MAX_FILE_BYTES:
        raise ValueError(f"has {size:,} bytes, over the limit of {MAX_FILE_BYTES:,}: cut it into shorter recordings")
    with path.open("rb") as file:
        if file.read(len(MAGIC)) == MAGIC:  # jAER once wrote .dat
            return read_aedat
    if path.suffix.lower() not in _DECODERS:
        raise ValueError(f"is in no format that can be read; those end in {', '.join(_DECODERS)}")
    return _DECODERS[path.suffix.lower()]


def _is_recording(path: Path) -> bool | None:
    suffix = path.suffix.lower()
    if path.name.endswith(_LABEL_FILES):
        return False
    return holds_events(path) if _DECODERS.get(suffix) is read_text else suffix in (*_DECODERS, *_UNREADABLE)


def read_recording(path: str | Path, layout: EventLayout | None = None) -> Recording:
    """A recording's events and its sensor's size. `layout` settles what the file leaves open."""
    path, layout = Path(path), layout or EventLayout()
    try:
        events, sensor = _decoder(path)(path, layout)
        sensor = checked_size("its sensor", sensor) or layout.sensor
        check_inside(events, sensor or (MAX_SIDE, MAX_SIDE))
    except ValueError as error:
        joint = ": " if str(error).startswith(("line ", "event ", "its ")) else " "
        raise ValueError(f"{path}{joint}{error}") from error
    except MemoryError:
        raise ValueError(f"{path} does not fit in memory: cut it into shorter recordings") from None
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
    verdicts = {path: path.is_dir() or _is_recording(path) for path in visible(folder)}
    suffixes = {path.suffix for path, verdict in verdicts.items() if verdict}
    found = []
    for path, verdict in verdicts.items():
        if not path.is_dir():
            # A blank text file is an empty recording only among others of its kind.
            found += [path] if verdict or (verdict is None and path.suffix in suffixes) else []
        elif not folder.resolve().is_relative_to(path.resolve()):  # a link may lead back up
            found += find_recordings(path)
    return found
