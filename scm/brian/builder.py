"""Rebuild a described network as Brian2 objects."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import brian2
import numpy as np

from ifmp_brian.brian.functions import SCHEDULED, lookup_function, scheduled_when_sent
from ifmp_brian.brian.stimulus import step_duration
from ifmp_brian.runner import Alter, Model, StepNetwork
from ifmp_brian.runner.parts import Plasticity, PromptSynapses, add_synapses, check_rules, drive, is_group
from scm.brian import synapses as plain
from scm.brian.convolution import Delivery, kernel_values, layout_of
from scm.brian.equations import check_units, decoding, spiking_options, texts_of, values_of
from scm.network.description import SpikingNetwork
from scm.network.layers import Connection
from scm.network.neurons import is_built_in

_PIXEL = """
    events : 1  # in this step's frame
    length : integer (constant, shared)  # of the sample
"""
_SHOW_FRAME = f"events = {SCHEDULED}"


@dataclass(frozen=True)
class NetworkForm:
    """The choices beyond the network that shape the Brian2 objects."""

    spikes: bool = True  # monitor every layer's spikes and the output's drive; else keep the output's totals only
    membranes: tuple[int, ...] = ()
    synapses: bool = False
    frame_type: type = np.float64


class _Builder:
    def __init__(
        self,
        network: SpikingNetwork,
        form: NetworkForm,
        built: StepNetwork,
        source: Any = None,
        rules: Mapping[str, Plasticity] | None = None,
    ) -> None:
        self.network, self.form, self.built, self.source, self.rules = network, form, built, source, rules or {}
        feeds = enumerate(network.connections if form.synapses else (), 1)
        check_rules(
            self.rules, [_role(number, n) for number, feed in feeds for n, c in enumerate(feed) if not c.maximum]
        )
        self.lookup = lookup_function(built.add_buffer("frames", form.frame_type))
        self.groups = [self._pixels(), *map(self._group, range(1, len(network.layers) + 1))]
        # Delayed connections go first, while their sources still hold the previous step's output.
        for number in range(1, len(self.groups)):
            self._feed(number, delayed=True, also=())
        self._run(self.groups[0], "step", [_SHOW_FRAME] if source is None else ["events = arrivals", "arrivals = 0"])
        self._fire(self.groups[0])
        for number in range(1, len(self.groups)):
            self._step(number)
        if not form.synapses:
            built.swept = {group.name for group in self.groups if "not_refractory" not in group.variables}

    def _pixels(self) -> brian2.NeuronGroup:
        size, model = math.prod(self.network.input_shape), _PIXEL + "arrivals : 1" * (self.source is not None)
        options = {"namespace": {"lookup": self.lookup}, "clock": self.built.clock, **self._events("events")}
        pixels = self.built.add_part("pixels", brian2.NeuronGroup, size, model, **options)
        if self.source is not None:
            drive(self.built, self.source, pixels, "arrivals", size)
        return pixels

    def _events(self, sent: str) -> dict[str, Any]:
        """For a group that does not spike: plain synapses carry a value only along with an event."""
        return {"threshold": f"{sent} != 0", "reset": ""} if self.form.synapses else {}

    def _group(self, number: int) -> brian2.NeuronGroup:
        layer = self.network.layers[number - 1]
        texts = texts_of(layer, totals=number == self.network.readout and not self.form.spikes)
        group = self.built.add_part(
            f"layer{number}",
            brian2.NeuronGroup,
            math.prod(self.network.shapes[number]),
            texts.equations,
            "euler",
            namespace={},
            dtype={"fired": np.float32},
            clock=self.built.clock,
            **(spiking_options(texts) if layer.spiking else self._events("v")),
        )
        if not is_built_in(layer.neuron):
            check_units(group, texts, self.network.title(number))
        return group

    def _run(self, group: brian2.NeuronGroup, stage: str, statements: Sequence[str]) -> None:
        if any(statements):
            self.built.each_step(group, stage, "\n".join(statements))

    def _fire(self, group: brian2.NeuronGroup) -> None:
        self.built.then(*group.thresholder.values(), *group.resetter.values())

    def _feed(self, number: int, delayed: bool, also: Sequence[str]) -> None:
        """Schedule a layer's delayed connections or its others, and then the statements in `also`."""
        layer, target, feed = self.network.layers[number - 1], self.groups[number], self.network.connections[number - 1]
        order, statements = sorted(range(len(feed)), key=lambda n: not feed[n].delayed), []
        for n in (n for n in order if feed[n].delayed == delayed):
            if self.form.synapses and not feed[n].maximum:  # a maximum has no weights to edit
                self._add_synapses(_role(number, n), feed[n], number)
                continue
            source, shape = self.groups[feed[n].source], self.network.shapes[feed[n].source]
            sent = next(source.variables[name] for name in ("fired", "v", "events") if name in source.variables)
            name, divisor = f"receive{number}_{n}", layer.divisor if n == order[-1] else 1
            opens, binary = n == order[0] and not self.form.synapses, self._is_binary(feed[n].source)
            delivery = Delivery(feed[n], shape, sent, binary, target.variables["current"], opens, divisor)
            buffer = self.built.add_buffer(f"kernel{number}_{n}", layout_of(feed[n], shape).weight_type)
            statement, target.namespace[name] = delivery.statement(name, buffer)
            statements.append(statement)
        self._run(target, "delayed" if delayed else "input", [*statements, *also])

    def _is_binary(self, number: int) -> bool:
        """Whether a layer sends only 0 and 1."""
        if not number:
            return False
        layer = self.network.layers[number - 1]
        return layer.spiking and not layer.bursts

    def _add_synapses(self, role: str, connection: Connection, number: int) -> None:
        source, kind, amount = self.groups[connection.source], brian2.Synapses, ""
        driven = connection.source == 0 and self.source is not None
        if outside := driven and "w" not in self.source.variables:  # Brian2 lets no synapse share a neuron's names
            source = self.source
        elif driven:
            kind, amount = PromptSynapses, " * events_pre"
        elif connection.source == 0:
            # By the time that a delayed event is delivered, its pixel shows another frame.
            earlier = scheduled_when_sent(int(connection.delayed))
            amount = f" * (int(delay < dt / 2) * events_pre + int(delay >= dt / 2) * {earlier})"
        elif not self._is_binary(connection.source):
            kind, amount = PromptSynapses, " * fired_pre" if "fired" in source.variables else " * v_pre"
        if "w" in (*source.variables, *self.groups[number].variables):
            raise ValueError(f"{role} has a weight `w`, so its neurons cannot: rename that in their equations")
        ends, rule = (source, self.groups[number]), self.rules.get(role)
        synapses = add_synapses(
            self.built, role, ends, f"current_post += w{amount}", rule, kind, {"lookup": self.lookup}
        )
        plain.connect(
            synapses, connection, self.network.shapes[connection.source], self.network.layers[number - 1].divisor
        )
        if not outside:
            self.built.then(synapses.pre)
        elif connection.delayed:
            synapses.delay = self.built.clock.dt

    def _step(self, number: int) -> None:
        layer, group = self.network.layers[number - 1], self.groups[number]
        self._feed(number, delayed=False, also=["fired = 0"] * layer.spiking)
        self.built.then(group.state_updater)
        self._run(group, "update", [layer.neuron.dynamics.texts.update])
        if number in self.form.membranes:
            self._monitor(group, "v", f"membranes{number}")
        if number == self.network.readout and self.form.spikes:
            self._monitor(group, "drive" if layer.spiking else "v", "evidence")
        self._fire(group)
        if number == self.network.readout and not self.form.spikes:
            self._run(group, "total", decoding(self.network))
        self._run(group, "close", ["current = 0"] * self.form.synapses)
        if layer.spiking and self.form.spikes:
            monitor = self.built.add_part(f"spikes{number}", brian2.SpikeMonitor, group, ["fired"] * layer.bursts)
            self.built.then(*[monitor] * layer.bursts)  # after the reset, which counts the spikes

    def _monitor(self, group: brian2.NeuronGroup, variable: str, role: str) -> None:
        self.built.then(self.built.add_part(role, brian2.StateMonitor, group, variable, True))


