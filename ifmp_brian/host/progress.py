"""Progress for long work."""

import sys

from tqdm import tqdm


def is_watched() -> bool:
    """Whether standard error is a terminal or a notebook's cell. In a log or a pipe, a bar is only clutter."""
    stream = sys.stderr
    return stream is not None and (stream.isatty() or type(stream).__module__.startswith("ipykernel"))


def progress_bar(task: str, total: int | None, unit: str) -> tqdm:
    """A bar on standard error, which appears only if someone is watching, and the work takes over a few seconds."""
    return tqdm(desc=task, total=total, unit=unit, delay=3, mininterval=1, leave=False, disable=not is_watched())
