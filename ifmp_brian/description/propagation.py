"""Exact margin propagation: what every spiking unit should compute."""

import numpy as np
from numba import njit
from numpy.typing import ArrayLike

from ifmp_brian.validation import check_number, real_array

_COLUMNS = 64


def margin_propagation(x: ArrayLike, gamma: float) -> np.ndarray:
    """The z for which `sum(max(x - z, 0)) == gamma`, over the last axis of `x`.

    An entry of minus infinity, the logarithm of 0, takes no part.
    """
    check_number("gamma", gamma)
    values = real_array("x", x, log_zero=True)
    if values.ndim == 0 or values.shape[-1] == 0:
        raise ValueError(f"x needs at least one value along its last axis, but has shape {values.shape}")
    rows = np.ascontiguousarray(values).reshape(-1, values.shape[-1])
    return _by_rows(rows, float(gamma)).reshape(values.shape[:-1])[()]


@njit(cache=True, nogil=True)
def _by_rows(rows: np.ndarray, gamma: float) -> np.ndarray:
    z = np.empty(len(rows))
    width = max(1, min(_COLUMNS, len(rows)))
    terms, top, work = np.zeros((rows.shape[1], width)), np.zeros(width), np.empty((4, width))
    for start in range(0, len(rows), width):
        count = min(width, len(rows) - start)
        for b in range(count):
            row, highest = rows[start + b], -np.inf
            for value in row:
                highest = max(highest, value)
            top[b] = highest
            # Measuring from the top keeps a small gamma from vanishing beside large values.
            for k in range(len(row)):
                terms[k, b] = row[k] - highest if highest > -np.inf else 0.0
        settle(terms, gamma, work)
        for b in range(count):
            z[start + b] = top[b] + work[0, b]
    return z


@njit(cache=True, nogil=True, error_model="numpy")
def settle(terms: np.ndarray, gamma: float, work: np.ndarray) -> None:
    """Margin propagation down each column of `terms`. Leaves z in `work[0]`, and in `work[1]` the
    number of terms above it; `work` has four rows.

    The sum is convex and piecewise linear in z, so Newton's method from below reaches the exact root,
    in a few sweeps and without a sort.
    """
    size, width = terms.shape
    z, active, excess, before = work[0], work[1], work[2], work[3]
    zero, one = work.dtype.type(0), work.dtype.type(1)
    for b in range(width):
        z[b], excess[b], before[b] = terms[0, b], zero, size + 1
    for k in range(size):
        row = terms[k]
        for b in range(width):
            z[b] = row[b] if row[b] > z[b] else z[b]
            excess[b] += row[b]
    for b in range(width):
        z[b] = max(z[b] - gamma, (excess[b] - gamma) / size)
    moving = 1
    while moving:
        for b in range(width):
            excess[b] = active[b] = zero
        for k in range(size):
            row = terms[k]
            for b in range(width):
                above = row[b] - z[b]
                excess[b] += above if above > zero else zero
                active[b] += one if above > zero else zero
        moving = 0
        for b in range(width):
            active[b] = max(active[b], one)
            z[b] += (excess[b] - gamma) / active[b]
            moving += active[b] < before[b]
            before[b] = min(active[b], before[b])
