"""Modules of each framework as its users run them, which are the oracle for every import."""

from dataclasses import dataclass

import numpy as np
import sinabs.layers as sl
import snntorch as snn
import torch
from norse import torch as norse
from norse.torch.module import snn as norse_cells
from spikingjelly.activation_based import functional, neuron
from torch import nn

import scm

IMPORTS = {
    "norse": scm.from_norse,
    "snntorch": scm.from_snntorch,
    "spikingjelly": scm.from_spikingjelly,
    "sinabs": scm.from_sinabs,
}
NORSE_LAYERS = norse_cells.SNN, norse_cells.SNNRecurrent
CELLS = (
    *NORSE_LAYERS,
    norse_cells.SNNCell,
    norse_cells.SNNRecurrentCell,
    snn.SpikingNeuron,
    neuron.BaseNode,
    sl.StatefulLayer,
)


def spiking_cells(module):
    silent = norse.LI, norse.LICell, norse.LIBoxCell, sl.ExpLeak
    return [part for part in module.modules() if isinstance(part, CELLS) and not isinstance(part, silent)]


def by_steps(module, x):
    return torch.stack([first(module(step)) for step in x])


def with_state(module, x):
    outputs, state = [], None
    for step in x:
        output, state = module(step, state)
        outputs.append(output)
    return torch.stack(outputs)


def at_once(module, x):
    return first(module(x))


def batch_first(module, x):
    return module(x.transpose(0, 1)).transpose(0, 1)


def squeezed(module, x):
    return module(x.transpose(0, 1).flatten(0, 1)).unflatten(0, (x.shape[1], -1)).transpose(0, 1)


def first(result):
    return result[0] if isinstance(result, tuple) else result


@dataclass
class Case:
    """A module of `framework`, (N, T, ...) `frames` for it, and how its user calls it on (T, N, ...) input."""

    framework: str
    module: nn.Module
    frames: np.ndarray
    call: object = at_once

    def __post_init__(self):
        self.module.double().eval()

    def imported(self, **options):
        return IMPORTS[self.framework](self.module, self.frames.shape[2:], **options)

    def rest(self):
        for part in self.module.modules():
            if isinstance(part, snn.SpikingNeuron):
                part.reset_mem()
            elif isinstance(part, sl.StatefulLayer):
                part.reset_states()
        if self.framework == "spikingjelly":
            functional.reset_net(self.module)

    def run(self):
        """Each spiking cell's (N, T, neurons) spikes, in the order in which they first act, and the module's output."""
        (samples, steps), fired, hooks = self.frames.shape[:2], {}, []

        def record(cell, _, result):
            spikes = first(result).double()  # snnTorch and Sinabs give float32 spikes in any network
            fired.setdefault(cell, []).append(spikes.clone())
            return (spikes, *result[1:]) if isinstance(result, tuple) else spikes

        self.rest()
        for name, part in self.module.named_modules():
            if name.endswith(("recurrent", "rec_connect")):
                hooks.append(part.register_forward_pre_hook(lambda _, given: given[0].double()))
        hooks += [cell.register_forward_hook(record) for cell in spiking_cells(self.module)]
        with torch.no_grad():
            output = self.call(self.module, torch.tensor(self.frames, dtype=torch.float64).transpose(0, 1).contiguous())
        for hook in hooks:
            hook.remove()

        def train(cell):
            whole = torch.cat(fired[cell])
            in_order = whole.reshape(steps, samples, -1).transpose(0, 1)
            return (whole.reshape(samples, steps, -1) if isinstance(cell, sl.StatefulLayer) else in_order).numpy()

        return [train(cell) for cell in fired], output.numpy()

    def enliven(self, least=0.03):
        """Strengthen the weights before each silent layer, first layer first, as training would."""
        order, hooks = [], []
        for part in self.module.modules():
            hooks.append(part.register_forward_pre_hook(lambda part, _: order.append(part)))
        self.run()
        for hook in hooks:
            hook.remove()
        cells, weighted, weights = spiking_cells(self.module), [], []
        for part in dict.fromkeys(order):
            if hasattr(part, "input_weights") or isinstance(part, nn.Linear | nn.Conv2d | nn.Conv1d):
                weights = [*weights, getattr(part, "input_weights", getattr(part, "weight", None))]
            if part in cells:
                weighted.append(weights or weighted[-1])
                weights = []
        spikes = self.run()[0]
        for n, weights in enumerate(weighted):
            for attempt in range(20):
                if np.mean(spikes[n] != 0) >= least:
                    break
                for weight in weights:
                    weight.data = 2 * weight.data + 0.2 * weight.data.abs().mean() * (attempt > 3)
                spikes = self.run()[0]
        return self

    def assert_same_spikes(self, activity):
        """In every layer, and every layer fires. Returns the module's output."""
        spikes, output = self.run()
        assert len(activity.spikes) == len(spikes)
        for found, wanted in zip(activity.spikes, spikes, strict=True):
            assert 0.01 < np.mean(wanted != 0) < 0.99
            np.testing.assert_array_equal(found.reshape(wanted.shape), wanted)
        return output
