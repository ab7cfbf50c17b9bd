"""A command's figure as a file, signed so that --force can tell it from a user's own."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from ifmp_brian.host.destinations import check_destination, opening
from ifmp_brian.host.storage import replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SIGNATURE = "Drawn by ifmp-brian"
_SIGNED_AS = {"png": "Software", "svg": "Creator", "pdf": "Creator", "eps": "Creator"}
# How Matplotlib starts each. A paper that includes our figure holds the signature too, but starts otherwise.
_STARTS = (b"\x89PNG", b'<?xml version="1.0" encoding="utf-8" standalone="no"?>\n<!DOCTYPE svg', b"%!PS")
_PDF_START = b"%PDF-1.4\n%\xac\xdc \xab\xba"


def check_figure_file(path: Path | None, force: bool, inputs: Iterable[Path]) -> None:
    """Check a command's --plot and --force."""
    if path:
        check_destination(path, force, _is_signed, "a figure", inputs=inputs)
    elif force:
        raise ValueError("--force replaces the file that --plot names, and there is no --plot")


def save_figure(figure: "Figure", path: Path, dpi: int) -> None:
    """A failure leaves what was at `path`."""
    kind = path.suffix[1:].lower() or "png"
    metadata = {_SIGNED_AS[kind]: _SIGNATURE} if kind in _SIGNED_AS else None
    with replacing(path) as draft:
        figure.savefig(draft, format=kind, dpi=dpi, metadata=metadata)


def _is_signed(path: Path) -> bool:
    if (start := opening(path)).startswith(_PDF_START):  # which is signed at its end
        return _SIGNATURE.encode() in path.read_bytes()
    return start.startswith(_STARTS) and _SIGNATURE.encode() in start
