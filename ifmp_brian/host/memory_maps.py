"""Reading a memory-mapped array without keeping it in memory."""

import mmap

import numpy as np


def release_pages(array: np.ndarray) -> None:
    """Drop from this process the pages read so far, if `array` is a view of a mapped file. They stay on disk."""
    owner, shared = array, False
    while isinstance(owner, np.ndarray):
        # A copy-on-write map keeps its changes nowhere else.
        shared = shared or getattr(owner, "mode", None) in ("r", "r+", "w+")
        owner = owner.base  # type: ignore[assignment]
    if shared and isinstance(owner, mmap.mmap) and hasattr(owner, "madvise"):
        owner.madvise(mmap.MADV_DONTNEED)
