"""Seeded random networks of plain torch and Norse modules, which are the oracle for every import."""

import numpy as np
import pytest
import torch
from norse import torch as norse
from norse.torch.functional.reset import reset_subtract, reset_value
from norse.torch.module.iaf import IAFCell, IAFParameters
from norse.torch.module.leaky_integrator_box import LIBoxCell
from torch import nn

from scm import Layer, SpikingNetwork, readout_layer

STEPS = 7


class Residual(nn.Module):
    def __init__(self, branch, shortcut):
        super().__init__()
        self.branch, self.shortcut = branch, shortcut

    def forward(self, x, state=None):
        y, state = self.branch(x, state)
        return y + self.shortcut(x), state


class RandomNetwork:
    """`module`, its input `shape`, `frames`, and the `kinds` of layer in it."""

    def __init__(self, seed):
        torch.manual_seed(seed)
        self.rng, self.kinds, self.cells = np.random.default_rng(seed), set(), []
        self.shape = (2, self.pick(9, 11, 12), self.pick(10, 13))
        self.frames = self.rng.poisson(0.5, (3, STEPS, *self.shape)).astype(np.uint8)
        channels = self.pick(4, 6, 10)
        parts = [self.convolution(2, channels, shrink=True), self.norm(channels), self.neurons(channels)]
        for kind in self.rng.choice(["conv", "sum pool", "average pool", "residual", "loop"], 2, replace=False):
            self.kinds.add(str(kind))
            parts += self.block(kind, channels)
        size = norse.SequentialState(*parts)(torch.zeros(2, *self.shape))[0][0].numel()
        self.module = norse.SequentialState(*parts, nn.Flatten(), *self.ending(size)).double().eval()
        for weight in self.module.parameters():
            weight.data *= 5 if weight.ndim in (2, 4) else 1  # so that input, more than bias, decides the spikes
        self.calibrate()

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def convolution(self, inputs, outputs, shrink=False):
        kernel, dilation = (self.pick(1, 3), self.pick(2, 3) if shrink else 3), (self.pick(1, 2), self.pick(1, 1, 2))
        stride, groups = (self.pick(1, 2), self.pick(1, 2)) if shrink else (1, 1), self.pick(1, 1, 2, inputs)
        padding = (self.pick(0, 1, 2), 1) if shrink else "same"
        self.kinds |= {
            k for k, v in (("stride", max(stride)), ("dilation", max(dilation)), ("groups", groups)) if v > 1
        }
        return nn.Conv2d(inputs, outputs, kernel, stride, padding, dilation, groups, bias=self.pick(True, False))

    def norm(self, channels, kind=nn.BatchNorm2d):
        norm = kind(channels)
        norm.weight.data.normal_(0, 2)
        norm.running_mean.normal_(0, 0.3)
        norm.running_var.uniform_(0.5, 2)
        return norm

    def neurons(self, channels=None):
        kind, constant = self.pick("IF", "LIF", "PLIF", "subtract", "current"), torch.tensor
        self.kinds.add(kind)
        shared = {"v_th": constant(1.0), "v_reset": constant(self.pick(0.0, -0.2))}
        if kind == "IF":
            cell = IAFCell(IAFParameters(constant(1.0), constant(0.0)))
        elif kind == "current":
            cell = norse.LIFCell(norse.LIFParameters(constant(300.0), constant(400.0), constant(-0.1), **shared))
        else:
            learned = nn.Parameter(100 + 800 * torch.rand((channels, 1, 1) if channels else ()))
            reset = reset_subtract if kind == "subtract" else reset_value
            speed = learned if kind == "PLIF" else constant(370.0)
            cell = norse.LIFBoxCell(norse.LIFBoxParameters(speed, **shared, reset_method=reset))
        self.cells.append(cell)
        return cell

    def block(self, kind, channels):
        def layer():
            return [self.convolution(channels, channels), self.norm(channels), self.neurons(channels)]

        if kind == "residual":
            branch = norse.SequentialState(*layer(), self.convolution(channels, channels), self.norm(channels))
            projection = nn.Sequential(nn.Conv2d(channels, channels, 1), self.norm(channels))
            return [Residual(branch, self.pick(nn.Identity(), projection)), self.neurons(channels)]
        if kind == "loop":
            return [norse.RecurrentSequential(*layer())]
        if kind == "sum pool":
            return [nn.LPPool2d(1, 2, self.pick(1, 2)), *layer()]
        pool = [nn.AvgPool2d((3, 2), self.pick(1, 2), (1, 1))] if kind == "average pool" else []
        return [*pool, *[self.norm(channels)] * self.pick(0, 1), *layer()]

    def ending(self, size):
        hidden, readout = self.pick("linear", "recurrent"), self.pick("spiking", "leaky", "leaky current")
        self.kinds |= {hidden, readout}
        if hidden == "recurrent":
            parts = [norse.LIFRecurrentCell(size, 21, norse.LIFParameters(v_th=torch.tensor(1.0)), dt=0.003)]
            self.cells += parts
        else:
            parts = [nn.Linear(size, 70), self.norm(70, nn.BatchNorm1d), self.neurons()]
        last = self.neurons() if readout == "spiking" else LIBoxCell() if readout == "leaky" else norse.LICell()
        return [*parts, nn.Linear(21 if hidden == "recurrent" else 70, 5), last]

    def run(self):
        """Each spiking cell's (N, T, ...) spikes, and the output, from the module itself."""
        fired, outputs, state = {cell: [] for cell in self.cells}, [], None
        hooks = [c.register_forward_hook(lambda c, _, result: fired[c].append(result[0])) for c in self.cells]
        with torch.no_grad():
            for step in torch.tensor(self.frames, dtype=torch.float64).unbind(1):
                output, state = self.module(step, state)
                outputs.append(output)
        for hook in hooks:
            hook.remove()
        return [torch.stack(trains, 1).numpy() for trains in fired.values()], torch.stack(outputs, 1).numpy()

    def calibrate(self):
        """Move each threshold, first layer first, until its layer fires in 5 to 40 % of its steps."""
        for n, cell in enumerate(self.cells):
            low, high = -1000.0, 1000.0
            while high - low > 1e-4 and not 0.05 < (rate := self.run()[0][n].mean()) < 0.4:
                low, high = (cell.p.v_th.item(), high) if rate > 0.05 else (low, cell.p.v_th.item())
                cell.p.v_th.data.fill_((low + high) / 2)


@pytest.fixture
def random_network():
    return RandomNetwork


@pytest.fixture
def network(rng):
    """Nothing in it is square, so that any mix-up of axes shows."""
    weight, bias = rng.normal(0, 0.5, (5, 2, 3, 2)), rng.normal(0.3, 0.2, 5)
    first = Layer(weight, bias, stride=2, padding=1, leak=0.3, threshold=0.4)
    second = Layer(rng.normal(0, 0.5, (3, 5, 2, 3)), rng.normal(0.5, 0.2, 3), leak=0.7)
    readout = readout_layer(rng.normal(size=(4, 3 * 4 * 5)), rng.normal(size=4), (3, 4, 5))
    return SpikingNetwork((2, 9, 12), 6, (first, second, readout), tuple("abcd"))


@pytest.fixture
def frames(rng):
    return rng.poisson(0.6, (20, 6, 2, 9, 12)).astype(np.uint8)
