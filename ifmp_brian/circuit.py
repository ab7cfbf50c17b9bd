"""A finished circuit: its twin, its size, and its simulation in Brian2."""

import secrets
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ifmp_brian.brian.builder import build_network, parameters, stimulus_values
from ifmp_brian.brian.results import Simulation
from ifmp_brian.brian.simulation import count_spikes, form_for
from ifmp_brian.brian.stimulus import CODINGS, SpikeTrains, Stimulus, has_units, per_step, step_duration
from ifmp_brian.description.duration import affordable, burst_lengths, settling_steps
from ifmp_brian.description.limits import check_size
from ifmp_brian.description.scaling import SCALINGS, fit_scales
from ifmp_brian.description.signals import Inputs, Signal
from ifmp_brian.description.topology import Units, margin
from ifmp_brian.description.twin import SLACK, evaluate, feeding
from ifmp_brian.description.wiring import wire
from ifmp_brian.runner import Alter, StepNetwork
from ifmp_brian.runner.parts import Plasticity, drive, is_group
from ifmp_brian.validation import check_choice, check_count, check_given, check_number, check_seed, first_index

# A silent rectifier winds down without end, and would answer late to an input that rises.
FLOOR = 32.0


class Circuit:
    """The neurons and synapses that compute `output` from its inputs.

    `scaling` says how values become rates: "shared" and "neuron" fit the declared input ranges so that
    nothing saturates, and "none" takes values as rates. `dt` is a step's length, for rates in Hz.
    """

    def __init__(self, output: Signal, scaling: str = "shared", dt: Any = None) -> None:
        check_choice("scaling", scaling, SCALINGS)
        if not isinstance(output, Signal):
            raise TypeError(f"output must be a Signal, not {type(output).__name__}; a Differential has .pair()")
        if np.isinf(output.constant).all():
            raise ValueError("every value of output is the logarithm of 0, so there is nothing to compute")
        found = [population for population in feeding(output) if isinstance(population, Inputs)]
        if len(found) != 1:
            raise ValueError(f"a circuit takes its input from one call of inputs(), but this has {len(found)}")
        self.inputs, self.scaling, self.dt = found[0], scaling, dt
        self.output = _on_neurons(output, self.inputs)
        self._populations = feeding(self.output)
        layers = [population for population in self._populations if isinstance(population, Units)]
        check_size(sum(units.size + units.terms.constant.size for units in layers), "neurons")
        check_size(sum(units.terms.synapse_count + 3 * units.terms.constant.size for units in layers), "synapses")
        self._scales = fit_scales(self._populations, self.output, scaling)
        self.input_scale = self._scales[self.inputs]
        self._bursts = burst_lengths(self._populations, self._scales)
        self.wiring = wire(self._populations, self._scales)
        if len(wrong := self.wiring.train_rates[abs(self.wiring.train_rates - 0.5) > 0.5]):
            raise ValueError(f"a weight train cannot fire {wrong[0]:g} spikes a step, only 0 to 1")

    @property
    def step_seconds(self) -> float:
        return float(step_duration(self.dt))

    @property
    def neuron_count(self) -> int:
        """Integrate-and-fire neurons for one sample. The inputs are spike sources, and are not counted."""
        return self.wiring.sizes["rectifiers"] + self.wiring.sizes["outputs"]

    @property
    def synapse_count(self) -> int:
        """Synapses for one sample, with each rectifier's self-inhibition."""
        return sum(int(self.wiring.fan_out(group).sum()) for group in self.wiring.sizes)

    @property
    def default_steps(self) -> int:
        """The steps that it needs to settle: 10,000, or more for a deep circuit or a small gamma."""
        return settling_steps(*self._bursts)

    def neurons_of(self, signal: Signal) -> np.ndarray:
        """The numbers of the neurons that carry `signal`, inputs or the result of `margin`; -1 for log 0."""
        numbers = np.full(signal.constant.size, -1)
        for population, weights in signal.taps.items():
            taps = weights.tocoo()
            if population not in self._scales or (numbers[taps.row] >= 0).any() or (np.diff(taps.row) == 0).any():
                raise ValueError("signal is not carried by single neurons of this circuit")
            group = self.wiring.neurons["outputs" if isinstance(population, Units) else "inputs"]
            numbers[taps.row] = group.start + self.wiring.first[population] + taps.col
        return numbers.reshape(signal.shape)

    def expected(self, values: ArrayLike) -> np.ndarray:
        """The twin: exact margin propagation, for values of shape (batch, inputs) or (batch, steps, inputs)."""
        return self._in_units_of(values, evaluate(self._populations, self.output, self._checked(values), None))

    def simulate(
        self,
        values: ArrayLike | SpikeTrains,
        steps: int | None = None,
        coding: str = "poisson",
        backend: str = "cpp",
        seed: int | None = 0,
        *,
        record: bool = False,
        membranes: Sequence[int] = (),
        floor: float | None = None,
        alter: Alter | None = None,
    ) -> Simulation:
        """Run each sample from rest in Brian2, and count the output spikes.

        `values` is (batch, inputs), (batch, steps, inputs) if it changes in time, or `SpikeTrains`. `steps`
        is their length, or else `default_steps`, and more for rates below 0.1. `record` keeps all spikes, and
        `membranes` names neurons to trace. `floor` is how far below 0 a silent rectifier's membrane can fall: by
        default 32 for input that changes, and without end for constant input. `alter` is called once with a
        network for one sample, as `build` gives it, and may change it. Every sample then runs through the result.
        """
        stimulus, expected = self._stimulus(values, coding, seed)
        length = stimulus.rates.shape[1] if stimulus.changing else None
        steps = (length or self._steps_for(stimulus)) if steps is None else steps
        check_count("steps", steps)
        check_given(check_number, floor=floor)
        if length not in (None, steps):
            raise ValueError(f"steps is {steps}, but the input has {length}")
        for neuron in membranes:
            first, last = self.wiring.neurons["rectifiers"].start, self.wiring.neurons["outputs"][-1]
            check_count("each neuron in membranes", neuron, least=first, most=last)
        numbers = self.neurons_of(self.output).ravel()
        traced = tuple(sorted(set(map(int, membranes))))
        options: dict[str, Any] = {"record": record, "membranes": traced, "floor": floor or _floor(stimulus)}
        counts = count_spikes(
            self.wiring, stimulus, steps, numbers, backend, dt=self.step_seconds, alter=alter, **options
        )
        spike_counts = np.where(numbers >= 0, counts.outputs, 0).reshape(expected.shape)
        gain, offset = self.output_scale()
        results = spike_counts / steps, (spike_counts / steps - offset) / gain, expected
        rate, value, expected = (self._in_units_of(values, result) for result in results)
        return Simulation(
            spike_counts,
            rate,
            value,
            expected,
            steps,
            stimulus.seed,
            counts.spikes,
            counts.synaptic_events,
            counts.recordings,
            np.where(numbers >= 0, counts.potential, 0).reshape(spike_counts.shape),
        )

    def build(
        self,
        values: Any,
        coding: str = "poisson",
        seed: int | None = 0,
        *,
        name: str = "*",
        plasticity: Mapping[str, Plasticity] | None = None,
    ) -> StepNetwork:
        """A Brian2 network on your own device, to monitor, alter and run yourself, alone or in a `brian2.Network`.

        For `values` as in `simulate`, it fires the same spikes, and neuron n of sample s has index `n * batch + s` in
        its group. A spiking Brian2 group in their place drives the inputs; see `input_rates`. `name` starts the names
        of its objects, and `plasticity` gives a rule to the synapses that it names.
        """
        if driven := is_group(values):
            stimulus = Stimulus(np.zeros((1, self.inputs.size)), coding, _checked_seed(coding, seed))
        else:
            stimulus, _ = self._stimulus(values, coding, seed)
        batch, floor = len(stimulus.rates), FLOOR if driven else _floor(stimulus)
        for count, what in ((self.neuron_count, "neurons"), (self.synapse_count, "synapses")):
            check_size(batch * count, what, "build fewer samples at a time, or use simulate")
        form = form_for(stimulus, self.step_seconds, floor, editable=True, copies=batch, in_hertz=not stimulus.changing)
        network, given = (
            build_network(self.wiring, form, name or "*", plasticity),
            stimulus_values(self.wiring, stimulus, 0, batch),
        )
        if form.in_hertz:
            given["inputs.rate"] = given["inputs.per_step"].astype(np.float64) / self.step_seconds
        network.assign(parameters(self.wiring, form, floor) | given)
        if driven:
            drive(network, values, network["inputs"], "arrivals", self.inputs.size)
        return network

    def input_rates(self, values: ArrayLike) -> Any:
        """The rates, in Hz, at which a group that drives this circuit should fire to stand for `values`."""
        return (self.input_scale.rates(self._checked(values)) / step_duration(self.dt)).reshape(np.shape(values))

    def output_scale(self) -> tuple[np.ndarray, np.ndarray]:
        """The gain and offset with which each output neuron fires: `rate = gain * value + offset`."""
        units = [scale for population, scale in self._scales.items() if isinstance(population, Units)]
        index = np.maximum(self.neurons_of(self.output) - self.wiring.neurons["outputs"].start, 0)
        gain = np.concatenate([scale.gain for scale in units])[index]
        return gain, np.concatenate([scale.offset for scale in units])[index] - gain * self.output.constant

    def _steps_for(self, stimulus: Stimulus) -> int:
        # Scaling keeps rates away from 0. Unscaled, the output is about as slow as the fastest input.
        fastest = stimulus.rates.max(axis=1) if self.scaling == "none" else np.ones(1)
        return affordable(settling_steps(*self._bursts, float(fastest[fastest > 0].min(initial=1.0))))

    def _in_units_of(self, given: Any, result: np.ndarray) -> np.ndarray:
        return result / step_duration(self.dt) if has_units(given) else result

    def _checked(self, values: Any) -> np.ndarray:
        name = "rates" if self.scaling == "none" else "values"
        if has_units(values) and self.scaling != "none":
            raise ValueError("values with a Brian2 unit are rates, so the circuit needs scaling='none'")
        array = np.atleast_2d(per_step(name, values, self.dt))
        self._check_shape(name, array)
        low, high = self.inputs.low, self.inputs.high
        if (outside := (array < low - SLACK) | (array > high + SLACK)).any():
            at = first_index(outside)
            unit = " spikes a step" if self.scaling == "none" else ""
            raise ValueError(
                f"{name}{list(at)} is {array[at]:g}{unit}, but input {at[-1]} can represent only "
                f"{low[at[-1]]:g} to {high[at[-1]]:g}"
            )
        return array

    def _check_shape(self, name: str, array: np.ndarray) -> None:
        size = self.inputs.size
        if array.ndim > 3 or array.shape[-1] != size or array.size == 0:
            raise ValueError(f"{name} must have shape (batch, {size}) or (batch, steps, {size}), not {array.shape}")

    def _stimulus(self, values: Any, coding: str, seed: int | None) -> tuple[Stimulus, np.ndarray]:
        """The checked input as rates, and the twin's output for it."""
        seed = _checked_seed(coding, seed)
        if isinstance(values, SpikeTrains):
            self._check_shape("counts", values.counts)
            if values.dt is not None and not np.isclose(float(values.dt), self.step_seconds, atol=0):
                raise ValueError(
                    f"the spikes are counted in steps of {values.dt}, but `dt` is {step_duration(self.dt)}"
                )
            # Regular coding of a whole-numbered rate emits exactly that many spikes.
            stimulus, array = (
                Stimulus(values.counts, "regular", seed),
                self.input_scale.values(values.counts.mean(axis=1)),
            )
        else:
            array = self._checked(values)
            stimulus = Stimulus(self.input_scale.rates(array), coding, seed)
        expected = evaluate(self._populations, self.output, array, self._scales)
        return stimulus, expected.mean(axis=1) if array.ndim == 3 else expected


def _checked_seed(coding: str, seed: int | None) -> int:
    check_choice("coding", coding, CODINGS)
    seed = secrets.randbits(32) if seed is None else seed
    check_seed(seed)
    return int(seed)


def _floor(stimulus: Stimulus) -> float | None:
    return FLOOR if stimulus.changing else None


def _on_neurons(output: Signal, inputs: Inputs) -> Signal:
    """`output`, passed through one-input units unless each of its values is an output neuron's already."""
    sources = sum(np.diff(weights.indptr) for weights in output.taps.values())
    plain = all(isinstance(p, Units) and (weights.data == 1).all() for p, weights in output.taps.items())
    if plain and np.array_equal(sources, np.isfinite(output.constant).ravel()):
        return output
    gamma = 0.1 * float(np.max(inputs.high - inputs.low))
    return margin(output[..., None] + gamma, gamma)
