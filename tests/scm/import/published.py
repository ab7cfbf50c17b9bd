"""Each framework's usual networks, as it or its tutorials build them: narrow for tests, and whole for a benchmark."""

import numpy as np
import sinabs.layers as sl
import snntorch as snn
import torch
from norse import torch as norse
from norse.torch.models.conv import ConvNet, ConvNet4
from spikingjelly.activation_based import functional, layer, neuron
from spikingjelly.activation_based.model import parametric_lif_net, sew_resnet
from tools import Case, at_once, batch_first, by_steps, squeezed
from torch import nn


def frames(steps, *shape, samples=2):
    return np.random.default_rng(0).poisson(0.3, (samples, steps, *shape)).astype(np.uint8)


def norse_convnet(kind, whole):
    side = 28 if whole else 16
    return Case("norse", kind(2, side, dtype=torch.float64), frames(30 if whole else 14, 2, side, side))


def norse_lsnn(whole):
    inputs, hidden = (700, 256) if whole else (20, 30)
    module = norse.SequentialState(norse.LSNNRecurrent(inputs, hidden), nn.Linear(hidden, 5), norse.LI())
    return Case("norse", module, frames(100 if whole else 40, inputs))


def snntorch_cnn(whole):
    (first, second), side = ((12, 64), 34) if whole else ((4, 6), 20)
    module = nn.Sequential(
        *(nn.Conv2d(2, first, 5), nn.MaxPool2d(2), snn.Leaky(beta=0.5, init_hidden=True)),
        *(nn.Conv2d(first, second, 5), nn.MaxPool2d(2), snn.Leaky(beta=0.5, init_hidden=True)),
        *(nn.Flatten(), nn.Linear(second * (((side - 4) // 2 - 4) // 2) ** 2, 10)),
        snn.Leaky(beta=0.5, init_hidden=True, output=True),
    )
    return Case("snntorch", module, frames(50 if whole else 10, 2, side, side), by_steps)


class SnnTorchLoop(nn.Module):
    """A loop over time that passes the states on, and returns the output's spikes and membranes."""

    def __init__(self, inputs, hidden, recurrent):
        super().__init__()
        self.fc1, self.fc2, self.recurrent = nn.Linear(inputs, hidden), nn.Linear(hidden, 10), recurrent
        self.lif1 = snn.RLeaky(beta=0.9, linear_features=hidden) if recurrent else snn.Synaptic(alpha=0.8, beta=0.9)
        self.lif2 = snn.Leaky(beta=0.9)

    def forward(self, x):
        (other, mem1), mem2, spikes, membranes = self.lif1.reset_mem(), self.lif2.init_leaky(), [], []
        for step in range(len(x)):
            if self.recurrent:
                spk1, mem1 = other, mem1 = self.lif1(self.fc1(x[step]), other, mem1)
            else:
                spk1, other, mem1 = self.lif1(self.fc1(x[step]), other, mem1)
            spk2, mem2 = self.lif2(self.fc2(spk1), mem2)
            spikes.append(spk2)
            membranes.append(mem2)
        return torch.stack(spikes, dim=0), torch.stack(membranes, dim=0)


def snntorch_loop(recurrent, whole):
    inputs, hidden = (784, 1000) if whole else (20, 30)
    return Case("snntorch", SnnTorchLoop(inputs, hidden, recurrent), frames(25, inputs))


def spikingjelly(module, mode, steps, *shape):
    shown = frames(steps, *shape)
    for part in module.modules():
        if isinstance(part, nn.BatchNorm2d):
            part.weight.data.uniform_(1, 2), part.bias.data.normal_(0.4, 0.1)
            part.momentum = 1.0
    functional.set_step_mode(module, "m")
    with torch.no_grad():  # for batch norm's statistics
        module(torch.tensor(shown, dtype=torch.float32).transpose(0, 1))
    functional.set_step_mode(module, mode)
    return Case("spikingjelly", module, shown, by_steps if mode == "s" else at_once)


def gesture_net(mode, whole):
    module = parametric_lif_net.DVSGestureNet(128 if whole else 4, neuron.LIFNode)
    return spikingjelly(module, mode, 16 if whole else 5, 2, 128, 128)


def nmnist_net(mode, whole):
    module = parametric_lif_net.NMNISTNet(128 if whole else 4, neuron.ParametricLIFNode)
    return spikingjelly(module, mode, 10 if whole else 5, 2, 34, 34)


def sew_resnet18(mode, whole, cnf="ADD"):
    module = sew_resnet.sew_resnet18(spiking_neuron=neuron.IFNode, cnf=cnf, num_classes=1000 if whole else 10)
    for name, part in [] if whole else list(module.named_modules()):
        if isinstance(part, nn.Conv2d):
            sizes = max(part.in_channels // 16, 3), part.out_channels // 16
            module.set_submodule(name, layer.Conv2d(*sizes, part.kernel_size, part.stride, part.padding, bias=False))
        elif isinstance(part, nn.BatchNorm2d):
            module.set_submodule(name, layer.BatchNorm2d(part.num_features // 16))
        elif isinstance(part, nn.Linear):
            module.fc = layer.Linear(32, 10)
    side = 224 if whole else 48
    return spikingjelly(module, mode, 4, 3, side, side)


def sinabs_cnn(squeeze, whole):
    width, shown = 8 if whole else 2, frames(50 if whole else 8, 2, 34, 34)

    def stage(*parts):
        return (
            [*parts, sl.IAFSqueeze(batch_size=len(shown))] if squeeze else [sl.Repeat(nn.Sequential(*parts)), sl.IAF()]
        )

    module = nn.Sequential(
        *stage(nn.Conv2d(2, width, 3, padding=1, bias=False)),
        *stage(sl.SumPool2d(2), nn.Conv2d(width, 2 * width, 3, padding=1, bias=False)),
        *stage(nn.AvgPool2d(2), nn.Conv2d(2 * width, 2 * width, 3, 2, 1, bias=False)),
        *stage(nn.Flatten(), nn.Linear(2 * width * 16, 10, bias=False)),
    )
    module[0].get_submodule("" if squeeze else "module.0").weight.data *= 4  # for several spikes a step
    return Case("sinabs", module, shown, squeezed if squeeze else batch_first)


NETWORKS = {
    "Norse ConvNet": (norse_convnet, ConvNet),
    "Norse ConvNet4": (norse_convnet, ConvNet4),
    "Norse LSNN": (norse_lsnn,),
    "snnTorch tutorial CNN": (snntorch_cnn,),
    "snnTorch Synaptic": (snntorch_loop, False),
    "snnTorch RLeaky": (snntorch_loop, True),
    **{
        f"SpikingJelly {name}, {steps}-step": (make, steps[0])
        for name, make in (("DVSGestureNet", gesture_net), ("NMNISTNet", nmnist_net), ("sew_resnet18", sew_resnet18))
        for steps in ("single", "multi")
    },
    "Sinabs CNN, IAF": (sinabs_cnn, False),
    "Sinabs CNN, IAFSqueeze": (sinabs_cnn, True),
}


def published(name, whole=False):
    """With random weights, as its constructor leaves them."""
    torch.manual_seed(0)
    make, *arguments = NETWORKS[name]
    return make(*arguments, whole)
