"""The GiniSVM quadratic program (Chakrabartty and Cauwenberghs, JMLR 8, 2007).

For one-hot labels y and a kernel matrix Q, over coefficients λ of shape (samples, classes):

    minimise    ½ Σ_c λ_cᵀ Q λ_c + entropy · C · Σ (y − λ / C)²
    subject to  λ ≤ C y,  each row of λ sums to 0,  each column of λ sums to 0.

P = y − λ / C are class probabilities, and equal max(f − z, 0) / (2 · entropy) for the scores f = Qλ + b:
reverse water-filling, which is margin propagation.
"""

import warnings

import numpy as np
from numba import njit
from sklearn.exceptions import ConvergenceWarning

from ifmp_brian.description.propagation import EXACT, settle
from ifmp_brian.host.lanes import LANES

_MAX_SWEEPS = 100_000
_SWEEPS_AT_ONCE = 20
_TOLERANCE = 1e-7


def solve_gini(kernel: np.ndarray, targets: np.ndarray, C: float, entropy: float) -> tuple[np.ndarray, np.ndarray, int]:
    """λ, the biases b, and the number of sweeps over the samples that it took.

    One sample's best probabilities, given the others', have a closed form, so samples are updated in turn.
    The column sums are held by an augmented Lagrangian, whose multipliers are the biases.
    """
    # Columns of λ sum to 0, so centring changes nothing but the conditioning.
    means = kernel.mean(axis=0)
    centred = kernel - means
    centred -= centred.mean(axis=1, keepdims=True)
    penalty = 0.1 * np.trace(centred) / len(kernel) + 1e-3 * entropy / C
    centred += penalty
    classes = targets.max() + 1
    coefficients, scores, bias = (
        np.zeros((len(kernel), classes)),
        np.zeros((classes, len(kernel))),
        np.zeros(classes),
    )
    rng, order = np.random.default_rng(0), np.tile(np.arange(len(kernel)), (_SWEEPS_AT_ONCE, 1))
    for sweeps in range(_SWEEPS_AT_ONCE, _MAX_SWEEPS + 1, _SWEEPS_AT_ONCE):  # noqa: B007
        moved = _sweep(centred, targets, rng.permuted(order, axis=1), C, entropy, bias, coefficients, scores)
        shift = penalty * coefficients.sum(axis=0)
        bias += shift
        if max(moved, np.abs(shift).max()) < _TOLERANCE * entropy:
            break
    else:
        warnings.warn(f"GiniSVM had not converged after {sweeps:,} sweeps: lower C", ConvergenceWarning, stacklevel=3)
    return coefficients, bias - means @ coefficients, sweeps


@njit(cache=True, nogil=True)
def _sweep(
    kernel: np.ndarray,
    targets: np.ndarray,
    orders: np.ndarray,
    C: float,
    entropy: float,
    bias: np.ndarray,
    coefficients: np.ndarray,
    scores: np.ndarray,
) -> float:
    """Update `coefficients` and `scores` (Qλ, transposed). Returns the last sweep's largest change in a score."""
    classes = len(bias)
    levels, work, moved = np.zeros((classes + LANES, 1)), np.empty((3, LANES)), 0.0
    for order in orders:
        moved = 0.0
        for n in order:
            row, water = kernel[n], kernel[n, n] * C + 2 * entropy
            for c in range(classes):
                levels[c, 0] = scores[c, n] + bias[c] + row[n] * (C * (c == targets[n]) - coefficients[n, c])
            settle(levels, classes, water, EXACT, work, 0)
            for c in range(classes):
                above = levels[c, 0] - work[0, 0]
                # A lone class has probability 1 exactly; rounding would make its sample a support vector.
                probability = 0.0 if above <= 0 else 1.0 if work[2, 0] == 1 else above / water
                change = C * ((c == targets[n]) - probability) - coefficients[n, c]
                if change != 0:
                    coefficients[n, c] = C * ((c == targets[n]) - probability)
                    moved, score = max(moved, abs(change) * water / C), scores[c]
                    for m in range(len(row)):
                        score[m] += change * row[m]
    return moved
