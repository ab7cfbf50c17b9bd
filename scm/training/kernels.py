"""Batch norm and neurons as Numba loops over (steps, neurons) arrays, with channels last.

A tile of neurons runs through all its steps at once, so that membranes never leave the cache. The backward
pass computes them again instead of storing them. Per-channel values come repeated to a tile's length.
"""

from typing import Any

import numpy as np
from numba import njit, prange, types
from numba.extending import overload

from scm.frameworks.surrogates import slope

_ZERO, _ONE = np.float32(0), np.float32(1)
_slope = njit(inline="always", error_model="numpy")(slope)
_kernel: Any = njit(cache=True, parallel=True, error_model="numpy")


def _get(array: np.ndarray, at: int) -> Any:
    """An item as float32. Numba has no bfloat16, so such arrays come as int16."""


def _put(array: np.ndarray, at: int, value: Any) -> None:
    """Store a float32, rounded to the nearest bfloat16 if need be."""


@overload(_get, strict=False)
def _typed_get(array: Any, at: Any) -> Any:
    if array.dtype == types.float32:
        return lambda array, at: array[at]
    return lambda array, at: np.int32(array[at] << 16).view(np.float32)


@overload(_put, strict=False)
def _typed_put(array: Any, at: Any, value: Any) -> Any:
    def plain(array: Any, at: Any, value: Any) -> None:
        array[at] = value

    def rounded(array: Any, at: Any, value: Any) -> None:
        array[at] = np.int32(np.float32(value).view(np.int32) + 0x8000) >> 16

    return plain if array.dtype == types.float32 else rounded


@njit
def _tiles(neurons: int, tile: int, part: int, parts: int) -> range:
    """Where one thread's tiles start."""
    count = -(-neurons // tile)
    return range(count * part // parts * tile, count * (part + 1) // parts * tile, tile)


@njit
def _charge(membrane: np.ndarray, before: np.ndarray, x: Any, shortcut: Any, norm: np.ndarray, decay: Any) -> None:
    """The paper's Eq. 1 for one step of a tile. An empty `shortcut` is none."""
    scale, shift = norm[0], norm[1]
    for k in range(len(x)):
        membrane[k] = (_ZERO if before[k] > _ONE else decay * before[k]) + (scale[k] * _get(x, k) + shift[k])
    for k in range(len(shortcut)):
        membrane[k] += _get(shortcut, k)


@_kernel
def moments(x: np.ndarray, sums: np.ndarray) -> None:
    """Add x and x² into `sums`, (threads, 2, tile)."""
    parts, _, tile = sums.shape
    for part in prange(parts):
        first, second = sums[part, 0], sums[part, 1]
        for start in _tiles(x.shape[1], tile, part, parts):
            for step in range(len(x)):
                row = x[step, start : start + tile]
                for k in range(len(row)):
                    value = np.float64(_get(row, k))
                    first[k] += value
                    second[k] += value * value


@_kernel
def fire(x: np.ndarray, shortcut: np.ndarray, norm: np.ndarray, decay: Any, spikes: np.ndarray, u: np.ndarray) -> None:
    """Write the spikes that `norm[0] * x + norm[1] + shortcut` causes. `u` is (threads, 2, tile) of scratch."""
    parts, _, tile = u.shape
    for part in prange(parts):
        for start in _tiles(x.shape[1], tile, part, parts):
            span = slice(start, start + tile)
            for k in range(tile):
                u[part, 0, k] = 0
            for step in range(len(x)):
                membrane, row = u[part, (step + 1) % 2], spikes[step, span]
                _charge(membrane, u[part, step % 2], x[step, span], shortcut[step, span], norm, decay)
                for k in range(len(row)):
                    _put(row, k, _ONE if membrane[k] > _ONE else _ZERO)


@njit(error_model="numpy")
def _step_back(u: np.ndarray, later: np.ndarray, of_spikes: Any, of_decay: Any, decay: Any, surrogate: Any) -> None:
    """Turn `later`, the gradient of the next step's membranes, into that of `u`."""
    width, peak, temperature, floor = surrogate
    for k in range(len(of_spikes)):
        kept = _ZERO if u[k] > _ONE else later[k]
        of_decay[k] += kept * u[k]
        through_spike = _get(of_spikes, k) - decay * later[k] * u[k]
        later[k] = decay * kept + through_spike * _slope(u[k] - _ONE, width, peak, temperature, floor)


@_kernel
def backpropagate(
    x: np.ndarray,
    shortcut: np.ndarray,
    norm: np.ndarray,
    decay: Any,
    surrogate: np.ndarray,
    of_spikes: np.ndarray,
    of_input: np.ndarray,
    sums: np.ndarray,
    u: np.ndarray,
) -> None:
    """Write g, the gradient of the neurons' input, and add g, g·x and the decay's gradient into `sums`.

    `sums` is (threads, 3, tile), and `u` (threads, steps + 2, tile) zeros.
    """
    parts, _, tile = u.shape
    for part in prange(parts):
        later, first, second = u[part, -1], sums[part, 0], sums[part, 1]
        for start in _tiles(x.shape[1], tile, part, parts):
            span = slice(start, start + tile)
            for step in range(len(x)):
                _charge(u[part, step + 1], u[part, step], x[step, span], shortcut[step, span], norm, decay)
            for k in range(tile):
                later[k] = 0
            for step in range(len(x) - 1, -1, -1):
                _step_back(u[part, step + 1], later, of_spikes[step, span], sums[part, 2], decay, surrogate)
                row, result = x[step, span], of_input[step, span]
                for k in range(len(row)):
                    first[k] += later[k]
                    second[k] += later[k] * _get(row, k)
                for k in range(len(row)):
                    _put(result, k, later[k])


@_kernel
def combine(gradient: np.ndarray, x: np.ndarray, factors: np.ndarray, result: np.ndarray, parts: int) -> None:
    """Write `factors[0] * gradient + factors[1] * x + factors[2]`: the gradient through batch norm."""
    tile = factors.shape[1]
    for part in prange(parts):
        a, b, c = factors[0], factors[1], factors[2]
        for step in range(len(x)):
            for start in _tiles(x.shape[1], tile, part, parts):
                span = slice(start, start + tile)
                g, row, out = gradient[step, span], x[step, span], result[step, span]
                for k in range(len(row)):
                    _put(out, k, a[k] * _get(g, k) + b[k] * _get(row, k) + c[k])
