"""Versioned files of plain arrays and JSON. Opening one never runs code."""

import json
import os
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np


def check_destination(path: Path, force: bool, *, folder: bool) -> None:
    """Raise unless a file or `folder` can be written at `path`, so that a command stops before its work."""
    if path.exists():
        if path.is_dir() != folder:
            raise FileExistsError(f"{path} is {'not ' * folder}a folder: choose another --out")
        if not force and (any(path.iterdir()) if folder else path.stat().st_size):
            raise FileExistsError(f"{path} already exists: choose another --out, or pass --force to replace it")
    nearest = next(parent for parent in (path.absolute(), *path.absolute().parents) if parent.exists())
    if not os.access(nearest, os.W_OK) or not (nearest.is_dir() or path.exists()):
        raise PermissionError(f"cannot write {path}: {nearest} is not a writable folder")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft with `path`'s name to write. It becomes `path` in one step, and only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=path.parent) as folder:
        draft = Path(folder, path.name)
        yield draft
        draft.replace(path)


def write_archive(path: Path, kind: str, version: int, header: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
    """Write an .npz file in one step: a failure leaves what was at `path`."""
    text = json.dumps({"kind": kind, "version": version, **header}, default=lambda value: value.tolist())
    with replacing(path) as draft, draft.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, header=text, **arrays)


@contextmanager
def open_arrays(path: Path, what: str) -> Iterator[Mapping[str, np.ndarray]]:
    """Open an .npz file. Damage, or contents that the caller's block cannot use, raise one ValueError."""
    with path.open("rb") as file:
        if not zipfile.is_zipfile(file):
            raise ValueError(f"{path} is not {what}: it is not an .npz archive, or is cut short")
        file.seek(0)
        try:
            yield np.load(file, allow_pickle=False)
        except (ValueError, TypeError, LookupError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            raise ValueError(f"{path} is not {what}: {error}") from error


@contextmanager
def open_archive(path: Path, kind: str, version: int) -> Iterator[tuple[dict[str, Any], Mapping[str, np.ndarray]]]:
    """Open what `write_archive` wrote, as its header and arrays."""
    with open_arrays(path, f"a readable {kind}") as arrays:
        header = json.loads(str(arrays["header"]))
        if header["kind"] != kind:
            raise ValueError(f"its kind is {header['kind']!r}")
        if header["version"] > version:
            raise ValueError(f"its format {header['version']} is newer than {version}; upgrade ifmp-brian")
        yield header, arrays
