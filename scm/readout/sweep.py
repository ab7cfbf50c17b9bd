"""One pass of readout neurons over features: their spikes, and what Eq. 18 adds to the next update."""

from typing import NamedTuple

import numpy as np
from numba import njit

from scm.readout.threads import spread

MARGIN = 1.0  # the paper's V_th
_TILE = 32  # rows, which stay in the cache for both matrix products


class Sweep(NamedTuple):
    spike_counts: np.ndarray  # (N, neurons)
    potential: np.ndarray  # (N, neurons)
    lifts: np.ndarray  # (neurons, d + 1): (Y∘r)ᵀX
    losses: np.ndarray  # (2, neurons): Eq. 15 and Eq. 13, without the regulariser


def sweep(
    piece: np.ndarray, targets: np.ndarray, z: np.ndarray, rho: float = 1.0, beta: float = 0.0, *, lift: bool = False
) -> Sweep:
    """Run the readouts `z`, (..., classes, d + 1), over (N, T, d) features. `lifts` stays 0 unless `lift`."""
    neurons = z.reshape(-1, z.shape[-1])
    weights, bias, owners = neurons[:, :-1].copy(), neurons[:, -1].copy(), np.arange(len(neurons)) % z.shape[-2]

    def work(share: np.ndarray, labels: np.ndarray) -> Sweep:
        counts, potential = np.zeros((2, len(share), len(neurons)))
        result = Sweep(counts, potential, np.zeros(neurons.shape), np.zeros((2, len(neurons))))
        rows = share.reshape(-1, share.shape[2])
        _sweep(rows, labels, weights, bias, owners, float(rho), float(beta), lift, *result)
        return result

    counts, potential, lifts, losses = zip(*spread(work, piece, targets), strict=True)
    return Sweep(np.concatenate(counts), np.concatenate(potential), np.sum(lifts, axis=0), np.sum(losses, axis=0))


@njit(cache=True, nogil=True)
def _sweep(rows, targets, weights, bias, owners, rho, beta, lift, counts, potential, lifts, losses):  # type: ignore[no-untyped-def]
    neurons, width = weights.shape
    steps, lowest = len(rows) // len(targets), MARGIN - np.sqrt(2 / rho)
    tile, drives, product = np.empty((_TILE, width)), np.empty((_TILE, neurons)), np.empty((neurons, width))
    for start in range(0, len(rows), _TILE):
        size = min(_TILE, len(rows) - start)
        x, drive = tile[:size], drives[:size]
        for n in range(size):
            row = rows[start + n]
            for j in range(width):
                x[n, j] = row[j]
        np.dot(x, weights.T, drive)
        for n in range(size):
            sample = (start + n) // steps
            for k in range(neurons):
                f = drive[n, k] + bias[k]
                sign = 2.0 * (targets[sample] == owners[k]) - 1.0
                a = sign * f - beta / rho
                r = max(MARGIN - a, 0.0) * (a > lowest)
                counts[sample, k] += f > 0
                potential[sample, k] += f
                losses[0, k] += (a <= lowest) + rho / 2 * r * r
                losses[1, k] += sign * f < MARGIN
                drive[n, k] = sign * r
                lifts[k, width] += sign * r
        if lift:
            np.dot(drive.T, x, product)
            for k in range(neurons):
                for j in range(width):
                    lifts[k, j] += product[k, j]
