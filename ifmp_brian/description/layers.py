"""A layer of IFMP units on a batch, forwards and backwards: the twin that training differentiates.

Samples come in blocks of `LANES`, which lie on an array's last axis and fill the processor's vectors.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from numba import njit

from ifmp_brian.description.propagation import EXACT, settle
from ifmp_brian.description.topology import cascade
from ifmp_brian.host.cores import core_count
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

GAMMA_FOR_A_TERM = 0.15  # in a `product`, by default
_BLOCKS_AT_ONCE = 4  # in the backward pass; their sums share one reduction across the lanes
_TERMS_FOR_A_THREAD, _TERMS_AT_ONCE = 1_000_000, 50_000_000


class Layer(NamedTuple):
    """`z[u] = margin(weights[u] + x)`."""

    weights: np.ndarray  # (units, fan-in)
    gamma: float
    pairs: np.ndarray = np.zeros((0, 2), np.int64)  # the cascade's stages; none for parallel units
    mirrored: bool = False  # whether parallel units also take each term's negative
    sweeps: int = EXACT


def cascade_pairs(fan_in: int, topology: str) -> np.ndarray:
    """The two inputs of each stage of `margin`'s cascade. Stage s has the number `fan_in + s`."""
    pairs: list[tuple[int, int]] = []

    def stage(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        pairs.extend(zip(a, b, strict=True))
        return fan_in + np.arange(len(pairs) - len(a), len(pairs))

    if topology != "parallel":
        cascade(np.arange(fan_in), topology, stage, np.concatenate)
    return np.array(pairs, dtype=np.int64).reshape(-1, 2)


@njit(cache=True, nogil=True)
def to_blocks(rows: np.ndarray, signs: int = 1) -> np.ndarray:
    """(samples, n) as (blocks, n, LANES), filled up with zeros. With two `signs`, each block's negative follows it."""
    blocks = np.zeros((-(-len(rows) // LANES) * signs, rows.shape[1], LANES), rows.dtype)
    for sample in range(len(rows)):
        block, lane = sample // LANES * signs, sample % LANES
        for k in range(rows.shape[1]):
            blocks[block, k, lane] = rows[sample, k]
        for k in range(rows.shape[1] * (signs - 1)):
            blocks[block + 1, k, lane] = -rows[sample, k]
    return blocks


def to_rows(blocks: np.ndarray, samples: int) -> np.ndarray:
    return blocks.swapaxes(1, 2).reshape(-1, blocks.shape[1])[:samples]


@njit(cache=True, nogil=True)
def subtract_signs(blocks: np.ndarray, rows: np.ndarray) -> None:
    """Fill (samples, n) `rows` with each block less the one that follows it."""
    for sample in range(len(rows)):
        block, lane = sample // LANES * 2, sample % LANES
        for k in range(rows.shape[1]):
            rows[sample, k] = blocks[block, k, lane] - blocks[block + 1, k, lane]


@njit(cache=True, nogil=True)
def product(rows: np.ndarray, layer: Layer, result: np.ndarray) -> np.ndarray:
    """Fill `result` with a mirrored layer's `z(x) - z(-x)`, which stands in for `x @ weights.T`.

    Returns what `forward` found.
    """
    found = forward(to_blocks(rows, 2), layer)
    subtract_signs(found[:, :, 0], result)
    return found


def in_shares(function: Callable[[np.ndarray], np.ndarray], samples: np.ndarray, terms: int) -> np.ndarray:
    """`function(samples)`, which takes `terms` for each: a few at a time, and on all cores if that pays."""
    threads = max(1, min(len(samples) * terms // _TERMS_FOR_A_THREAD, core_count()))
    step = LANES * -(-min(-(-len(samples) // threads), _TERMS_AT_ONCE // terms + 1) // LANES)
    if step >= len(samples):
        return function(samples)
    with ThreadPoolExecutor(threads) as pool:
        return np.concatenate(list(pool.map(function, np.split(samples, range(step, len(samples), step)))))


@njit(cache=True, nogil=True, error_model="numpy")
def forward(x: np.ndarray, layer: Layer) -> np.ndarray:
    """For x of shape (blocks, fan-in, LANES), what `settle` finds: (blocks, units, 3, LANES), with z first."""
    weights, real = layer.weights, x.dtype.type
    units, fan_in = weights.shape
    if fan_in != x.shape[1]:
        raise ValueError("the shape of a layer's weights does not fit its input")
    found, terms = np.empty((len(x), units, 3, LANES), x.dtype), np.empty((2 * fan_in, LANES), x.dtype)
    zero = fill(real(0))
    for b in range(len(x)):
        for u in range(units):
            at = (b * units + u) * 3 * LANES
            if len(layer.pairs):
                _climb(x[b], weights[u], layer.gamma, layer.pairs, terms)
                store(found, at, subtract(load(terms, (2 * fan_in - 2) * LANES), fill(real(layer.gamma))))
                continue
            for k in range(fan_in):
                term = add(load(x, (b * fan_in + k) * LANES), fill(weights[u, k]))
                store(terms, k * LANES, maximum(term, subtract(zero, term)) if layer.mirrored else term)
            # Of a term and its negative, the lower one counts only if z is below 0, which is rare.
            for size in range(fan_in, 2 * fan_in + 1, fan_in):
                for k in range(fan_in, size):
                    store(terms, k * LANES, subtract(zero, load(terms, (k - fan_in) * LANES)))
                settle(terms, size, layer.gamma, layer.sweeps, found, at)
                if not (layer.mirrored and total(exceeds(zero, load(found, at + LANES)))):
                    break
    return found


@njit(cache=True, nogil=True, error_model="numpy")
def backward(x: np.ndarray, layer: Layer, found: np.ndarray, upstream: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The loss's derivatives by `x` and by the weights, given its (blocks, units, LANES) derivative by z."""
    by_x, by_weights = np.zeros_like(x), np.zeros_like(layer.weights)
    if len(layer.pairs):
        _descend(x, layer, upstream, by_x, by_weights)
        return by_x, by_weights
    weights, zero, pulls = layer.weights, fill(x.dtype.type(0)), np.empty((_BLOCKS_AT_ONCE, 2, LANES), x.dtype)
    units, fan_in = weights.shape
    for first in range(0, len(x), _BLOCKS_AT_ONCE):
        count = min(_BLOCKS_AT_ONCE, len(x) - first)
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
                    if layer.mirrored:
                        share = subtract(share, where_above(subtract(zero, term), level, pull, zero))
                    store(by_x, at, add(load(by_x, at), share))
                    summed = add(summed, share)
                by_weights[u, k] += total(summed)
    return by_x, by_weights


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


@njit(cache=True, nogil=True)
def _descend(x: np.ndarray, layer: Layer, upstream: np.ndarray, by_x: np.ndarray, by_weights: np.ndarray) -> None:
    """`backward` for cascades."""
    real, pairs, (units, fan_in) = x.dtype.type, layer.pairs, layer.weights.shape
    zero, half, gamma = fill(real(0)), fill(real(0.5)), fill(real(layer.gamma))
    nodes = np.empty((2 * fan_in - 1, LANES), x.dtype)
    slopes = np.empty_like(nodes)
    for b in range(len(x)):
        for u in range(units):
            _climb(x[b], layer.weights[u], layer.gamma, pairs, nodes)
            store(slopes, (len(nodes) - 1) * LANES, load(upstream, (b * units + u) * LANES))
            for s in range(len(pairs) - 1, -1, -1):
                i, j, slope = pairs[s, 0] * LANES, pairs[s, 1] * LANES, load(slopes, (fan_in + s) * LANES)
                lead = subtract(load(nodes, i), load(nodes, j))
                part = where_above(
                    lead, gamma, slope, where_above(subtract(zero, lead), gamma, zero, multiply(half, slope))
                )
                store(slopes, i, part)
                store(slopes, j, subtract(slope, part))
            for k in range(fan_in):
                at, share = (b * fan_in + k) * LANES, load(slopes, k * LANES)
                store(by_x, at, add(load(by_x, at), share))
                by_weights[u, k] += total(share)
