from functools import partial

import numpy as np
import pytest
import torch
from norse import torch as norse
from torch import nn

from scm import ParametricLIF, from_norse, simulate_brian2, simulate_norse
from scm.training.backbones import ResidualBlock, Stage, neurons_for

LOW = norse.LIFParameters(v_th=torch.tensor(0.1))


class OwnLoop(nn.Module):
    """As in Norse's tutorials: a loop over time, one cell for two layers, functions, and feedback by hand."""

    def __init__(self, ending=torch.stack):
        super().__init__()
        self.conv, self.linear, self.back = nn.Conv2d(2, 3, (2, 4), padding="same"), nn.Linear(72, 8), nn.Linear(8, 8)
        self.cell, self.out, self.ending = norse.LIFCell(LOW), norse.LILinearCell(8, 4), ending

    def forward(self, x):
        first = second = last = None
        hidden, voltages = torch.zeros(x.shape[1], 8), []
        for step in range(len(x)):
            z, first = self.cell(3 * self.conv(x[step, :]), first)
            z = nn.functional.dropout(nn.functional.avg_pool2d(z, 2), 0.5, self.training).view(len(z), -1)
            hidden, second = self.cell(self.linear(z) * 4 + self.back(hidden), second)
            voltage, last = self.out(hidden, last)
            voltages.append(voltage)
        return self.ending(voltages)


class Buffered(OwnLoop):
    def forward(self, x):
        voltages = torch.zeros(len(x), x.shape[1], 4)
        for step, voltage in enumerate(super().forward(x)):
            voltages[step, :, :] = voltage
        return voltages


class Mean(nn.Module):
    def forward(self, x):
        return x.mean(dim=(-2, -1))


def whole_sequence():
    convolution, pooled = norse.Lift(nn.Conv2d(2, 6, 3)), (Mean(), nn.Linear(6, 9))
    return norse.SequentialState(convolution, norse.LIF(LOW), *pooled, norse.LIFRecurrent(9, 4, LOW), norse.LI())


def as_sequence(frames):
    return torch.tensor(frames, dtype=torch.float64).transpose(0, 1).contiguous()


@pytest.fixture
def float64():
    torch.manual_seed(1)
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize("make", [OwnLoop, Buffered, whole_sequence])
def test_membranes_agree_to_1e_12_whichever_way_the_module_is_written(make, frames, float64):
    module = make().eval()
    wanted = module(as_sequence(frames))
    wanted = (wanted[0] if isinstance(wanted, tuple) else wanted).detach().transpose(0, 1)
    assert wanted.abs().max() > 0.05
    found = simulate_brian2(from_norse(module.train(), (2, 9, 12)), frames).drive
    np.testing.assert_allclose(found, wanted, rtol=0, atol=1e-12)
    assert module.training


def test_folded_batch_norm_equals_unfolded_at_borders_and_with_negative_scales(frames):
    torch.manual_seed(0)
    neurons = partial(neurons_for, "plif", 6)
    backbone = nn.Sequential(
        Stage(2, 4, 5, 1, neurons), ResidualBlock(4, 6, 2, neurons), ResidualBlock(6, 6, 1, neurons)
    ).double()
    for part in backbone.modules():
        if isinstance(part, nn.BatchNorm2d):
            part.weight.data.normal_(0, 2), part.bias.data.normal_(0, 0.5)
        elif isinstance(part, ParametricLIF):
            part.decay_logit.data.normal_()
    for _ in range(20):
        backbone(as_sequence(frames))
    unfolded, network = backbone.eval()(as_sequence(frames)).detach().transpose(0, 1), from_norse(backbone, (2, 9, 12))
    assert 0.05 < unfolded.mean() < 0.95
    assert len(network.layers) == 5
    np.testing.assert_array_equal(simulate_norse(network, frames).spikes[-1], unfolded)


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


@pytest.mark.parametrize(
    ("part", "message"),
    [
        (nn.Sigmoid(), r"2 \(Sigmoid\).*sigmoid"),
        (nn.GroupNorm(1, 4), r"2 \(GroupNorm\)"),
        (nn.BatchNorm2d(4, track_running_stats=False), r"2 \(BatchNorm2d\).*running statistics"),
        (nn.AvgPool2d(2, ceil_mode=True), r"2 \(AvgPool2d\).*ceil_mode"),
        (nn.Conv2d(4, 4, 3, padding=1, padding_mode="reflect"), r"2 \(Conv2d\).*pad"),
        (norse.LIFMCRecurrentCell(10, 10), r"2 \(LIFMCRecurrentCell\)"),
        (Function(lambda x: x.permute(0, 2, 3, 1)), r"2 \(Function\).*reorder"),
        (Function(lambda x: torch.cat([x, x], 3)), r"2 \(Function\).*join"),
        (Function(lambda x: (x + x) * x), r"2 \(Function\).*multiplies"),
        (Function(lambda x: x + torch.rand(())), "random numbers"),
    ],
)
def test_anything_else_is_refused_by_name(part, message):
    module = norse.SequentialState(nn.Conv2d(2, 4, 3), norse.LIFCell(LOW), part, norse.LICell())
    with pytest.raises(ValueError, match=message):
        from_norse(module, (2, 9, 12))
