"""How a simulation approaches its twin as it runs for longer."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logsumexp
from scipy.stats import binomtest

from ifmp_brian.brian.stimulus import CODINGS, per_step
from ifmp_brian.classifiers.classifier import SpikingClassifier
from ifmp_brian.description.topology import LOG_SUM_GAMMA
from ifmp_brian.unit import IFMP
from ifmp_brian.validation import check_count, check_given, check_number

STEPS = (300, 1_000, 3_000, 10_000, 30_000, 100_000, 300_000)
_RESAMPLES = 1000


@dataclass(frozen=True)
class Convergence:
    """One unit's RMS errors over a batch, in spikes a step. Bands are 95 %, by resampling the batch."""

    coding: str
    topology: str
    gamma: float
    steps: np.ndarray
    spike_error: np.ndarray  # spikes against exact margin propagation, for each of `steps`
    spike_error_band: np.ndarray  # (2, len(steps))
    slope: float  # of log(spike_error) against log(steps), from the middle of `steps` on
    slope_band: tuple[float, float]
    approximation_error: float  # exact margin propagation against log-sum-exp, less their mean offset
    synaptic_events: np.ndarray  # of a sample, on average, for each of `steps`


@dataclass(frozen=True)
class AccuracyCurve:
    steps: np.ndarray
    accuracy: np.ndarray  # from spikes, for each of `steps`
    accuracy_band: np.ndarray  # (2, len(steps)): Wilson's 95 % interval
    agreement: np.ndarray  # with the twin
    twin_accuracy: float
    coding: str
    synaptic_events: np.ndarray  # of a sample, on average, for each of `steps`


def rate_convergence(
    rates: ArrayLike,
    steps: Sequence[int] = STEPS,
    codings: Sequence[str] = CODINGS,
    topologies: Sequence[str] = ("parallel",),
    gammas: Sequence[float] = (0.1,),
    gain: float | None = None,
    backend: str = "cpp",
    seed: int = 0,
    dt: Any = None,
) -> list[Convergence]:
    """Error against time for (batch, inputs) rates, for each coding, topology and gamma.

    The log-sum-exp is that of the values `rates / gain`, in rates again. By default `gain` is the one
    that suits each gamma, `gamma / (2 ln 2)`. Rates and gammas in Hz are for steps of `dt` (1 ms).
    """
    batch, durations = per_step("rates", rates, dt), _durations(steps, least=2)
    if batch.ndim != 2 or len(batch) < 2:
        raise ValueError(f"rates must have shape (batch, inputs) with at least two rows, not {batch.shape}")
    units = [IFMP(gamma, topology, dt=dt) for topology, gamma in itertools.product(topologies, gammas)]
    if not units:
        raise ValueError("topologies and gammas must each list at least one value")
    check_given(check_number, gain=gain)
    curves = []
    for coding, unit in itertools.product(codings, units):
        suited = gain or unit.gamma_per_step / LOG_SUM_GAMMA
        log_sum_exp = suited * logsumexp(batch / suited, axis=1)
        runs = [unit.simulate(batch, int(duration), coding, backend, seed) for duration in durations]
        squares, rng = np.array([run.error**2 for run in runs]), np.random.default_rng(seed)
        resampled = [squares[:, rng.integers(len(batch), size=len(batch))].mean(axis=1) for _ in range(_RESAMPLES)]
        errors = np.sqrt([squares.mean(axis=1), *resampled])
        late = slice((len(durations) - 1) // 2, None)  # settling from rest steepens the early part
        slopes = np.polyfit(np.log(durations[late]), np.log(np.maximum(errors.T[late], 1e-12)), 1)[0]
        low, high = np.quantile(slopes[1:], [0.025, 0.975])
        curves.append(
            Convergence(
                coding,
                unit.topology,
                unit.gamma_per_step,
                durations,
                errors[0],
                np.quantile(errors[1:], [0.025, 0.975], axis=0),
                float(slopes[0]),
                (float(low), float(high)),
                float(np.std(runs[0].expected - log_sum_exp)),
                np.array([run.synaptic_events.mean() for run in runs]),
            )
        )
    return curves


def accuracy_convergence(
    model: SpikingClassifier,
    X: ArrayLike,
    y: ArrayLike,
    steps: Sequence[int] = (30, 100, 300, 1_000, 3_000, 10_000),
    coding: str | None = None,
    backend: str = "cpp",
    seed: int = 0,
) -> AccuracyCurve:
    """A fitted classifier's accuracy from spikes after each number of steps, and the synaptic events that it took."""
    durations, labels, twin = _durations(steps, least=1), np.asarray(y), model.predict(X)
    if labels.shape != twin.shape:
        raise ValueError(f"{len(twin)} samples need {len(twin)} labels, not an array of shape {labels.shape}")
    runs = [model.simulate(X, int(n), coding, backend, seed) for n in durations]
    predictions = np.array([run.predictions for run in runs])
    right = (predictions == labels).sum(axis=1)
    band = np.array([binomtest(int(count), len(labels)).proportion_ci(method="wilson") for count in right]).T
    return AccuracyCurve(
        durations,
        right / len(labels),
        band,
        (predictions == twin).mean(axis=1),
        float(np.mean(twin == labels)),
        coding or model.default_coding,
        np.array([run.synaptic_events.mean() for run in runs]),
    )


def _durations(steps: Sequence[int], least: int) -> np.ndarray:
    for count in steps:
        check_count("each of steps", count)
    if len(durations := np.unique(steps)) < least:
        raise ValueError(f"steps must list at least {least} different lengths, not {list(steps)}")
    return durations
