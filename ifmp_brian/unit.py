"""The paper's unit, in firing rates."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ifmp_brian.brian.results import Simulation
from ifmp_brian.brian.stimulus import SpikeTrains, per_step
from ifmp_brian.circuit import Circuit
from ifmp_brian.description.signals import inputs
from ifmp_brian.description.topology import TOPOLOGIES, margin
from ifmp_brian.validation import check_choice, check_number


@dataclass(frozen=True)
class IFMP:
    """Integrate-and-fire neurons whose output rate z settles where `sum(max(rates - z, 0)) == gamma`.

    Rates and `gamma` are in spikes a step, or are Brian2 rates with steps of `dt` (1 ms). See `margin`
    for `topology` and `compensate`.
    """

    gamma: float = 0.1
    topology: str = "parallel"
    compensate: bool = True
    dt: Any = None

    def __post_init__(self) -> None:
        check_number("gamma", self.gamma_per_step)
        check_choice("topology", self.topology, TOPOLOGIES)

    @property
    def gamma_per_step(self) -> float:
        return per_step("gamma", self.gamma, self.dt).tolist()

    def circuit(self, fan_in: int) -> Circuit:
        """This unit for `fan_in` inputs, which gives its size and its Brian2 objects."""
        output = margin(inputs(fan_in), self.gamma_per_step, self.topology, compensate=self.compensate)
        return Circuit(output, scaling="none", dt=self.dt)

    def expected_rate(self, rates: ArrayLike) -> np.ndarray:
        """The twin: the (batch,) exact output for (batch, inputs) rates."""
        return self._circuit_for(rates).expected(rates)

    def simulate(
        self,
        rates: ArrayLike | SpikeTrains,
        steps: int | None = None,
        coding: str = "poisson",
        backend: str = "cpp",
        seed: int | None = 0,
        **options: Any,
    ) -> Simulation:
        """Run each row of `rates` in Brian2. The arguments and `options` are those of `Circuit.simulate`."""
        return self._circuit_for(rates).simulate(rates, steps, coding, backend, seed, **options)

    def _circuit_for(self, rates: ArrayLike | SpikeTrains) -> Circuit:
        shape = np.shape(rates.counts if isinstance(rates, SpikeTrains) else rates)
        if not shape or not shape[-1]:
            raise ValueError(f"rates must have shape (batch, inputs), not {shape}")
        if shape[-1] not in self._circuits:
            self._circuits[shape[-1]] = self.circuit(shape[-1])
        return self._circuits[shape[-1]]

    @cached_property
    def _circuits(self) -> dict[int, Circuit]:
        """By fan-in. Wiring a circuit takes as long as a small simulation."""
        return {}
