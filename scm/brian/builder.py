"""Rebuild a described network as Brian2 objects."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import brian2
import numpy as np

from ifmp_brian.brian.functions import lookup_function
from ifmp_brian.runner import Buffer, Model, StepNetwork, numpy_target
from scm.brian import synapses as plain
from scm.brian.convolution import Delivery, kernel_values
from scm.brian.equations import constants_of, neurons_of
from scm.network.description import SpikingNetwork

_PIXEL = """
    events : 1  # in this step's frame
    period : integer (constant, shared)
"""
_TOTALS = "\npotential : 1  # summed over time\ncount : integer"


@dataclass(frozen=True)
class NetworkForm:
    """The choices beyond the network that shape the Brian2 objects."""

    spikes: bool = True  # monitor every layer's spikes and the output's drive; else keep the output's totals only
    membranes: tuple[int, ...] = ()
    synapses: bool = False
    frame_type: type = np.float64


class _Builder:
    def __init__(self, network: SpikingNetwork, form: NetworkForm, dt: brian2.Quantity) -> None:
        self.network, self.form, self.built = network, form, StepNetwork(dt)
        self.common: dict[str, Any] = {"clock": self.built.clock, "codeobj_class": numpy_target()}
        self.groups = [self._pixels(), *map(self._group, range(1, len(network.layers) + 1))]
        self.built.add(*self.groups)
        # Delayed connections go first, while their sources still hold the previous step's output.
        for number in range(1, len(self.groups)):
            self._feed(number, delayed=True, also=())
        self._run(self.groups[0], "step", ["events = lookup((t_in_timesteps % period) * N + i)"])
        self._fire(self.groups[0])
        for number in range(1, len(self.groups)):
            self._step(number)

    def _pixels(self) -> brian2.NeuronGroup:
        frames = self.built.buffers["frames"] = Buffer("frames", np.zeros(1, self.form.frame_type))
        size, namespace = math.prod(self.network.input_shape), {"lookup": lookup_function(frames)}
        events = self._events("events")
        return brian2.NeuronGroup(size, _PIXEL, namespace=namespace, name="pixels", **events, **self.common)

    def _events(self, sent: str) -> dict[str, Any]:
        """For a group that does not spike: plain synapses carry a value only along with an event."""
        return {"threshold": f"{sent} != 0", "reset": ""} if self.form.synapses else {}

    def _group(self, number: int) -> brian2.NeuronGroup:
        neurons = neurons_of(self.network.layers[number - 1])
        if number == self.network.readout and not self.form.spikes:
            reset = neurons.reset and neurons.reset + "\ncount += 1"
            neurons = replace(neurons, equations=neurons.equations + _TOTALS, reset=reset)
        return brian2.NeuronGroup(
            math.prod(self.network.shapes[number]),
            neurons.equations,
            "euler",
            namespace={},
            dtype={"fired": np.float32},
            name=f"layer{number}",
            **({"threshold": neurons.threshold, "reset": neurons.reset} if neurons.threshold else self._events("v")),
            **self.common,
        )

    def _run(self, group: brian2.NeuronGroup, stage: str, statements: Sequence[str]) -> None:
        if statements:
            code, name = "\n".join(statements), f"{group.name}_{stage}"
            self.built.then(group.run_regularly(code, name=name, codeobj_class=numpy_target()))

    def _fire(self, group: brian2.NeuronGroup) -> None:
        self.built.then(*group.thresholder.values(), *group.resetter.values())

    def _feed(self, number: int, delayed: bool, also: Sequence[str]) -> None:
        """Schedule a layer's delayed connections or its others, and then the statements in `also`."""
        layer, target, feed = self.network.layers[number - 1], self.groups[number], self.network.connections[number - 1]
        order, statements = sorted(range(len(feed)), key=lambda n: not feed[n].delayed), []
        for n in (n for n in order if feed[n].delayed == delayed):
            source, shape = self.groups[feed[n].source], self.network.shapes[feed[n].source]
            sent = next(name for name in ("events", "fired", "v") if name in source.variables)
            if self.form.synapses:
                on_pre, name = f"current_post += w * {sent}_pre", f"synapses{number}" + f"_{n}" * (n > 0)
                synapses = brian2.Synapses(source, target, "w : 1", on_pre, namespace={}, name=name, **self.common)
                plain.connect(synapses, feed[n], shape, layer.divisor)
                self.built.add(synapses)
                self.built.then(synapses.pre)
                continue
            name, divisor = f"receive{number}_{n}", layer.divisor if n == order[-1] else 1
            buffer = self.built.buffers[f"kernel{number}_{n}"] = Buffer(f"kernel{number}_{n}", np.zeros(1))
            delivery = Delivery(
                feed[n], shape, source.variables[sent], target.variables["current"], n == order[0], divisor
            )
            statement, target.namespace[name] = delivery.statement(name, buffer)
            statements.append(statement)
        self._run(target, "delayed" if delayed else "input", [*statements, *also])

    def _step(self, number: int) -> None:
        layer, group = self.network.layers[number - 1], self.groups[number]
        self._feed(number, delayed=False, also=(*neurons_of(layer).before_step, *["v = drive"] * layer.relays))
        self.built.then(group.state_updater)
        evidence, closing = "drive" if layer.spiking else "v", ["current = 0"] * self.form.synapses
        if number in self.form.membranes:
            self._monitor(group, "v", f"membranes{number}")
        if number == self.network.readout:
            if self.form.spikes:
                self._monitor(group, evidence, "evidence")
            else:
                closing.insert(0, f"potential += {evidence}")
        self._run(group, "close", closing)
        self._fire(group)
        if layer.spiking and self.form.spikes:
            self.built.add(brian2.SpikeMonitor(group, name=f"spikes{number}", codeobj_class=numpy_target()))

    def _monitor(self, group: brian2.NeuronGroup, variable: str, name: str) -> None:
        monitor = brian2.StateMonitor(group, variable, True, name=name, codeobj_class=numpy_target())
        self.built.add(monitor)
        self.built.then(monitor)


