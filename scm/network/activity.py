"""What a network did, in either simulator."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np

from ifmp_brian.validation import check_count
from scm.network.description import SpikingNetwork

MAX_RECORDED = 2**32


@dataclass(frozen=True)
class Activity:
    """For a batch of N recordings. Layers have the shape (N, T, channels, height, width)."""

    spikes: tuple[np.ndarray, ...]  # booleans, for each layer that spikes
    fired: np.ndarray  # (N, T, classes): the output layer's spikes
    drive: np.ndarray  # (N, T, classes): its input if it spikes, which no reset disturbs, and else its membranes
    membranes: dict[int, np.ndarray] = field(default_factory=dict)  # by layer number, before any reset

    @property
    def spike_counts(self) -> np.ndarray:
        return self.fired.sum(axis=1)

    @property
    def potential(self) -> np.ndarray:
        """(N, classes): the output layer's membrane potential, summed over time."""
        return self.drive.cumsum(axis=1)[:, -1]

    @classmethod
    def join(cls, batches: Sequence["Activity"]) -> "Activity":
        return cls(
            tuple(map(np.concatenate, zip(*(batch.spikes for batch in batches), strict=True))),
            np.concatenate([batch.fired for batch in batches]),
            np.concatenate([batch.drive for batch in batches]),
            {n: np.concatenate([batch.membranes[n] for batch in batches]) for n in batches[0].membranes},
        )


def check_recording(network: SpikingNetwork, frames: np.ndarray, membranes: Collection[int]) -> None:
    """Refuse at once to keep more activity than memory may hold."""
    for number in membranes:
        check_count("each layer number in membranes", number, most=len(network.layers))
    size = sum(math.prod(network.shapes[n]) for n in (*network.spiking, *8 * list(membranes)))
    if (total := size * frames.shape[0] * frames.shape[1]) > MAX_RECORDED:
        raise ValueError(
            f"keeping {total:,} bytes of spikes and membranes is over the limit of {MAX_RECORDED:,}: "
            "pass fewer samples or steps at a time"
        )
