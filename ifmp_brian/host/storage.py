"""Versioned files of plain arrays and JSON. Opening one never runs code."""

import errno
import json
import os
import secrets
import shutil
import tokenize
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

# NumPy is imported where it is used, since the commands import this module before they can handle Ctrl-C.

DRAFT_PREFIX = ".draft-"

# What zipfile and NumPy raise on damaged bytes, and callers on contents of the wrong kind.
_WRONG_CONTENT = (
    ValueError,
    TypeError,
    LookupError,
    AttributeError,
    ArithmeticError,
    EOFError,
    RuntimeError,
    SyntaxError,
)
DAMAGE = (*_WRONG_CONTENT, zipfile.BadZipFile, zlib.error, tokenize.TokenError, OSError)


@contextmanager
def drafting(parent: Path, name: str | None = None) -> Iterator[Path]:
    """Yield a scratch folder in `parent`, from which a rename can put results in place.

    Under a lock, give it a `name`: it then takes over from one that a killed process left.
    """
    parent.mkdir(parents=True, exist_ok=True)
    folder = parent / (name or f"{DRAFT_PREFIX}{secrets.token_hex(6)}")
    shutil.rmtree(folder, ignore_errors=True)
    try:
        folder.mkdir(0o700)
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def settle(draft: Path, target: Path) -> None:
    """Make a finished file or folder `target`, in one step."""
    if draft.is_file():
        with draft.open("r+b") as file:
            os.fsync(file.fileno())  # some file systems report a full disk only here
    if target.exists():
        shutil.copymode(target, draft)
    draft.replace(target)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft with `path`'s name to write. It becomes `path` in one step, and only if the block succeeds."""
    target = path.resolve()  # a link keeps pointing at the result
    if target.exists() and not (target.is_file() or target.is_dir()):
        raise FileExistsError(f"{path} is not a regular file")
    try:
        with drafting(target.parent) as folder:
            yield (draft := folder / path.name)
            settle(draft, target)
    except OSError as error:
        if error.errno and (error.filename is None or DRAFT_PREFIX in str(error.filename)):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise


def write_archive(path: Path, kind: str, version: int, header: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
    """Write an .npz file in one step: a failure leaves what was at `path`."""
    import numpy as np

    text = json.dumps({"kind": kind, "version": version, **header}, default=lambda value: value.tolist())
    with replacing(path) as draft, draft.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, header=text, **arrays)


@contextmanager
def open_arrays(path: Path, what: str) -> Iterator[Mapping[str, Any]]:
    """Open an .npz file. Damage, or contents that the caller's block cannot use, raise one ValueError."""
    from numpy.lib.npyio import NpzFile

    with path.open("rb") as file:
        if not zipfile.is_zipfile(file):
            raise ValueError(f"{path} is not {what}: it is not an .npz archive, or is cut short")
        file.seek(0)
        try:
            yield NpzFile(file, allow_pickle=False)
        except DAMAGE as error:
            if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):  # a seek to a damaged offset
                raise
            raise ValueError(f"{path} is not {what}: {error}") from error


@contextmanager
def open_archive(path: Path, kind: str, version: int) -> Iterator[tuple[dict[str, Any], Mapping[str, Any]]]:
    """Open what `write_archive` wrote, as its header and arrays."""
    with open_arrays(path, f"a readable {kind}") as arrays:
        header = json.loads(str(arrays["header"]))
        if header["kind"] != kind:
            raise ValueError(f"its kind is {header['kind']!r}")
        if header["version"] > version:
            raise ValueError(f"its format {header['version']} is newer than {version}; upgrade ifmp-brian")
        yield header, arrays


def is_archive(path: Path, kind: str) -> bool:
    """Whether `write_archive` wrote this file, for this `kind` and in any version."""
    try:
        with open_arrays(path, kind) as arrays:
            return bool(json.loads(str(arrays["header"]))["kind"] == kind)
    except ValueError:
        return False
