"""A file of frames, written a few samples at a time and read as a memory map.

The frames come first, in C order. A JSON note follows, and then the note's length in 8 bytes.
"""

import json
import math
import os
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from errno import ENOSPC
from pathlib import Path
from typing import IO, Any

import numpy as np

VERSION = 3
BLOCK_BYTES = 2**23
_IN_MEMORY_BYTES = 2**24


@dataclass(frozen=True)
class FrameStream:
    shape: tuple[int, ...]  # (N, T, ...)
    blocks: Iterable[np.ndarray]  # consecutive samples
    note: dict[str, Any]  # complete once the blocks have been read


def write_frames(file: IO[bytes], folder: Path, stream: FrameStream) -> None:
    """Plain writes, because a full disk kills a process that writes through a memory map."""
    if (needed := math.prod(stream.shape)) > (free := shutil.disk_usage(folder).free):
        raise OSError(ENOSPC, f"shape {stream.shape} needs {needed / 1e9:,.1f} GB, and {free / 1e9:,.1f} GB is free")
    dtype = None
    for block in stream.blocks:
        wider = np.promote_types(block.dtype if dtype is None else dtype, block.dtype)
        if dtype is not None and wider != dtype:
            _widen(file, dtype, wider)
        dtype = wider
        file.write(np.ascontiguousarray(block, dtype).data)
    note = json.dumps({"version": VERSION, "shape": stream.shape, "dtype": str(dtype), **stream.note}).encode()
    file.write(note + len(note).to_bytes(8, "little"))
    file.flush()


def _widen(file: IO[bytes], old: np.dtype, new: np.dtype) -> None:
    """Convert in place, from the end, so that no value is overwritten before it is read."""
    count, stride = file.tell() // old.itemsize, BLOCK_BYTES // new.itemsize
    for start in reversed(range(0, count, stride)):
        file.seek(start * old.itemsize)
        values = np.frombuffer(file.read(min(stride, count - start) * old.itemsize), old)
        file.seek(start * new.itemsize)
        file.write(values.astype(new).data)
    file.seek(count * new.itemsize)


def read_frames(file: IO[bytes]) -> tuple[np.ndarray, dict[str, Any]]:
    """The frames, mapped unless they are small, and the note. A damaged file raises ValueError or OSError."""
    end = file.seek(-8, os.SEEK_END)
    start = file.seek(max(end - int.from_bytes(file.read(8), "little"), 0))
    if start == 0:
        raise ValueError("the file of frames is cut short")
    note = json.loads(file.read(end - start))
    if note["version"] != VERSION or math.prod(note["shape"]) * np.dtype(note["dtype"]).itemsize != start:
        raise ValueError("the file of frames does not match its note")
    frames = np.memmap(file, note["dtype"], "r", shape=tuple(note["shape"]))
    return (np.array(frames) if start <= _IN_MEMORY_BYTES else frames), note
