"""A circuit as neurons that fire once: a value is the step of one spike, and higher values come sooner.

Each arriving spike adds its weight to its target's slope, and the membrane rises by the slope in every step.

- With weights of 1, the membrane is `sum(max(t - arrivals, 0))`. It reaches gamma at the margin propagation of the
  arrivals' values, and an added constant is a delay. This is TEMP (Madhuvanthi Srivatsav, Chakrabartty and Thakur,
  arXiv:2304.13918).
- With weights c, and a slope that starts at `1 - sum(c)`, the membrane is `t - c @ arrivals` once all have come. Such
  a neuron fires at a weighted sum of its sources' steps.
"""

import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from ifmp_brian.description.propagation import margin_propagation
from ifmp_brian.description.signals import Inputs, Population, Signal, WeightTrains
from ifmp_brian.description.topology import Clipped, Units
from ifmp_brian.description.wiring import Netlist, Projection

# Each kind of synapse, with its source group and the variable of its target to which it adds its weight.
PROJECTIONS = {"afferent": ("inputs", "slope"), "forward": ("outputs", "slope"), "gating": ("inputs", "v_th")}

MOST_STEPS = 100_000_000  # a queue of delayed spikes has a list for each step
# Weights on this grid add up exactly in float64, so the order of summation cannot change a spike.
_WEIGHT_GRID, _LEAST_ROUNDED = 2.0**-24, 2.0**-10
# By default the outputs' range takes at least so many steps, and so many times their rounding error.
_STEPS_ACROSS, _ERRORS_ACROSS = 512, 256
_SLACK = 1e-6


@dataclass(frozen=True)
class Delayed(Projection):
    delay: np.ndarray  # in steps


@dataclass(frozen=True)
class Timing(Netlist):
    """One sample's neurons and synapses. A spike in step t stands for `(offset - t) / resolution`.

    The last of the "inputs" fires in step 0, and times the constants. The "outputs" are the units, and the "sums"
    follow them in one group, within which the synapses and `slope` and `v_th` number both.
    """

    projections: Mapping[str, Delayed]
    resolution: float  # steps for a difference of 1
    steps: int  # by when every output has fired, for any input within range
    offset: np.ndarray  # for every neuron
    slope: np.ndarray  # at the start
    v_th: np.ndarray

    def input_steps(self, values: np.ndarray) -> np.ndarray:
        """When the inputs fire for (batch, inputs) values."""
        steps = np.floor(self.offset[: values.shape[1]] - self.resolution * values + 0.5)
        return np.pad(np.maximum(steps, 0), ((0, 0), (0, 1))).astype(np.int32)

    @cached_property
    def digest(self) -> bytes:
        """A hash of the neurons and synapses, with their values."""
        digest = hashlib.sha256(repr((self.sizes, list(self.projections))).encode())
        for array in (self.slope, self.v_th, *(a for links in self.projections.values() for a in vars(links).values())):
            digest.update(np.ascontiguousarray(array).data)
        return digest.digest()

    @cached_property
    def fan_outs(self) -> np.ndarray:
        """How many synapses each neuron sends on."""
        starts = {name: self.neurons[source].start for name, (source, _) in PROJECTIONS.items()}
        senders = [links.pre + starts[name] for name, links in self.projections.items()]
        return np.bincount(np.concatenate(senders), minlength=len(self.offset))


def schedule(
    populations: Sequence[Population], output: Signal, resolution: float | None, steps: int | None = None
) -> Timing:
    """The timing with the finest resolution that fits into `steps`; or with `resolution`; or with one that suits."""
    inputs = populations[0]
    assert isinstance(inputs, Inputs)
    span = float(np.max(inputs.high - inputs.low))
    if resolution is None or steps is not None:
        probe = _Plan(populations, output, 2**32 / span)
        if steps is not None:
            return _fitted(populations, output, probe, steps).timing()
        constant = probe.width * probe.resolution < 16 * probe.error
        wanted = max(_STEPS_ACROSS, _ERRORS_ACROSS * probe.error) / (span if constant else probe.width)
        resolution = 2.0 ** math.ceil(math.log2(wanted) - 1e-3)
    return _Plan(populations, output, resolution).timing()


