"""What a user can say about a recording that its file leaves open."""

from dataclasses import dataclass
from typing import Any

from ifmp_brian.validation import check_choice, check_count

MICROSECONDS = {"s": 1e6, "ms": 1e3, "us": 1.0, "ns": 1e-3}
MAX_SIDE = 8192
ADDRESSES = ("dvs128", "davis", "dvxplorer", "dvs640")


@dataclass(frozen=True)
class EventLayout:
    """A field that contradicts a file, or has no meaning for its format, is refused."""

    columns: str | None = None  # the order of unnamed columns, such as "txyp", or "tx" for channels; "_" skips one
    time_unit: str | None = None  # of text, NumPy and HDF5 files: "s", "ms", "us" or "ns"
    sensor: tuple[int, int] | None = None  # (height, width)
    camera: int | None = None  # the stream to read, of an AEDAT file with several
    addresses: str | None = None  # whose bit layout an AEDAT 2 file has, if it names no known chip; one of ADDRESSES
    drop_strays: bool = False  # leave out the few events whose times lie far from all others

    def __post_init__(self) -> None:
        if self.columns is not None:
            letters = "".join(str(self.columns).lower().replace(",", " ").split())
            if sorted(letters.replace("_", "")) not in map(sorted, ("txyp", "txp", "tx")):
                raise ValueError(
                    "columns must name each of t, x, y and p once, as in txyp, or for channels without a picture "
                    f"t, x and perhaps p, not {self.columns!r}"
                )
            object.__setattr__(self, "columns", letters)
        if self.time_unit is not None:
            check_choice("time_unit", self.time_unit, MICROSECONDS)
        if self.addresses is not None:
            check_choice("addresses", self.addresses, ADDRESSES)
        if self.camera is not None:
            check_count("camera", self.camera, least=0)
        object.__setattr__(self, "sensor", checked_size("sensor", self.sensor))


def checked_size(name: str, size: Any) -> tuple[int, int] | None:
    """`size` as a tuple of plain integers, which JSON can hold."""
    if size is None:
        return None
    try:
        height, width = size
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be (height, width), not {size!r}") from None
    check_count(f"{name}'s height", height, most=MAX_SIDE)
    check_count(f"{name}'s width", width, most=MAX_SIDE)
    return int(height), int(width)


def size_text(size: tuple[int, int]) -> str:
    """Width first, as cameras are sold."""
    return f"{size[1]}x{size[0]}"
