"""One pass of readout neurons over features: their spikes, and what Eq. 18 adds to the next update."""

from typing import NamedTuple

import numpy as np

from ifmp_brian.host.lanes import LANES, aligned
from scm.readout.features import is_binary
from scm.readout.kernels import Ledger, sweep_dense, sweep_spikes
from scm.scores import tally

_DENSE_TILE = 96  # rows, which stay in the cache for both matrix products


class Sweep(NamedTuple):
    spike_counts: np.ndarray  # (N, readouts, classes)
    potential: np.ndarray
    lifts: np.ndarray  # (readouts, classes, d + 1): (Y∘r)ᵀX
    losses: np.ndarray  # (2, readouts): Eq. 15 and Eq. 13, without the regulariser

    def tally(self, targets: np.ndarray) -> np.ndarray:
        """(readouts, 6) counts for `Scores`."""
        return tally(self.spike_counts.T, self.potential.T, targets)


def padded_size(neurons: int, inputs: int) -> tuple[int, int]:
    """The kernels take whole vectors of neurons, and whole cache lines of inputs, of which the last is always 0."""
    return -(-neurons // LANES) * LANES, inputs // 8 * 8 + 8


def sweep(
    z: np.ndarray, piece: np.ndarray, targets: np.ndarray, rho: float = 1.0, beta: float = 0.0, *, lift: bool = False
) -> Sweep:
    """Run `z`, (readouts, classes, d + 1), over (N, T, d) features. `lifts` is found only if `lift`."""
    readouts, classes, size = z.shape
    neurons, rows = readouts * classes, piece.reshape(-1, size - 1)
    lanes, inputs = padded_size(neurons, size)
    weights, lifts = aligned(2, lanes, inputs)
    weights[:neurons, :size] = z.reshape(neurons, size)
    owners, (counts, potential), losses = aligned(lanes), aligned(2, len(piece), lanes), aligned(2, lanes)
    owners[:] = np.arange(lanes) % classes
    ledger = Ledger(piece.shape[1], float(rho), float(beta), targets, owners, counts, potential, losses)
    done = 0
    if is_binary(rows[0]):
        table, sums = aligned(2, lanes // LANES, inputs, LANES)
        table[:] = weights.reshape(-1, LANES, inputs).swapaxes(1, 2)
        done = sweep_spikes(rows, table, ledger, lift, sums)
        lifts[:] = sums.swapaxes(1, 2).reshape(lifts.shape)
    if done < len(rows):
        tile, product = aligned(_DENSE_TILE, inputs), aligned(neurons, inputs)
        sweep_dense(rows, done, weights[:neurons], ledger, lift, lifts, tile, product)
    counts, potential, losses = (a[:, :neurons].reshape(-1, readouts, classes) for a in (counts, potential, losses))
    return Sweep(counts, potential, lifts[:neurons, :size].reshape(z.shape), losses.sum(axis=2))
