"""Turn a circuit's wiring into Brian2 neurons and synapses.

A network holds several copies of the circuit, one for each sample that it runs at a time. Neuron n of
copy c has index `n * copies + c` in its group.
"""

import hashlib
from dataclasses import dataclass
from typing import Any

import brian2
import numpy as np

from ifmp_brian.brian.functions import lookup_function, stream_keys, uniform_function
from ifmp_brian.brian.stimulus import Stimulus
from ifmp_brian.description.wiring import PROJECTIONS, Wiring
from ifmp_brian.runner import Buffer, Model, StepNetwork, numpy_target

_INPUT = """
    rate : 1 (constant)
    phase : 1
    arrivals : 1  # spikes in this step
    count : integer
    stream : integer (constant)
    key : integer (constant)
    period : integer (constant, shared)
"""
_DRAW = {
    "poisson": "arrivals = int(uniform(key, stream, t_in_timesteps) < {rate})",
    "regular": "phase += {rate}\narrivals = floor(phase)\nphase -= arrivals",
}
_SCHEDULED_RATE = "lookup((t_in_timesteps % period) * N + i)"

# It fires at max(bias + input - output, 0). The reset is the paper's self-inhibition.
_RECTIFIER = """
    dv/dt = (drive + bias) / dt : 1
    drive : 1  # synaptic input for this step
    bias : 1 (constant)
    count : integer
"""

# It has no reset: it fires until its inhibition of the rectifiers brings their total rate down to gamma.
_OUTPUT = """
    dv/dt = (drive - gamma) / dt : 1
    drive : 1
    gamma : 1 (constant)
    ceiling : 1 (constant)
    count : integer
"""

# From rest all rectifiers fire at once, and the output would take long to work that charge off.
_CEILING = 16.0


class SinglePrecisionGroup(brian2.NeuronGroup):
    """Every real variable is float32: that doubles the speed, and resolves a rate to 1e-7."""

    def __init__(self, size: int, model: str, **options: Any) -> None:
        equations = brian2.Equations(model)
        types = {name: np.float32 for name, equation in equations.items() if equation.var_type == "float"}
        super().__init__(size, equations, method="euler", dtype=types, **options)

    def _check_for_invalid_states(self) -> None:
        with np.errstate(over="ignore"):  # Brian2 compares each variable with 1e50
            super()._check_for_invalid_states()


@dataclass(frozen=True)
class CircuitForm:
    """The choices beyond the wiring that shape the Brian2 objects."""

    copies: int
    coding: str
    changing: bool = False
    spikes: bool = False
    membranes: tuple[int, ...] = ()
    floored: bool = False  # whether rectifiers have a `v_floor`


def build_network(wiring: Wiring, form: CircuitForm, dt: brian2.Quantity = brian2.ms) -> StepNetwork:
    """The objects alone; `parameters` and `stimulus_values` give their values."""
    network = StepNetwork(dt)
    common: dict[str, Any] = {"clock": network.clock, "codeobj_class": numpy_target()}
    groups, stages = {}, {}

    def add_group(name: str, equations: str, threshold: str, reset: str, each_step: str, **namespace: Any) -> None:
        size = wiring.sizes[name] * form.copies
        group = groups[name] = SinglePrecisionGroup(
            size, equations, threshold=threshold, reset=reset, namespace=namespace, name=name, **common
        )
        step = group.run_regularly(each_step, name=f"{name}_step", codeobj_class=common["codeobj_class"])
        stages[name] = [group.state_updater, step, group.thresholder["spike"], group.resetter["spike"]]

    draw = _DRAW[form.coding].format(rate=_SCHEDULED_RATE if form.changing else "rate")
    functions = {"uniform": uniform_function()}
    if form.changing:
        network.buffers["schedule"] = Buffer("schedule", np.zeros(1, np.float32))
        functions["lookup"] = lookup_function(network.buffers["schedule"])
    add_group("inputs", _INPUT, "arrivals > 0", "count += int(arrivals)", draw, **functions)
    floor, clipping = ("v_floor : 1 (constant)", "\nv = clip(v, v_floor, inf)") if form.floored else ("", "")
    add_group("rectifiers", _RECTIFIER + floor, "v > 0", "v -= 1\ncount += 1", "drive = 0" + clipping)
    add_group("outputs", _OUTPUT, "v > 0", "count += 1", "drive = 0\nv = clip(v, -inf, ceiling)")
    for name, projection in wiring.projections.items():
        source, target = PROJECTIONS[name]
        on_pre = "drive_post += w * arrivals_pre" if source == "inputs" else "drive_post += w"
        synapses = brian2.Synapses(
            groups[source],
            groups[target],
            "w : 1 (constant)",
            on_pre=on_pre,
            namespace={},
            dtype=np.float32,
            name=name,
            **common,
        )
        synapses.connect(i=_copied(projection.pre, form.copies), j=_copied(projection.post, form.copies))
        stages[source].append(synapses.pre)
        network.add(synapses)
    for name, group in groups.items():
        network.then(*stages[name])
        network.add(group)
        if form.spikes:
            network.add(brian2.SpikeMonitor(group, name=f"{name}_spikes"))
        if chosen := traced(wiring, form, name):
            network.add(brian2.StateMonitor(group, "v", chosen, when="end", name=f"{name}_trace"))
    return network


