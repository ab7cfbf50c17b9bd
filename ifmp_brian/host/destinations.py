"""Where a result may be written: never over an input, and over nothing but an earlier result of its own kind."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path

from ifmp_brian.host.storage import DRAFT_PREFIX


def check_destination(
    path: Path,
    force: bool,
    is_ours: Callable[[Path], bool],
    what: str,
    *,
    folder: bool = False,
    inputs: Iterable[Path] = (),
) -> None:
    """Raise unless a file or `folder` can be written at `path`, so that a command stops before its work.

    Anything there already is replaced only with `force`, and only if `is_ours` finds it to be `what` we write.
    """
    if path.exists():
        check_no_input(path, inputs)
        if path.is_dir() != folder:
            raise FileExistsError(f"{path} is {'not ' * folder}a folder: choose another path")
        if not (folder or path.is_file()):
            raise FileExistsError(f"{path} is not a regular file: choose another path")
        if any(not part.name.startswith(DRAFT_PREFIX) for part in path.iterdir()) if folder else path.stat().st_size:
            if not is_ours(path):
                raise FileExistsError(
                    f"{path} already exists, and is not {what} that ifmp-brian wrote, so not even `force=True` "
                    "replaces it: choose another path"
                )
            if not force:
                raise FileExistsError(f"{path} already exists: choose another path, or pass `force=True` to replace it")
    check_writable(path)


def check_no_input(path: Path, inputs: Iterable[Path]) -> None:
    if path.exists() and any(given.exists() and path.samefile(given) for given in inputs):
        raise FileExistsError(f"{path} is this command's own input: choose another path")


def check_writable(path: Path) -> None:
    nearest = next(parent for parent in (path.absolute(), *path.absolute().parents) if parent.exists())
    if not os.access(nearest, os.W_OK) or not (nearest.is_dir() or path.exists()):
        raise PermissionError(f"cannot write {path}: {nearest} is not a writable folder")


def opening(path: Path, size: int = 4096) -> bytes:
    """A file's first bytes, where most of our formats name their maker. Empty if it is no file."""
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(size)
