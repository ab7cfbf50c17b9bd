"""Evaluate a circuit with exact margin propagation in place of spikes."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from ifmp_brian.description.propagation import margin_propagation
from ifmp_brian.description.scaling import Scale
from ifmp_brian.description.signals import Population, Signal, WeightTrains
from ifmp_brian.description.topology import Clipped, Units
from ifmp_brian.validation import first_index

SLACK = 1e-9  # rounding allowed at the edge of a range
_TERMS_AT_ONCE = 2**20


def feeding(output: Signal) -> list[Population]:
    """Every population that `output` depends on: the inputs, then each after those that feed it."""
    found, waiting = set(output.taps), list(output.taps)
    while waiting:
        if isinstance(population := waiting.pop(), Units):
            waiting += population.terms.taps.keys() - found
            found |= population.terms.taps.keys()
    return sorted(found, key=lambda p: (isinstance(p, Units), isinstance(p, WeightTrains), p.serial))


def evaluate(
    populations: Sequence[Population],
    output: Signal,
    values: np.ndarray,
    scales: Mapping[Population, Scale] | None,
    jitter: Callable[[Population, np.ndarray], np.ndarray] = lambda source, values: values,
) -> np.ndarray:
    """The output for (..., inputs) values. Given `scales`, refuse values that would saturate a neuron.

    `jitter` may change the (batch, size) values of the inputs and of weight trains.
    """
    rows = values.reshape(-1, values.shape[-1])
    terms_in_all = sum(p.terms.constant.size for p in populations if isinstance(p, Units))
    block = max(16, _TERMS_AT_ONCE // terms_in_all)
    results = []
    for start in range(0, len(rows), block):
        known = {populations[0]: jitter(populations[0], rows[start : start + block])}
        batch = len(known[populations[0]])
        for population in populations[1:]:
            if isinstance(population, WeightTrains):
                known[population] = jitter(population, np.broadcast_to(population.values, (batch, population.size)))
            elif isinstance(population, Units):
                terms = population.terms.evaluate(known, batch)
                z = known[population] = margin_propagation(terms.swapaxes(1, 2), population.gamma)
                if isinstance(population, Clipped):
                    known[population] = np.clip(z, population.low, population.high)
                elif scales is not None:
                    scale = scales[population]
                    _refuse("an output neuron", scale.rates(z), start, values.shape)
                    _refuse("a rectifier", scale.gain * (terms.max(axis=1) - z), start, values.shape)
        results.append(output.evaluate(known, batch))
    return np.concatenate(results).reshape(values.shape[:-1] + output.shape)


def _refuse(neuron: str, rates: np.ndarray, start: int, shape: tuple[int, ...]) -> None:
    if (outside := (rates < -SLACK) | (rates > 1 + SLACK)).any():
        row, unit = first_index(outside)
        sample = np.unravel_index(start + row, shape[:-1])[0]
        raise ValueError(
            f"sample {sample} needs a rate of {rates[row, unit]:.4g} spikes a step from {neuron}, which can fire "
            "0 to 1: change the input rates or gamma, or let a Circuit scale the range"
        )