def _role(number: int, connection: int) -> str:
    return f"synapses{number}" + f"_{connection}" * (connection > 0)


def model_of(network: SpikingNetwork, form: NetworkForm, outputs: tuple[str, ...]) -> Model:
    """The structure, for the runner. Shared kernels and constants are not part of it."""
    wiring = tuple(
        (texts_of(layer), layer.divisor, *((*{**vars(c), "weight": c.weight.shape}.values(),) for c in feed))
        for layer, feed in zip(network.layers, network.connections, strict=True)
    )
    layouts = tuple(layout_of(c, network.shapes[c.source]) for feed in network.connections for c in feed)
    key = "scm", network.input_shape, network.readout, *decoding(network), network.dt, wiring, layouts, form
    return Model(key, outputs, lambda: _Builder(network, form, StepNetwork(network.dt * brian2.second)).built)


def altered_model(network: SpikingNetwork, form: NetworkForm, outputs: tuple[str, ...], alter: Alter | None) -> Model:
    """With all weights and constants built in."""
    if form.synapses:
        plain.check_size(network)
    return model_of(network, form, outputs).altered(parameters(network, not form.synapses), alter or (lambda _: None))


def parameters(network: SpikingNetwork, kernels: bool = True, dt: float | None = None) -> dict[str, np.ndarray]:
    values = {}
    for number, (layer, feed) in enumerate(zip(network.layers, network.connections, strict=True), 1):
        for n, connection in enumerate(feed):
            if kernels and not connection.maximum:
                values[f"kernel{number}_{n}"] = kernel_values(connection, network.shapes[connection.source])
        for name, array in values_of(layer, dt or network.dt).items():
            each = np.broadcast_to(array, network.shapes[number]).transpose(1, 2, 0).ravel() if array.ndim else array
            values[f"layer{number}.{name}"] = each
    return values