def _fitted(populations: Sequence[Population], output: Signal, probe: "_Plan", steps: int) -> "_Plan":
    plan, spare = probe, 0
    while spare < steps:
        plan = _Plan(populations, output, probe.resolution * (steps - spare) / probe.steps)
        if plan.steps <= steps:
            return plan
        spare += plan.steps - steps
    raise ValueError(f"steps is {steps}, but time coding needs more than {plan.steps} to cross this circuit")


class _Plan:
    """Places the populations in turn. It knows the first and last step in which each neuron can fire."""

    def __init__(self, populations: Sequence[Population], output: Signal, resolution: float) -> None:
        inputs, layers = populations[0], [p for p in populations if isinstance(p, Units)]
        assert isinstance(inputs, Inputs)
        self.resolution, self.start = resolution, inputs.size
        self.sizes = {"inputs": inputs.size + 1, "outputs": sum(units.size for units in layers), "sums": 0}
        self.first: dict[Population, int] = {inputs: 0}
        self.first.update(zip(layers, np.cumsum([inputs.size + 1, *(p.size for p in layers)]).tolist(), strict=False))
        room = sum(self.sizes.values()) + sum(units.terms.constant.size for units in layers)
        self.offset, self.earliest, self.latest, self.variance, self.slope, self.v_th = np.zeros((6, room))
        self.synapses: list[tuple[np.ndarray, ...]] = []
        self.gates: list[tuple[np.ndarray, ...]] = []

        given = slice(inputs.size)
        self.offset[given], self.variance[given] = np.ceil(resolution * inputs.high), 1 / 12
        self.latest[given] = np.floor(self.offset[given] - resolution * inputs.low + 0.5 + _SLACK)
        feeders = {source for units in layers for source in units.terms.taps}
        last = {}
        for units in layers:
            numbers = self.first[units] + np.arange(units.size)
            weights, constant = self._linear(units.terms)
            if isinstance(units, Clipped):
                self._add_clipped(numbers, weights, constant - units.gamma, units)
                continue
            sources = self._carriers(weights).reshape(units.terms.shape)
            offsets = self.offset[sources] + resolution * constant.reshape(sources.shape)
            if units in feeders:
                self._add_units(numbers, sources, offsets, offsets.max(axis=0), units.gamma)
            else:
                last[units] = sources, offsets
        self._add_aligned(last, output)

        taps, constant = self._linear(output)
        carriers, shifts = taps.indices, resolution * constant[np.isfinite(constant)] + self.offset[taps.indices]
        self.steps = int(self.latest[carriers].max()) + 1
        self.width = np.ptp([shifts - self.earliest[carriers], shifts - self.latest[carriers]]) / resolution
        self.error = math.sqrt(self.variance[carriers].max())  # in steps, taking the roundings to be independent

    def timing(self) -> Timing:
        if self.steps > MOST_STEPS:
            raise ValueError(
                f"this circuit takes {self.steps:,} steps in time coding, over the limit of {MOST_STEPS:,}: all its "
                "values share one resolution, so give its inputs and outputs ranges of like width"
            )
        inputs, count = self.sizes["inputs"], sum(self.sizes.values())
        links = np.hstack([np.array(piece) for piece in self.synapses])
        gates = np.hstack([np.empty((4, 0)), *map(np.array, self.gates)])
        found = {"afferent": links[:, links[0] < inputs], "forward": links[:, links[0] >= inputs], "gating": gates}
        projections = {}
        for name, (pre, post, weight, delay) in found.items():
            # Synapses that deliver together then lie together.
            order, first = np.lexsort((delay, pre)), inputs * (PROJECTIONS[name][0] != "inputs")
            pre, post, delay = (whole[order].astype(np.int32) for whole in (pre - first, post - inputs, delay))
            if len(order):
                projections[name] = Delayed(pre, post, weight[order], delay)
        firsts = {population: max(first - inputs, 0) for population, first in self.first.items()}
        arrays = self.offset[:count].copy(), self.slope[inputs:count].copy(), self.v_th[inputs:count].copy()
        return Timing(self.sizes, firsts, projections, self.resolution, self.steps, *arrays)

    def _linear(self, signal: Signal) -> tuple[sparse.csr_array, np.ndarray]:
        """`signal` as weights on the numbered neurons, and constants. A weight train is a constant here."""
        constant, entries = signal.constant.ravel(), [(np.zeros(0), *np.zeros((2, 0), np.int64))]
        for source, weights in signal.taps.items():
            if isinstance(source, WeightTrains):
                constant = constant + weights @ source.values
            else:
                taps = weights.tocoo()
                rounded = np.round(taps.data / _WEIGHT_GRID) * _WEIGHT_GRID
                factors = np.where(np.abs(taps.data) < _LEAST_ROUNDED, taps.data, rounded)
                entries.append((factors, taps.row, taps.col + self.first[source]))
        data, rows, columns = map(np.concatenate, zip(*entries, strict=True))
        matrix = sparse.csr_array((data, (rows, columns)), (len(constant), len(self.offset)))
        matrix.eliminate_zeros()
        return matrix, constant

    def _carriers(self, weights: sparse.csr_array) -> np.ndarray:
        """For each row, one neuron that carries it: the start, its only source, or a new sum that equal rows share."""
        counts, carriers = np.diff(weights.indptr), np.full(weights.shape[0], self.start)
        plain = (counts == 1) & (weights.sum(axis=1) == 1)
        carriers[plain] = weights.indices[weights.indptr[:-1][plain]]
        for count in np.unique(counts[~plain & (counts > 0)]):
            rows = np.flatnonzero(~plain & (counts == count))
            entries = weights.indptr[rows, None] + np.arange(count)
            forms = np.hstack([weights.indices[entries], weights.data[entries]])
            _, distinct, which = np.unique(forms.view(f"V{16 * count}").ravel(), return_index=True, return_inverse=True)
            order = np.argsort(distinct)
            numbers = sum(self.sizes.values()) + np.arange(len(distinct))
            self.sizes["sums"] += len(distinct)
            self._add_sums(numbers, weights[rows[distinct[order]]])
            carriers[rows] = numbers[np.argsort(order)][which]
        return carriers

    def _sum_bounds(self, weights: sparse.csr_array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each row: the step by which all its sources have fired, and the least and most of `weights @ steps`."""
        taps, opens = weights.tocoo(), np.ones(weights.shape[0])
        np.maximum.at(opens, taps.row, self.latest[taps.col])
        ends = taps.data * np.array([self.earliest[taps.col], self.latest[taps.col]])
        return (
            opens,
            np.bincount(taps.row, ends.min(axis=0), len(opens)),
            np.bincount(taps.row, ends.max(axis=0), len(opens)),
        )

    def _add_sums(self, numbers: np.ndarray, weights: sparse.csr_array) -> None:
        opens, least, _ = self._sum_bounds(weights)
        # With a whole lag, whole weights round nothing.
        lag = np.ceil(opens - least)
        self.offset[numbers] = weights @ self.offset + lag
        self._add_timers(numbers, weights, lag, None)

    def _add_clipped(
        self, numbers: np.ndarray, weights: sparse.csr_array, constant: np.ndarray, units: Clipped
    ) -> None:
        opens, least, _ = self._sum_bounds(weights)
        whole = weights @ self.offset + self.resolution * constant
        top = np.clip(whole - least, self.resolution * units.low, self.resolution * units.high)
        self.offset[numbers] = opens + top
        self._add_timers(numbers, weights, opens + top - whole, opens + np.round(top - self.resolution * units.low))

    def _add_timers(
        self, numbers: np.ndarray, weights: sparse.csr_array, lag: np.ndarray, closes: np.ndarray | None
    ) -> None:
        """Neurons that fire at `weights @ steps + lag`, rounded, but not before their sources nor after `closes`."""
        opens, least, most = self._sum_bounds(weights)
        taps, slope = weights.tocoo(), 1 - weights.sum(axis=1)
        self.synapses.append((taps.col, numbers[taps.row], taps.data, np.zeros(taps.nnz)))
        latest = np.maximum(np.ceil(most + lag - 0.5 + _SLACK), opens)
        self.earliest[numbers] = np.clip(np.ceil(least + lag - 0.5 - _SLACK), opens, closes)
        self.latest[numbers] = np.clip(latest, None, closes) if closes is not None else latest
        self.variance[numbers] = weights.power(2) @ self.variance + 1 / 12
        # Before an excitatory spike has come, the membrane is too high. The start's spike then holds the threshold up
        # until `opens`, and brings it down at `closes`.
        held = (np.bincount(taps.row, taps.data > 0, len(lag)) > 0) | (closes is not None)
        hold = np.ceil((abs(weights).sum(axis=1) + abs(slope)) * (self.latest[numbers] + 2) + abs(lag)) + 1
        self.slope[numbers], self.v_th[numbers] = slope, slope + lag - 0.5 + held * hold
        for chosen, when in ((held, opens), (self.latest[numbers] < latest, self.latest[numbers])):
            self.gates.append((np.full(chosen.sum(), self.start), numbers[chosen], -hold[chosen], when[chosen] - 1))

    def _add_units(
        self, numbers: np.ndarray, sources: np.ndarray, offsets: np.ndarray, offset: np.ndarray, gamma: float
    ) -> None:
        """Each term is delayed from its own offset to the unit's. `sources` and `offsets` are (fan-in, units)."""
        delays, v_th = np.round(offset - offsets), self.resolution * gamma
        soonest, slowest = self.earliest[sources] + delays, self.latest[sources] + delays
        self.earliest[numbers] = np.ceil(-margin_propagation(-soonest.T, v_th) - _SLACK)
        self.latest[numbers] = np.ceil(-margin_propagation(-slowest.T, v_th) + _SLACK)
        self.offset[numbers], self.v_th[numbers] = offset + self._lateness(len(sources), gamma), v_th
        in_time = soonest < self.latest[numbers]
        self.variance[numbers] = (self.variance[sources] * in_time).max(axis=0) + 1 / 6
        targets = np.broadcast_to(numbers, sources.shape).T[in_time.T]
        self.synapses.append((sources.T[in_time.T], targets, np.ones(len(targets)), delays.T[in_time.T]))

    def _lateness(self, fan_in: int, gamma: float) -> float:
        """How long after its membrane crosses a unit fires, on average.

        A cascade's stage often passes one input on, and is taken to do so, or the error would grow with each stage.
        """
        return 0.5 if fan_in > 2 else -(self.resolution * gamma) % 1

    def _add_aligned(self, last: Mapping[Units, tuple[np.ndarray, np.ndarray]], output: Signal) -> None:
        """The units that feed no others. They share one offset, so that the first to fire has the highest value."""
        shifts = {}
        for units, (sources, _) in last.items():
            taps, shifts[units] = output.taps[units].tocoo(), np.full(units.size, -np.inf)
            shifts[units][taps.col] = self.resolution * output.constant.ravel()[taps.row] + self._lateness(
                len(sources), units.gamma
            )
        common = max(np.max(offsets + shifts[units]) for units, (_, offsets) in last.items())
        for units, (sources, offsets) in last.items():
            offset = np.where(np.isfinite(shifts[units]), common - shifts[units], offsets.max(axis=0))
            self._add_units(self.first[units] + np.arange(units.size), sources, offsets, offset, units.gamma)
