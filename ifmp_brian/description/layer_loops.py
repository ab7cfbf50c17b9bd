"""The Numba loops behind `layers`. Arrays are contiguous, with `LANES` samples on their last axis.

They allocate nothing and hardly call each other: Numba would compile each allocation anew, and each callee again within
its caller, and a first fit would take three times as long.
"""

from typing import Any

import numpy as np
from numba import njit

from ifmp_brian.description.propagation import settle
from ifmp_brian.host.lanes import (
    LANES,
    add,
    divide,
    exceeds,
    fill,
    load,
    maximum,
    multiply,
    store,
    subtract,
    total,
    where_above,
)

BLOCKS_AT_ONCE = 4  # in the backward pass; their sums share one reduction across the lanes
_loop: Any = njit(cache=True, nogil=True, error_model="numpy")


@_loop
def fill_blocks(rows: np.ndarray, signs: int, blocks: np.ndarray) -> None:
    """With two `signs`, each block's negative follows it."""
    for sample in range(len(rows)):
        block, lane = sample // LANES * signs, sample % LANES
        for k in range(rows.shape[1]):
            blocks[block, k, lane] = rows[sample, k]
        for k in range(rows.shape[1] * (signs - 1)):
            blocks[block + 1, k, lane] = -rows[sample, k]


@_loop
def subtract_signs(blocks: np.ndarray, rows: np.ndarray) -> None:
    """Fill (samples, n) `rows` with each block less the one that follows it."""
    for sample in range(len(rows)):
        block, lane = sample // LANES * 2, sample % LANES
        for k in range(rows.shape[1]):
            rows[sample, k] = blocks[block, k, lane] - blocks[block + 1, k, lane]


@_loop
def forward_units(
    x: np.ndarray, weights: np.ndarray, gamma: float, mirrored: bool, sweeps: int, found: np.ndarray, terms: np.ndarray
) -> None:
    """`terms` is scratch for twice the fan-in."""
    (units, fan_in), zero = weights.shape, fill(x.dtype.type(0))
    for b in range(len(x)):
        for u in range(units):
            at = (b * units + u) * 3 * LANES
            for k in range(fan_in):
                term = add(load(x, (b * fan_in + k) * LANES), fill(weights[u, k]))
                store(terms, k * LANES, maximum(term, subtract(zero, term)) if mirrored else term)
            # Of a term and its negative, the lower one counts only if z is below 0, which is rare.
            for size in range(fan_in, 2 * fan_in + 1, fan_in):
                for k in range(fan_in, size):
                    store(terms, k * LANES, subtract(zero, load(terms, (k - fan_in) * LANES)))
                settle(terms, size, gamma, sweeps, found, at)
                if not (mirrored and total(exceeds(zero, load(found, at + LANES)))):
                    break


@_loop
def backward_units(
    x: np.ndarray,
    weights: np.ndarray,
    mirrored: bool,
    found: np.ndarray,
    upstream: np.ndarray,
    by_x: np.ndarray,
    by_weights: np.ndarray,
    pulls: np.ndarray,
) -> None:
    """Add to `by_x` and `by_weights`. `pulls` is scratch for twice `BLOCKS_AT_ONCE`."""
    (units, fan_in), zero = weights.shape, fill(x.dtype.type(0))
    for first in range(0, len(x), BLOCKS_AT_ONCE):
        count = min(BLOCKS_AT_ONCE, len(x) - first)
        for u in range(units):
            # z is the mean of the terms above the level, less a constant.
            for b in range(count):
                at = ((first + b) * units + u) * LANES
                store(pulls, 2 * b * LANES, load(found, 3 * at + LANES))
                store(pulls, (2 * b + 1) * LANES, divide(load(upstream, at), load(found, 3 * at + 2 * LANES)))
            for k in range(fan_in):
                weight, summed = fill(weights[u, k]), zero
                for b in range(count):
                    at = ((first + b) * fan_in + k) * LANES
                    term, level, pull = (
                        add(load(x, at), weight),
                        load(pulls, 2 * b * LANES),
                        load(pulls, (2 * b + 1) * LANES),
                    )
                    share = where_above(term, level, pull, zero)
                    if mirrored:
                        share = subtract(share, where_above(subtract(zero, term), level, pull, zero))
                    store(by_x, at, add(load(by_x, at), share))
                    summed = add(summed, share)
                by_weights[u, k] += total(summed)


@njit(cache=True, nogil=True, forceinline=True)
def _climb(x: np.ndarray, weights: np.ndarray, gamma: float, pairs: np.ndarray, nodes: np.ndarray) -> None:
    """Fill `nodes` with one unit's terms, and then with each stage's output plus gamma."""
    half, lift = fill(x.dtype.type(0.5)), fill(x.dtype.type(gamma))
    for k in range(len(weights)):
        store(nodes, k * LANES, add(load(x, k * LANES), fill(weights[k])))
    for s in range(len(pairs)):
        left, right = load(nodes, pairs[s, 0] * LANES), load(nodes, pairs[s, 1] * LANES)
        both = multiply(half, add(add(left, right), lift))
        store(nodes, (len(weights) + s) * LANES, maximum(maximum(left, right), both))


@_loop
def forward_cascades(
    x: np.ndarray, weights: np.ndarray, gamma: float, pairs: np.ndarray, found: np.ndarray, nodes: np.ndarray
) -> None:
    """`nodes` is scratch for twice the fan-in."""
    units, fan_in = weights.shape
    for b in range(len(x)):
        for u in range(units):
            _climb(x[b], weights[u], gamma, pairs, nodes)
            z = subtract(load(nodes, (2 * fan_in - 2) * LANES), fill(x.dtype.type(gamma)))
            store(found, (b * units + u) * 3 * LANES, z)


@_loop
def backward_cascades(
    x: np.ndarray,
    weights: np.ndarray,
    gamma: float,
    pairs: np.ndarray,
    upstream: np.ndarray,
    by_x: np.ndarray,
    by_weights: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """Add to `by_x` and `by_weights`. `scratch` has two rows, each for a cascade's terms and stages."""
    real, (units, fan_in), nodes, slopes = x.dtype.type, weights.shape, scratch[0], scratch[1]
    zero, half, reach = fill(real(0)), fill(real(0.5)), fill(real(gamma))
    for b in range(len(x)):
        for u in range(units):
            _climb(x[b], weights[u], gamma, pairs, nodes)
            store(slopes, (len(nodes) - 1) * LANES, load(upstream, (b * units + u) * LANES))
            for s in range(len(pairs) - 1, -1, -1):
                i, j, slope = pairs[s, 0] * LANES, pairs[s, 1] * LANES, load(slopes, (fan_in + s) * LANES)
                lead = subtract(load(nodes, i), load(nodes, j))
                part = where_above(
                    lead, reach, slope, where_above(subtract(zero, lead), reach, zero, multiply(half, slope))
                )
                store(slopes, i, part)
                store(slopes, j, subtract(slope, part))
            for k in range(fan_in):
                at, share = (b * fan_in + k) * LANES, load(slopes, k * LANES)
                store(by_x, at, add(load(by_x, at), share))
                by_weights[u, k] += total(share)
