"""A described network in Norse, in float64: what Brian2 must reproduce."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from scm.frameworks.torch_imports import Tensor, nn, norse, torch
from scm.network.activity import Activity, check_recording
from scm.network.description import SpikingNetwork
from scm.network.layers import Connection, Layer, Shape

_steps = norse.functional


def _convolution(connection: Connection, shape: Shape) -> Callable[[Tensor], Tensor]:
    weight = torch.tensor(connection.weight)
    if connection.is_dense(shape):  # far quicker as a matrix product
        return lambda x: nn.functional.linear(x.flatten(1), weight.flatten(1))[:, :, None, None]
    geometry = connection.stride, connection.padding, connection.dilation, connection.groups
    return lambda x: nn.functional.conv2d(x, weight, None, *geometry)


class _Cell:
    """One layer's neurons. Norse's spiking cells hide the membrane before its reset, so this joins their parts."""

    def __init__(self, layer: Layer) -> None:
        self.layer = layer
        # Every constant is given, as Norse's defaults are float32 whatever the module's type.
        self.constants = {name: torch.tensor(values) for name, values in layer.constants.items()}
        self.v, self.i = self.constants["rest"], torch.zeros((), dtype=torch.float64)

    def step(self, total: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The input, the membrane before any reset, and the output."""
        layer, constants = self.layer, self.constants
        current = total if layer.divisor == 1 else total / layer.divisor
        current = (current * constants["gain"] if np.any(layer.gain != 1) else current) + constants["bias"]
        self.v = v = self._charged(current)
        if not layer.spiking:
            return current, v, v
        spikes = _steps.threshold.threshold(v - constants["threshold"], "heaviside", 0.0)
        reset = _steps.reset.reset_subtract if layer.reset is None else _steps.reset.reset_value
        self.v = reset(spikes, v, constants.get("reset"), constants["threshold"])
        return current, v, spikes

    def _charged(self, current: Tensor) -> Tensor:
        if self.layer.relays:
            return current
        if self.layer.leak is None:
            return self.v + current
        leak, rest = self.constants["leak"], self.constants["rest"]
        if self.layer.synaptic_leak is None:
            box = _steps.leaky_integrator_box
            return box.li_box_feed_forward_step(current, box.LIBoxState(self.v), box.LIBoxParameters(leak, rest), 1.0)[
                0
            ]
        cuba = _steps.leaky_integrator
        parameters = cuba.LIParameters(self.constants["synaptic_leak"], leak, rest)
        v, state = cuba.li_feed_forward_step(current, cuba.LIState(self.v, self.i), parameters, 1.0)
        self.i = state.i
        return v


def simulate_norse(network: SpikingNetwork, frames: np.ndarray, membranes: Collection[int] = ()) -> Activity:
    """Run (N, T, C, H, W) frames from rest. Keep every spike, and the membranes of the layers numbered."""
    frames = network.check_frames(frames)
    check_recording(network, frames, membranes)
    (samples, steps), shapes = frames.shape[:2], network.shapes
    cells = [_Cell(layer) for layer in network.layers]
    feeds = [[(c, _convolution(c, shapes[c.source])) for c in feed] for feed in network.connections]
    spikes = {n: np.empty((samples, steps, *shapes[n]), bool) for n in network.spiking}
    traces = {n: np.empty((samples, steps, *shapes[n])) for n in membranes}
    drive = np.empty((samples, steps, len(network.classes)))
    outputs: list[Any] = [torch.zeros((), dtype=torch.float64).expand(samples, *shape) for shape in shapes]
    for step in range(steps):
        before, outputs = outputs, [torch.from_numpy(np.array(frames[:, step], np.float64))]
        for n, (cell, feed) in enumerate(zip(cells, feeds, strict=True), 1):
            first, *others = (convolve((before if c.delayed else outputs)[c.source]) for c, convolve in feed)
            current, v, output = cell.step(sum(others, first))
            outputs.append(output)
            if n in spikes:
                torch.ne(output, 0, out=torch.from_numpy(spikes[n][:, step]))
            if n in traces:
                traces[n][:, step] = v.numpy()
            if n == network.readout:
                drive[:, step] = (current if n in spikes else v).flatten(1).numpy()
    fired = spikes.get(network.readout, np.zeros(drive.shape, bool)).reshape(drive.shape)
    return Activity(tuple(spikes.values()), fired, drive, traces)
