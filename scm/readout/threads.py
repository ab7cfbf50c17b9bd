"""Sharing the samples of a piece among the cores."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from typing import TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from ifmp_brian.cores import core_count

Result = TypeVar("Result")
_LEAST_SHARE = 2**20  # values; for fewer, starting a thread costs more than it saves


def one_blas_thread() -> AbstractContextManager:
    """Idle BLAS threads spin, on the cores that `spread` needs."""
    return _libraries().limit(limits=1, user_api="blas")


def spread(
    work: Callable[[np.ndarray, np.ndarray], Result], piece: np.ndarray, targets: np.ndarray
) -> Iterator[Result]:
    """`work` on consecutive shares of the samples, side by side."""
    shares = min(piece.size // _LEAST_SHARE, len(piece))
    if shares < 2 or (shares := min(shares, core_count())) < 2:
        yield work(piece, targets)
        return
    with ThreadPoolExecutor(shares) as pool:
        yield from pool.map(work, np.array_split(piece, shares), np.array_split(targets, shares))


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()
