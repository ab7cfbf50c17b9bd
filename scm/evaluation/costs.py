"""What a spike costs: the synapses that it crosses."""

import numpy as np

from scm.frameworks.torch_imports import torch
from scm.network.description import SpikingNetwork

conv2d_input = torch.nn.grad.conv2d_input  # type: ignore[attr-defined]


def fan_out(network: SpikingNetwork) -> list[np.ndarray]:
    """For the input and each layer, how many synapses of non-zero weight each neuron reaches.

    A spike is followed through layers that only pool or relay, to the neurons behind them.
    """
    reach = [torch.zeros(1, *shape, dtype=torch.float64) for shape in network.shapes]
    for delayed in (False, True):  # a loop's relay comes after the neurons that it feeds
        for number in range(len(network.layers), 0, -1):
            passes = network.layers[number - 1].relays and number != network.readout
            targets = reach[number].clamp(min=1) if passes else torch.ones_like(reach[number])
            for c in (c for c in network.connections[number - 1] if c.delayed == delayed):
                present, geometry = torch.tensor(c.weight != 0).double(), (c.stride, c.padding, c.dilation, c.groups)
                reach[c.source] += conv2d_input(reach[c.source].shape, present, targets, *geometry)
    return [counts[0].numpy() for counts in reach]