def _copied(neurons: np.ndarray, copies: int) -> np.ndarray:
    return (neurons[:, None] * copies + np.arange(copies)).ravel().astype(np.int32)


def traced(wiring: Wiring, form: CircuitForm, group: str) -> list[int]:
    """The neurons of `group` whose membranes are recorded."""
    numbers = wiring.neurons[group]
    return [neuron - numbers.start for neuron in form.membranes if neuron in numbers]


def structure_of(wiring: Wiring) -> bytes:
    """A hash of which neurons there are and how they connect, without the weights."""
    digest = hashlib.sha256(repr(wiring.sizes).encode())
    for name, projection in wiring.projections.items():
        digest.update(name.encode() + projection.pre.tobytes() + projection.post.tobytes())
    return digest.digest()


def model_of(wiring: Wiring, form: CircuitForm) -> Model:
    outputs = [f"{group}.count" for group in wiring.sizes]
    for group in wiring.sizes:
        outputs += [f"{group}_spikes.i", f"{group}_spikes.t"] if form.spikes else []
        outputs += [f"{group}_trace.v"] if traced(wiring, form, group) else []
    return Model((structure_of(wiring), form), tuple(outputs), lambda: build_network(wiring, form))


def parameters(wiring: Wiring, copies: int, floor: float | None = None) -> dict[str, np.ndarray]:
    """The values that all samples share."""
    values = {f"{name}.w": projection.weight for name, projection in wiring.projections.items()}
    values |= {
        "rectifiers.bias": wiring.bias,
        "outputs.gamma": wiring.gamma,
        "outputs.ceiling": _CEILING + wiring.gamma,
    }
    if floor:
        values["rectifiers.v_floor"] = -floor * wiring.boost[wiring.projections["pooling"].post]
    return {name: np.repeat(array, copies) for name, array in values.items()}


def stimulus_values(wiring: Wiring, stimulus: Stimulus, start: int, copies: int) -> dict[str, np.ndarray]:
    """The values for `copies` samples from `start` on. Copies past the last sample get no input."""
    given = np.moveaxis(stimulus.rates[start : start + copies], 0, -1)
    size = wiring.sizes["inputs"]
    rates = np.zeros((*given.shape[:-2], size, copies), np.float32)
    rates[..., : given.shape[-2], : given.shape[-1]] = given
    rates[..., given.shape[-2] :, :] = wiring.train_rates[:, None]
    # A sample's noise depends on its place in the batch, and not on how the batch is cut into trials.
    streams = (start + np.arange(copies)) * size + np.arange(size)[:, None]
    values = {"inputs.stream": streams.astype(np.int32), "inputs.key": stream_keys(stimulus.seed, streams)}
    if stimulus.changing:
        return values | {"schedule": rates, "inputs.period": np.array(len(rates))}
    return values | {"inputs.rate": rates}
