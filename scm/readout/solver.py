"""Spike Count Maximization (Tang et al., Eq. 15-19) without the auxiliary variables.

Let X be the features with a column of ones and Y the ±1 labels, a column for each class. Labels square
to 1, so all classes share G = XᵀX and one Cholesky factor. Eq. 18 gives u = a + r, where a = Y∘XZ − β/ρ
and r lifts those a that lie just below the margin onto it. Eq. 17 then reads

    Z ← (γD + ρG + λI)⁻¹ (ρ(GZ + Xᵀ(Y∘r)) + λZ),

which is one pass over the features. From z = u = 0, the first right-hand side is βXᵀY.
"""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve

from ifmp_brian.progress import progress_bar
from ifmp_brian.validation import check_count, check_number
from scm.readout.gram import moments
from scm.readout.ranks import add_up
from scm.readout.samples import Samples
from scm.readout.sweep import sweep
from scm.readout.threads import one_blas_thread, spread
from scm.scores import Scores, tally

PROXIMITY = 1e-6  # the paper's λ
_WIDE = 2048  # features; past this, a Gram matrix for each core takes too much memory, so BLAS shares one out


@dataclass(frozen=True)
class History:
    """The fit after each update of z and then u, on the training data. Losses are summed over the classes."""

    penalty: np.ndarray  # Eq. 15
    objective: np.ndarray  # Eq. 13: the regulariser, plus the steps that fall short of the margin
    regulariser: np.ndarray  # γ/2 ‖w‖²
    accuracy: np.ndarray  # as Scores.accuracy
    coef: np.ndarray  # (updates, classes, d)
    intercept: np.ndarray  # (updates, classes)


def solve(samples: Samples, gammas: Sequence[float], rho: float, beta: float, updates: int) -> list[History]:
    """Apply Eq. 17-18 `updates` times for each γ. All share the Gram matrix and the passes over the features."""
    for gamma in gammas:
        check_number("gamma", gamma)
    check_number("rho", rho)
    check_number("beta", beta, zero=True)
    check_count("max_iter", updates)
    if len(samples.classes) < 2:
        raise ValueError("the labels must hold at least two classes")
    with progress_bar("Fitting readout", updates + 1, "pass") as bar:
        with nullcontext() if samples.width > _WIDE else one_blas_thread():
            gram, class_sums = _moments(samples)
            factors = [_factor(gram, gamma, rho) for gamma in gammas]
        bar.update()
        right = np.array([beta * (2 * class_sums - class_sums.sum(axis=0))] * len(gammas))
        records = []
        with one_blas_thread():
            for remaining in reversed(range(updates)):
                z = np.array([cho_solve(f, b.T, check_finite=False).T for f, b in zip(factors, right, strict=True)])
                lifts, losses, accuracy = _pass(samples, z, rho, beta, lift=remaining > 0)
                right = rho * (z @ gram + lifts) + PROXIMITY * z
                regulariser = np.divide(gammas, 2) * np.square(z[..., :-1]).sum(axis=(1, 2))
                records.append((*(losses + regulariser), regulariser, accuracy, z[..., :-1], z[..., -1]))
                bar.update()
    return [
        History(*(np.array([step[g] for step in field]) for field in zip(*records, strict=True)))
        for g in range(len(gammas))
    ]


def tally_readouts(spike_counts: np.ndarray, potential: np.ndarray, targets: np.ndarray, classes: int) -> np.ndarray:
    """A tally for each of the readouts whose neurons lie side by side in (N, neurons) responses."""
    counts, potential = (array.reshape(len(array), -1, classes).swapaxes(0, 1) for array in (spike_counts, potential))
    return tally(counts, potential, targets)


def _moments(samples: Samples) -> tuple[np.ndarray, np.ndarray]:
    """XᵀX, and the sum of X's rows in each class."""
    size, classes = samples.width + 1, len(samples.classes)
    total, work = np.zeros((size + classes,) * 2), partial(moments, classes=classes)
    for piece in samples.read(classes):
        for part in [work(*piece)] if samples.width > _WIDE else spread(work, *piece):
            total += part
    total = add_up(total, samples.distributed)
    if not np.isfinite(total).all():
        raise ValueError("features hold NaN, infinity, or values too large to square")
    return np.where(np.tri(size, dtype=bool), total[:size, :size].T, total[:size, :size]), total[:size, size:].T.copy()


def _factor(gram: np.ndarray, gamma: float, rho: float) -> tuple[np.ndarray, bool]:
    left = rho * gram
    left[np.diag_indices_from(left)] += np.append(np.full(len(gram) - 1, gamma), 0.0) + PROXIMITY
    try:
        return cho_factor(left.T, overwrite_a=True)
    except LinAlgError:
        raise ValueError(f"gamma {gamma:g} is lost in rounding beside features this large: scale them down") from None


def _pass(samples: Samples, z: np.ndarray, rho: float, beta: float, lift: bool) -> tuple[np.ndarray, ...]:
    """For each γ, over all samples: (Y∘r)ᵀX, the two losses, and the accuracy."""
    readouts, classes, _ = z.shape
    lifts, losses, tallies = np.zeros(z.shape), np.zeros((2, readouts)), np.zeros((readouts, 6), np.int64)
    for piece, targets in samples.read(readouts * classes):
        result = sweep(piece, targets, z, rho, beta, lift=lift)
        lifts += result.lifts.reshape(z.shape)
        losses += result.losses.reshape(2, readouts, classes).sum(axis=2)
        tallies += tally_readouts(result.spike_counts, result.potential, targets, classes)
    lifts, losses, tallies = (add_up(total, samples.distributed) for total in (lifts, losses, tallies))
    return lifts, losses, np.array([Scores.from_tally(row).accuracy for row in tallies])
