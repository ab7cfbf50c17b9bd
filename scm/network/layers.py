"""Layers of neurons and the connections between them. Nothing here knows of Norse or Brian2."""

from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ifmp_brian.validation import check_count, real_array

Shape = tuple[int, int, int]  # channels, height, width

# The settings that may be one number, one for each channel, or (channels, height, width).
CONSTANTS = ("bias", "gain", "leak", "synaptic_leak", "rest", "threshold", "reset")


def _frozen(name: str, values: Any) -> np.ndarray:
    array = real_array(name, values)
    if array.flags.writeable:
        array = array.copy()
        array.flags.writeable = False
    return array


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
    connection carries the previous step's output, as any that does not lead to a later layer must.
    """

    weight: np.ndarray
    source: int
    stride: Any = 1
    padding: Any = 0
    dilation: Any = 1
    groups: int = 1
    delayed: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "weight", _frozen("weight", self.weight))
        for name, least in (("stride", 1), ("padding", 0), ("dilation", 1)):
            object.__setattr__(self, name, pair(name, getattr(self, name), least))
        check_count("source", self.source, least=0)
        check_count("groups", self.groups)
        if self.weight.ndim != 4 or not self.weight.size or len(self.weight) % self.groups:
            raise ValueError(
                f"weight must be (out, in, height, width) in {self.groups} groups, not {self.weight.shape}"
            )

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
        return self.weight.shape[1:] == shape and self.padding == (0, 0)

    @property
    def is_depthwise(self) -> bool:
        return self.weight.shape[:2] == (self.groups, 1)


@dataclass(frozen=True, eq=False)
class Layer:
    """Neurons, and the convolution that feeds them from `source`: by default, the layer before.

        input = gain * (the sum of the connections) / divisor + bias
        v += leak * (input + rest - v);    spike = v > threshold;    v = reset after a spike

    This is Norse's `LIFBoxCell`, and v starts at `rest`. The variants:

    - `leak=None`: integrate and fire, `v += input`.
    - `synaptic_leak`: the input passes through a current that loses this share a step, as in Norse's `LIFCell`.
    - `reset=None`: a spike subtracts the threshold.
    - `threshold=None`: the layer sends v and never spikes. That is a leaky readout or, with `leak=1`, a pooling layer.
    - `also`: more connections, residual or recurrent.
    """

    weight: np.ndarray
    bias: Any
    stride: Any = 1
    padding: Any = 0
    leak: Any = 0.5
    threshold: Any = 1.0
    _: KW_ONLY
    dilation: Any = 1
    groups: int = 1
    source: int | None = None
    delayed: bool = False
    also: tuple[Connection, ...] = ()
    gain: Any = 1.0
    divisor: int = 1
    synaptic_leak: Any = None
    rest: Any = 0.0
    reset: Any = 0.0
    name: str = ""

    def __post_init__(self) -> None:
        object.__setattr__(self, "weight", self.connections(1)[0].weight)
        for name in CONSTANTS:
            if getattr(self, name) is not None or name in ("bias", "gain", "rest"):
                values = _frozen(name, getattr(self, name))
                if values.ndim == 3 and values[0].size == 1:
                    values = values.squeeze()
                if values.ndim not in (0, 3) and values.shape != self.weight.shape[:1]:
                    raise ValueError(f"{name} has shape {values.shape}, for a weight of shape {self.weight.shape}")
                if name.endswith("leak") and (values <= 0).any():
                    raise ValueError(f"{name} must be above 0, not {values.min()}")
                object.__setattr__(self, name, values if values.ndim else float(values))
        check_count("divisor", self.divisor)
        if self.leak is None and self.synaptic_leak is not None:
            raise ValueError("synaptic_leak needs a leak")

    def connections(self, number: int) -> tuple[Connection, ...]:
        """All that feed this layer, as layer `number` of a network."""
        source = number - 1 if self.source is None else self.source
        geometry = self.stride, self.padding, self.dilation, self.groups
        return Connection(self.weight, source, *geometry, self.delayed), *self.also

    def output_shape(self, shape: Shape) -> Shape:
        """The shape of this layer's neurons, for a source of `shape`."""
        return self.connections(1)[0].output_shape(shape)

    @cached_property
    def constants(self) -> dict[str, np.ndarray]:
        """The `CONSTANTS` that apply: each a number if all neurons share it, and else broadcastable to their shape."""
        found = {}
        for name in CONSTANTS:
            if (value := getattr(self, name)) is not None and (name != "reset" or self.spiking):
                array = np.reshape(value, (-1, 1, 1)) if np.ndim(value) == 1 else np.asarray(value)
                found[name] = array if np.ptp(array) else np.array(array.flat[0])
        return found

    @property
    def spiking(self) -> bool:
        return self.threshold is not None

    @property
    def relays(self) -> bool:
        """Whether it has neither memory nor spikes, and just passes its input on."""
        memory = self.leak is None or np.any(self.leak != 1) or self.synaptic_leak is not None
        return not (self.spiking or memory or np.any(self.rest))


def readout_layer(coef: np.ndarray, intercept: np.ndarray, shape: Shape, source: int | None = None) -> Layer:
    """Neurons without memory that spike when `coef · input + intercept > 0`, for an input of `shape`."""
    return Layer(coef.reshape(-1, *shape), intercept, leak=1.0, threshold=0.0, source=source, name="readout")
