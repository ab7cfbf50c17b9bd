"""What a simulation returns."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ifmp_brian.decision import count_ties


@dataclass(frozen=True)
class SpikeRecord:
    """One sample's spikes, sorted by step and then by neuron, and the membranes that were asked for."""

    spike_steps: np.ndarray
    spike_neurons: np.ndarray
    membranes: Mapping[int, np.ndarray]  # for each neuron, its potential at the end of every step
    neurons: Mapping[str, range]  # the numbers of the "inputs", "rectifiers" and "outputs"
    steps: int

    def train(self, neuron: int) -> np.ndarray:
        """One neuron's spikes, as a 0 or 1 for every step."""
        return np.bincount(self.spike_steps[self.spike_neurons == neuron], minlength=self.steps)


@dataclass(frozen=True)
class Simulation:
    """A circuit's outputs for a batch. The first four arrays are (batch, *output shape)."""

    spike_counts: np.ndarray
    rate: np.ndarray  # spikes a step, or Hz if the input was
    value: np.ndarray  # the rate with the circuit's scaling undone
    expected: np.ndarray  # the twin's value; for changing input, its mean over time
    steps: int
    seed: int
    spikes: np.ndarray  # (batch,) spikes of all neurons
    synaptic_events: np.ndarray  # (batch,)
    recordings: tuple[SpikeRecord, ...]  # one for each sample, if anything was recorded
    potential: np.ndarray  # as `spike_counts`: each output's input less its gamma, summed over time

    @property
    def error(self) -> np.ndarray:
        """The distance to the twin."""
        # Where both are the logarithm of 0, their difference would be NaN.
        return np.subtract(self.value, self.expected, out=0 * self.rate, where=self.value != self.expected)


@dataclass(frozen=True)
class Classification:
    """A classifier's answers from spikes."""

    predictions: np.ndarray
    expected: np.ndarray  # the twin's predictions
    simulation: Simulation

    @property
    def spike_counts(self) -> np.ndarray:
        """(samples, classes) spikes of the output neurons. The highest count is the prediction."""
        return self.simulation.spike_counts

    @property
    def agreement(self) -> float:
        """The share of samples on which spikes and twin agree."""
        return float(np.mean(self.predictions == self.expected))

    @property
    def ties(self) -> int:
        """How many samples have two classes at the highest count, so that potentials or lots decided."""
        return count_ties(self.spike_counts)
