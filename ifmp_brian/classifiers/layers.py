"""A layer of IFMP units on a batch, forwards and backwards: the twin that training differentiates.

Arrays have the batch on their last axis, along which the loops vectorise.
"""

import numpy as np
from numba import njit

from ifmp_brian.description.propagation import settle
from ifmp_brian.description.topology import cascade


def cascade_pairs(fan_in: int, topology: str) -> np.ndarray:
    """The two inputs of each stage of `margin`'s cascade. Stage s has the number `fan_in + s`."""
    pairs: list[tuple[int, int]] = []

    def stage(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        pairs.extend(zip(a, b, strict=True))
        return fan_in + np.arange(len(pairs) - len(a), len(pairs))

    if topology != "parallel":
        cascade(np.arange(fan_in), topology, stage, np.concatenate)
    return np.array(pairs, dtype=np.int64).reshape(-1, 2)


@njit(cache=True, nogil=True, error_model="numpy")
def forward(x: np.ndarray, weights: np.ndarray, gamma: float, pairs: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """`z[u] = margin(weights[u] + x)`, (units, batch), for x of shape (fan-in, batch).

    Unless it is empty, `shares` (units, fan-in, batch) receives the derivative of z by each term.
    """
    units, fan_in = weights.shape
    batch = x.shape[1]
    if fan_in != len(x):
        raise ValueError("the shape of a layer's weights does not fit its input")
    z, work = np.empty((units, batch), x.dtype), np.empty((4, batch), x.dtype)
    nodes = np.empty((fan_in + len(pairs), batch), x.dtype)
    slopes = np.empty_like(nodes)
    zero, half, one, gamma = x.dtype.type(0), x.dtype.type(0.5), x.dtype.type(1), x.dtype.type(gamma)
    for u in range(units):
        for k in range(fan_in):
            term, source, weight = nodes[k], x[k], weights[u, k]
            for b in range(batch):
                term[b] = source[b] + weight
        if len(pairs) == 0:
            settle(nodes, gamma, work)
            level, each = work[0], work[1]
            for b in range(batch):
                z[u, b], each[b] = level[b], one / each[b]
            for k in range(fan_in if len(shares) else 0):
                term, share = nodes[k], shares[u, k]
                for b in range(batch):
                    share[b] = each[b] * (one if term[b] > level[b] else zero)
            continue
        for s in range(len(pairs)):
            left, right, lifted = nodes[pairs[s, 0]], nodes[pairs[s, 1]], nodes[fan_in + s]
            for b in range(batch):
                lifted[b] = max(left[b], right[b], half * (left[b] + right[b] + gamma))
        for b in range(batch):
            z[u, b], slopes[-1, b] = nodes[-1, b] - gamma, one
        for s in range(len(pairs) - 1 if len(shares) else -1, -1, -1):
            i, j = pairs[s]
            left, right, slope = nodes[i], nodes[j], slopes[fan_in + s]
            to_left = shares[u, i] if i < fan_in else slopes[i]
            to_right = shares[u, j] if j < fan_in else slopes[j]
            for b in range(batch):
                lead = left[b] - right[b]
                part = slope[b] * (one if lead >= gamma else zero if lead <= -gamma else half)
                to_left[b], to_right[b] = part, slope[b] - part
    return z


@njit(cache=True, nogil=True, fastmath=True)
def weight_gradient(shares: np.ndarray, upstream: np.ndarray, gradient: np.ndarray) -> None:
    """Fill `gradient` (units, fan-in), given the loss's (units, batch) derivative by the layer's output."""
    for u in range(shares.shape[0]):
        pull = upstream[u]
        for k in range(shares.shape[1]):
            share, total = shares[u, k], shares.dtype.type(0)
            for b in range(len(share)):
                total += share[b] * pull[b]
            gradient[u, k] = total


@njit(cache=True, nogil=True, fastmath=True)
def input_gradient(shares: np.ndarray, upstream: np.ndarray) -> np.ndarray:
    """The loss's (fan-in, batch) derivative by the layer's input."""
    gradient = np.zeros(shares.shape[1:], shares.dtype)
    for u in range(shares.shape[0]):
        pull = upstream[u]
        for k in range(shares.shape[1]):
            share, total = shares[u, k], gradient[k]
            for b in range(len(share)):
                total[b] += share[b] * pull[b]
    return gradient
