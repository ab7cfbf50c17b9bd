"""Where Brian2's spikes differ from Norse's."""

from dataclasses import dataclass

import numpy as np

from scm.brian.simulation import simulate_brian2
from scm.frameworks.norse_twin import simulate_norse
from scm.network.activity import Activity
from scm.network.description import SpikingNetwork


@dataclass(frozen=True)
class Mismatch:
    """A spike that only one simulator fired. Layers count from 1, and all else from 0."""

    sample: int
    step: int
    layer: int
    neuron: tuple[int, ...]  # channel, row, column
    brian2_membrane: float  # before any reset
    norse_membrane: float

    def __str__(self) -> str:
        return (
            f"sample {self.sample}, step {self.step}, layer {self.layer}, neuron {self.neuron}: "
            f"the membrane is {self.brian2_membrane!r} in Brian2 and {self.norse_membrane!r} in Norse"
        )


def count_mismatches(activity: Activity, reference: Activity) -> np.ndarray:
    """For each spiking layer, the spikes that only one of the two fired: same sample, step and neuron."""
    pairs = zip(activity.spikes, reference.spikes, strict=True)
    return np.array([np.count_nonzero(a != b) for a, b in pairs], np.int64)


def first_mismatch(
    networks: tuple[SpikingNetwork, SpikingNetwork],
    activities: tuple[Activity, Activity],
    frames: np.ndarray,
    start: int,
    backend: str,
) -> Mismatch:
    """The earliest difference in a batch whose first sample has number `start`. Brian2's part of each pair is first.

    That sample runs again, with a monitor on the layer's membranes.
    """
    differences = []
    for layer, ours, theirs in zip(networks[0].spiking, activities[0].spikes, activities[1].spikes, strict=True):
        if (differs := ours != theirs).any():
            sample, step, *neuron = map(int, np.unravel_index(np.argmax(differs), differs.shape))
            differences.append((sample, step, layer, tuple(neuron)))
    sample, step, layer, at = min(differences)
    shown = frames[sample : sample + 1, : step + 1]
    again = simulate_brian2(networks[0], shown, backend, [layer]), simulate_norse(networks[1], shown, [layer])
    in_brian2, in_norse = (float(activity.membranes[layer][0, step][at]) for activity in again)
    return Mismatch(start + sample, step, layer, at, in_brian2, in_norse)
