"""Sharing the samples of a piece among the cores."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from ifmp_brian.host.cores import core_count

# Calls work(features, targets) on consecutive shares of a piece, and yields the results in order.
Spread = Callable[[Callable[[np.ndarray, np.ndarray], Any], np.ndarray, np.ndarray], Iterator[Any]]
_LEAST_SHARE = 2**20  # values; for fewer, waking a thread costs more than it saves


@contextmanager
def threads() -> Iterator[Spread]:
    cores = core_count()

    def spread(work: Callable[[np.ndarray, np.ndarray], Any], piece: np.ndarray, targets: np.ndarray) -> Iterator[Any]:
        shares = min(piece.size // _LEAST_SHARE, len(piece), cores)
        if shares < 2:
            return iter([work(piece, targets)])
        return pool.map(work, np.array_split(piece, shares), np.array_split(targets, shares))

    # Idle BLAS threads spin, on the cores that these need.
    with _libraries().limit(limits=1, user_api="blas"), ThreadPoolExecutor(cores) as pool:
        yield spread


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()