def model_of(network: SpikingNetwork, form: NetworkForm, outputs: tuple[str, ...]) -> Model:
    """The structure, for the runner. Weights and constants are not part of it."""
    wiring = tuple(
        (neurons_of(layer), layer.divisor, *((*{**vars(c), "weight": c.weight.shape}.values(),) for c in feed))
        for layer, feed in zip(network.layers, network.connections, strict=True)
    )
    key = "scm", network.input_shape, network.readout, wiring, form
    return Model(key, outputs, lambda: _Builder(network, form, brian2.ms).built)


def parameters(network: SpikingNetwork, kernels: bool = True) -> dict[str, np.ndarray]:
    values = {}
    for number, (layer, feed) in enumerate(zip(network.layers, network.connections, strict=True), 1):
        for n, connection in enumerate(feed if kernels else ()):
            values[f"kernel{number}_{n}"] = kernel_values(connection)
        for name, array in constants_of(layer).items():
            each = np.broadcast_to(array, network.shapes[number]).transpose(1, 2, 0).ravel() if array.ndim else array
            values[f"layer{number}.{name}"] = each
    return values


def frame_values(sample: np.ndarray) -> dict[str, np.ndarray]:
    """The values that show (T, C, H, W) frames to the network."""
    return {"frames": sample.transpose(0, 2, 3, 1), "pixels.period": np.array(len(sample))}


def build_brian2(
    network: SpikingNetwork, sample: np.ndarray, dt: brian2.Quantity = brian2.ms, *, synapses: bool = False
) -> StepNetwork:
    """A Brian2 network that shows one sample's (T, C, H, W) frames, on your own device, to run yourself.

    Its groups are "pixels", "layer1" and so on, with the monitors "spikes1" and so on. Neurons are numbered
    by row, column, then channel. With `synapses`, layer n is fed by the `Synapses` named "synapses<n>", and by
    "synapses<n>_1" and so on for its further connections.
    """
    sample = network.check_frames(np.asarray(sample)[None])[0]
    if synapses:
        plain.check_size(network)
    built = _Builder(network, NetworkForm(synapses=synapses), dt).built
    built.assign(parameters(network, kernels=not synapses) | frame_values(sample))
    return built
