"""Layers of neurons and the connections between them. Nothing here knows of Norse or Brian2."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ifmp_brian.validation import check_count
from scm.network.neurons import LIF, Neuron, Relay, constant, frozen, spread
from scm.network.shorthand import SHORT_NAMES, from_shorthand, to_shorthand

Shape = tuple[int, int, int]  # channels, height, width

_UNSET: Any = type("Unset", (), {"__repr__": lambda _: "..."})()


def pair(name: str, value: Any, least: int = 1) -> tuple[int, int]:
    """One number or two, as (vertical, horizontal)."""
    values = np.ravel(value).tolist()
    if len(values) not in (1, 2):
        raise ValueError(f"{name} must be one number or two, not {value!r}")
    for size in values:
        check_count(name, size, least=least, most=2**14)
    return values[0], values[-1]


@dataclass(frozen=True, eq=False)
class Connection:
    """A convolution, as torch's, of what layer number `source` sends. Layers count from 1, and 0 is the input.

    `weight` is (out, in / groups, height, width). A dense connection's kernel covers its whole input. A `delayed`
    connection carries the previous step's output, as any that does not lead to a later layer must. A `maximum` one
    is max-pooling: its weights are all 1, and each group's one output is the largest value in its window.
    """

    weight: np.ndarray
    source: int
    stride: Any = 1
    padding: Any = 0
    dilation: Any = 1
    groups: int = 1
    delayed: bool = False
    maximum: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "weight", frozen("weight", self.weight))
        for name, least in (("stride", 1), ("padding", 0), ("dilation", 1)):
            object.__setattr__(self, name, pair(name, getattr(self, name), least))
        check_count("source", self.source, least=0)
        check_count("groups", self.groups)
        if self.weight.ndim != 4 or not self.weight.size or len(self.weight) % self.groups:
            raise ValueError(
                f"weight must be (out, in, height, width) in {self.groups} groups, not {self.weight.shape}"
            )
        if self.maximum and (len(self.weight) != self.groups or np.any(self.weight != 1)):
            raise ValueError("a `maximum` connection must have weights of 1, and one output for each of its `groups`")
        if self.maximum and np.any(np.multiply(self.padding, 2) > self.weight.shape[2:]):
            raise ValueError(f"a `maximum` connection's padding must be at most half its window, not {self.padding}")

    def output_shape(self, shape: Shape) -> Shape:
        sides = zip(shape[1:], self.weight.shape[2:], self.stride, self.padding, self.dilation, strict=True)
        height, width = ((size + 2 * p - d * (kernel - 1) - 1) // s + 1 for size, kernel, s, p, d in sides)
        if shape[0] != self.weight.shape[1] * self.groups or min(height, width) < 1:
            raise ValueError(f"a weight of shape {self.weight.shape} does not fit an input of shape {shape}")
        return len(self.weight), height, width

    def taps(self, shape: Shape, axis: int) -> np.ndarray:
        """Along `axis`, 0 or 1: the input position that each (output position, kernel tap) reads; -1 in the padding."""
        starts = np.arange(self.output_shape(shape)[1 + axis]) * self.stride[axis] - self.padding[axis]
        positions = starts[:, None] + np.arange(self.weight.shape[2 + axis]) * self.dilation[axis]
        return np.where((positions >= 0) & (positions < shape[1 + axis]), positions, -1)

    def synapse_count(self, shape: Shape) -> int:
        """How many synapses the shared kernel stands for."""
        rows, columns = (int(np.sum(self.taps(shape, axis) >= 0)) for axis in (0, 1))
        return rows * columns * self.weight.shape[0] * self.weight.shape[1]

    def is_dense(self, shape: Shape) -> bool:
        return self.weight.shape[1:] == shape and self.padding == (0, 0) and not self.maximum

    @property
    def is_depthwise(self) -> bool:
        return self.weight.shape[:2] == (self.groups, 1)


@dataclass(frozen=True, eq=False, init=False)
class Layer:
    """Neurons, and the convolution that feeds them from `source`: by default, the layer before.

        drive = gain * (the sum of the connections) / divisor + bias

    `also` holds more connections, residual or recurrent. `neuron` is any `Neuron`. The short way to one is by `leak`
    (0.5), `threshold` (1), `rest` (0) and `reset` (0), which give Norse's `LIFBoxCell`, with v starting at `rest`:

        v += leak * (drive + rest - v);    spike = v > threshold;    v = reset after a spike

    - `leak=None`: integrate and fire, `v += drive`.
    - `synaptic_leak`: the drive passes through a current that loses this share a step, as in Norse's `LIFCell`.
    - `reset=None`: a spike subtracts the threshold.
    - `threshold=None`: the layer sends v and never spikes. That is a leaky readout or, with `leak=1`, a pooling layer.

    `bias`, `gain` and a neuron's constants are each one number, one for each channel, or (channels, height, width).
    """

    weight: np.ndarray
    bias: Any
    stride: Any
    padding: Any
    neuron: Neuron
    dilation: Any
    groups: int
    source: int | None
    delayed: bool
    maximum: bool
    also: tuple[Connection, ...]
    gain: Any
    divisor: int
    name: str

    def __init__(
        self,
        weight: np.ndarray,
        bias: Any,
        stride: Any = 1,
        padding: Any = 0,
        leak: Any = _UNSET,
        threshold: Any = _UNSET,
        *,
        neuron: Neuron | None = None,
        dilation: Any = 1,
        groups: int = 1,
        source: int | None = None,
        delayed: bool = False,
        maximum: bool = False,
        also: tuple[Connection, ...] = (),
        gain: Any = 1.0,
        divisor: int = 1,
        synaptic_leak: Any = _UNSET,
        rest: Any = _UNSET,
        reset: Any = _UNSET,
        name: str = "",
    ) -> None:
        given = zip(SHORT_NAMES, (leak, threshold, synaptic_leak, rest, reset), strict=True)
        neuron = _with_shorthand(neuron or LIF(), {key: value for key, value in given if value is not _UNSET})
        vars(self).update(weight=weight, stride=stride, padding=padding, dilation=dilation, groups=groups)
        vars(self).update(source=source, delayed=delayed, maximum=maximum)
        vars(self).update(also=also, divisor=divisor, neuron=neuron, name=name)
        vars(self).update(
            weight=self.connections(1)[0].weight, bias=constant("bias", bias), gain=constant("gain", gain)
        )
        check_count("divisor", divisor)
        if divisor > 1 and any(connection.maximum for connection in self.connections(1)):
            raise ValueError("a layer with a `maximum` connection can have a `gain`, but no `divisor`")
        for key, values in {"bias": self.bias, "gain": self.gain, **neuron.given()}.items():
            if np.ndim(values) == 1 and len(values) != len(self.weight):
                raise ValueError(f"{key} has shape {values.shape}, for a weight of shape {self.weight.shape}")

    def __getattr__(self, name: str) -> Any:
        """The short arguments, for a neuron that has them."""
        if name in SHORT_NAMES and (short := to_shorthand(self.neuron)):
            return short[name]
        raise AttributeError(f"this Layer has no {name!r}")

    def connections(self, number: int) -> tuple[Connection, ...]:
        """All that feed this layer, as layer `number` of a network."""
        source = number - 1 if self.source is None else self.source
        geometry = self.stride, self.padding, self.dilation, self.groups
        return Connection(self.weight, source, *geometry, self.delayed, self.maximum), *self.also

    def output_shape(self, shape: Shape) -> Shape:
        """The shape of this layer's neurons, for a source of `shape`."""
        return self.connections(1)[0].output_shape(shape)

    @cached_property
    def constants(self) -> dict[str, np.ndarray]:
        """Its own and its neuron's: each a number if all neurons share it, and else broadcastable to their shape."""
        return {"bias": spread(self.bias), "gain": spread(self.gain), **self.neuron.constants}

    @property
    def spiking(self) -> bool:
        return bool(self.neuron.threshold)

    @property
    def bursts(self) -> bool:
        """Whether a neuron can fire several spikes in one step."""
        return bool(self.neuron.spikes)

    @property
    def relays(self) -> bool:
        """Whether it has neither memory nor spikes, and just passes its input on."""
        return type(self.neuron) is Relay


def _with_shorthand(neuron: Neuron, changes: dict[str, Any]) -> Neuron:
    if not isinstance(neuron, Neuron):
        raise TypeError(f"`neuron` must be a Neuron, such as LIF() or EquationNeuron(...), not {neuron!r}")
    if changes and not to_shorthand(neuron):
        raise ValueError(f"`{min(changes)}` is for the LIF family: a neuron with its own equations holds its constants")
    return from_shorthand(**to_shorthand(neuron) | changes) if changes else neuron


def readout_layer(coef: np.ndarray, intercept: np.ndarray, shape: Shape, source: int | None = None) -> Layer:
    """Neurons without memory that spike when `coef · input + intercept > 0`, for an input of `shape`."""
    return Layer(coef.reshape(-1, *shape), intercept, leak=1.0, threshold=0.0, source=source, name="readout")
