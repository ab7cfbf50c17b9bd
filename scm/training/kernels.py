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
def _charge(state: np.ndarray, earlier: np.ndarray, x: Any, shortcut: Any, cell: np.ndarray) -> None:
    """One step of `ParametricLIF` or, given its constants, `ParametricAdLIF`. An empty `shortcut` is none."""
    scale, shift, decay, membrane, before = cell[0], cell[1], cell[2], state[0], earlier[0]
    if len(state) == 1:
        for k in range(len(x)):
            membrane[k] = (_ZERO if before[k] > _ONE else decay[k] * before[k]) + (scale[k] * _get(x, k) + shift[k])
    else:
        slow_decay, coupling, adaptation, slow_before = cell[3], cell[4], state[1], earlier[1]
        for k in range(len(x)):
            adaptation[k] = slow_decay[k] * slow_before[k] + coupling[k] * _after_spike(before[k])
        for k in range(len(x)):
            membrane[k] = decay[k] * _after_spike(before[k]) + (scale[k] * _get(x, k) + shift[k] - adaptation[k])
    for k in range(len(shortcut)):
        membrane[k] += _get(shortcut, k)


@njit(inline="always")
def _after_spike(membrane: Any) -> Any:
    return membrane - _ONE if membrane > _ONE else membrane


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
def fire(x: np.ndarray, shortcut: np.ndarray, cell: np.ndarray, spikes: np.ndarray, states: np.ndarray) -> None:
    """Write the spikes that `cell[0] * x + cell[1] + shortcut` causes in neurons whose constants are `cell[2:]`.

    `states` is (threads, 2, variables, tile) of scratch.
    """
    parts, _, _, tile = states.shape
    for part in prange(parts):
        own = states[part]
        for start in _tiles(x.shape[1], tile, part, parts):
            span = slice(start, start + tile)
            _clear(own[0])
            for step in range(len(x)):
                membrane, row = own[(step + 1) % 2, 0], spikes[step, span]
                _charge(own[(step + 1) % 2], own[step % 2], x[step, span], shortcut[step, span], cell)
                for k in range(len(row)):
                    _put(row, k, _ONE if membrane[k] > _ONE else _ZERO)


@njit
def _clear(state: np.ndarray) -> None:
    state[:] = 0


@njit(error_model="numpy")
def _step_back(state: np.ndarray, later: np.ndarray, of_spikes: Any, sums: Any, cell: Any, surrogate: Any) -> None:
    """Turn `later`, the gradient of the next step's state, into that of `state`, and add the constants' to `sums`."""
    width, peak, temperature, floor = surrogate
    u, of_u, decay, of_decay = state[0], later[0], cell[2], sums[2]
    if len(state) == 1:
        for k in range(len(of_spikes)):
            kept = _ZERO if u[k] > _ONE else of_u[k]
            of_decay[k] += kept * u[k]
            through_spike = _get(of_spikes, k) - decay[k] * of_u[k] * u[k]
            of_u[k] = decay[k] * kept + through_spike * _slope(u[k] - _ONE, width, peak, temperature, floor)
        return
    w, of_w, slow_decay, coupling, of_slow_decay, of_coupling = state[1], later[1], cell[3], cell[4], sums[3], sums[4]
    for k in range(len(of_spikes)):
        of_w[k] = slow_decay[k] * of_w[k] - of_u[k]  # of the next step's w, which acts on that step's u
        of_slow_decay[k] += of_w[k] * w[k]
    for k in range(len(of_spikes)):
        of_decay[k] += of_u[k] * _after_spike(u[k])
        of_coupling[k] += of_w[k] * _after_spike(u[k])
    for k in range(len(of_spikes)):
        of_u[k] = decay[k] * of_u[k] + coupling[k] * of_w[k]
    for k in range(len(of_spikes)):
        of_u[k] += (_get(of_spikes, k) - of_u[k]) * _slope(u[k] - _ONE, width, peak, temperature, floor)


@_kernel
def backpropagate(
    x: np.ndarray,
    shortcut: np.ndarray,
    cell: np.ndarray,
    surrogate: np.ndarray,
    of_spikes: np.ndarray,
    of_input: np.ndarray,
    sums: np.ndarray,
    states: np.ndarray,
) -> None:
    """Write g, the gradient of the neurons' input, and add g, g·x and the constants' gradients into `sums`.

    `sums` is (threads, len(cell), tile), and `states` (threads, steps + 2, variables, tile) zeros.
    """
    parts, _, _, tile = states.shape
    for part in prange(parts):
        own, later, first, second = states[part], states[part, -1, 0], sums[part, 0], sums[part, 1]
        for start in _tiles(x.shape[1], tile, part, parts):
            span = slice(start, start + tile)
            for step in range(len(x)):
                _charge(own[step + 1], own[step], x[step, span], shortcut[step, span], cell)
            _clear(own[-1])
            for step in range(len(x) - 1, -1, -1):
                _step_back(own[step + 1], own[-1], of_spikes[step, span], sums[part], cell, surrogate)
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
