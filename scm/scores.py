"""Decisions and accuracy from a readout's spikes and membrane potentials."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ifmp_brian.decision import checked_evidence, leading
from ifmp_brian.decision import decide as decide


@dataclass(frozen=True)
class Scores:
    samples: int
    spike_accuracy: float  # the right class fired strictly the most, so a tie or silence is wrong
    mp_accuracy: float  # the right class has strictly the highest summed membrane potential
    ties: int  # samples where two classes share the highest count above 0
    silent: int  # samples where no class fired
    accuracy: float  # `decide` chose the right class, and did not have to draw lots

    @classmethod
    def from_tally(cls, totals: np.ndarray) -> Self:
        samples, by_spikes, by_potential, ties, silent, decided = map(int, totals)
        return cls(samples, by_spikes / samples, by_potential / samples, ties, silent, decided / samples)


def score(spike_counts: np.ndarray, potential: np.ndarray, targets: np.ndarray) -> Scores:
    """Score (N, classes) counts and potentials against (N,) class numbers."""
    spike_counts, potential = checked_evidence(spike_counts, potential)
    targets, (samples, classes) = np.asarray(targets), potential.shape
    if not samples or targets.shape != (samples,) or not np.isin(targets, np.arange(classes)).all():
        raise ValueError(f"targets must be one class number from 0 to {classes - 1} for each of one or more samples")
    return Scores.from_tally(tally(spike_counts.T, potential.T, targets))


def tally(spike_counts: np.ndarray, potential: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The fields of `Scores` as counts, which add up over batches: (classes, ..., N) evidence gives (..., 6)."""
    # NumPy reduces over a short axis several times as quickly when that axis is outermost.
    spike_counts, potential = np.ascontiguousarray(spike_counts), np.ascontiguousarray(potential)
    right = np.equal.outer(np.indices(potential.shape[:-1])[0], targets)
    most = spike_counts.max(axis=0)
    busiest, fired = spike_counts == most, most > 0
    outcomes = (
        np.ones_like(fired),
        (busiest == right).all(axis=0) & fired,
        ((potential == potential.max(axis=0)) == right).all(axis=0),
        (busiest.sum(axis=0) > 1) & fired,
        ~fired,
        (leading(spike_counts, potential)[0] == right).all(axis=0),
    )
    return np.stack(outcomes, axis=-2).sum(axis=-1)