def frame_values(sample: np.ndarray) -> dict[str, np.ndarray]:
    """The values that show (T, C, H, W) frames to the network."""
    return {"frames": sample.transpose(0, 2, 3, 1), "pixels.length": np.array(len(sample))}


def build_brian2(
    network: SpikingNetwork,
    sample: Any,
    dt: brian2.Quantity | None = None,
    *,
    synapses: bool = False,
    name: str = "*",
    plasticity: Mapping[str, Plasticity] | None = None,
) -> StepNetwork:
    """A Brian2 network on your own device, to run yourself, alone or in a `brian2.Network`.

    `sample` is (T, C, H, W) frames, which it shows once, or a spiking Brian2 group with a neuron for each pixel. Its
    groups are "pixels", "layer1" and so on, with the monitors "spikes1" and so on. Neurons are numbered by row,
    column, then channel. With `synapses`, layer n is fed by the `Synapses` "synapses<n>", and by "synapses<n>_1" and
    so on for its further connections. `plasticity` gives a rule to those that it names, and implies `synapses`.
    `name` starts the Brian2 names of all its objects, and `dt` is by default the network's.
    """
    source = sample if is_group(sample) else None
    frames = frame_values(network.check_frames(np.asarray(sample)[None])[0]) if source is None else {}
    if synapses := synapses or bool(plasticity):
        plain.check_size(network)
    step = network.dt * brian2.second if dt is None else step_duration(dt)
    built = _Builder(network, NetworkForm(synapses=synapses), StepNetwork(step, name or "*"), source, plasticity).built
    built.assign(parameters(network, not synapses, float(step)) | frames)
    return built
