"""The .bin format of N-MNIST and N-Caltech101: x, y, then a polarity bit and 23 bits of time."""

from pathlib import Path

import numpy as np

from scm.events.layout import EventLayout
from scm.events.recording import Decoded, pack, records

RECORD = np.dtype([("x", "u1"), ("rest", ">u4")])
_OVERFLOW_Y, _OVERFLOW_US = 240, 2**13


def read_bin(path: Path, _: EventLayout) -> Decoded:
    raw = records(path.read_bytes(), RECORD)
    rest = raw["rest"].astype(np.uint32)
    events = pack(raw["x"], rest >> 24, rest & 0x7FFFFF, rest >> 23 & 1)
    if (marks := events["y"] == _OVERFLOW_Y).any():
        events["t"] += np.cumsum(marks) * _OVERFLOW_US
        events = events[~marks]
    return events, None
