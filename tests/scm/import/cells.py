"""Every supported neuron module, as a function of its input's shape. Recurrent ones take a vector."""

import sinabs.activation as sa
import sinabs.layers as sl
import snntorch as snn
import torch
from norse import torch as norse
from norse.torch.functional import izhikevich
from norse.torch.module.lif_adex_refrac import LIFAdExRefracCell
from spikingjelly.activation_based import neuron
from torch import nn


def each(shape, low, high):
    """One value for each channel."""
    return torch.empty(shape[0], *[1] * len(shape[1:])).uniform_(low, high)


def loop(shape):
    return {"linear_features": shape[0]} if len(shape) == 1 else {"conv2d_channels": shape[0], "kernel_size": 3}


def shapeless(kind, *arguments, **named):
    return lambda _: kind(*arguments, **named)


class Stronger(nn.Module):
    def forward(self, x):
        return 12 * x


NORSE = {
    "LIF": lambda _: norse.LIFCell(dt=0.003),
    "LSNN": lambda _: norse.LSNNCell(norse.LSNNParameters(tau_adapt_inv=torch.tensor(90.0)), dt=0.003),
    "refractory": lambda _: norse.LIFRefracCell(norse.LIFRefracParameters(rho_reset=torch.tensor(2.0)), dt=0.003),
    "exponential": lambda _: norse.LIFExCell(dt=0.002),
    "AdEx": lambda _: norse.LIFAdExCell(norse.LIFAdExParameters(tau_ada_inv=torch.tensor(30.0)), dt=0.002),
    "refractory AdEx": lambda _: LIFAdExRefracCell(dt=0.003),
    "Izhikevich": lambda _: norse.SequentialState(Stronger(), norse.IzhikevichCell(izhikevich.tonic_spiking, dt=0.003)),
    "bursting Izhikevich": lambda _: norse.SequentialState(
        Stronger(), norse.IzhikevichCell(izhikevich.phasic_bursting, dt=0.002)
    ),
    "recurrent LSNN": lambda shape: norse.LSNNRecurrentCell(*2 * shape, dt=0.003),
    "recurrent refractory": lambda shape: norse.LIFRefracRecurrentCell(*2 * shape, dt=0.003),
    "recurrent AdEx": lambda shape: norse.LIFAdExRecurrentCell(*2 * shape, dt=0.002),
    "recurrent Izhikevich": lambda shape: norse.IzhikevichRecurrentCell(*2 * shape, izhikevich.tonic_spiking, dt=0.004),
}

_KINDS = {
    "Leaky": lambda shape, **given: snn.Leaky(each(shape, 0.5, 1.1), each(shape, 0.7, 1.3), **given),
    "Synaptic": lambda _, **given: snn.Synaptic(0.6, 0.8, **given),
    "RLeaky": lambda shape, **given: snn.RLeaky(0.8, **loop(shape), **given),
}
SNNTORCH = {
    **{
        f"{kind}, {reset}{', at once' * (not delay)}": lambda shape, make=make, reset=reset, delay=delay: make(
            shape, reset_mechanism=reset, reset_delay=delay, init_hidden=True
        )
        for kind, make in _KINDS.items()
        for reset, delay in (("subtract", True), ("zero", True), ("none", True), ("subtract", False), ("zero", False))
    },
    **{
        f"{kind.__name__}, {reset}": shapeless(kind, **given, reset_mechanism=reset, init_hidden=True)
        for kind, given in (
            (snn.RSynaptic, {"alpha": 0.5, "beta": 0.7, "all_to_all": False, "V": -0.4}),
            (snn.Lapicque, {"beta": 0.6}),
            (snn.Alpha, {"alpha": 0.8, "beta": 0.6}),
        )
        for reset in ("subtract", "zero")
    },
}

SPIKINGJELLY = {
    **{
        f"{kind.__name__}, decay_input {scaled}, reset {reset}": shapeless(kind, 2.7, scaled, 0.8, reset)
        for kind in (neuron.LIFNode, neuron.ParametricLIFNode)
        for scaled in (True, False)
        for reset in (-0.2, None)
    },
    "IFNode": lambda _: neuron.IFNode(),
    "IFNode, soft": lambda _: neuron.IFNode(v_reset=None),
    "CUBALIFNode": lambda _: neuron.CUBALIFNode(v_threshold=1.0),
    "QIFNode": lambda _: neuron.QIFNode(),
    "EIFNode": lambda _: neuron.EIFNode(),
    "IzhikevichNode": lambda _: neuron.IzhikevichNode(a=0.3, b=0.2, w_rest=0.1, tau_w=4.0),
}

SINABS = {
    "IAF": lambda _: sl.IAF(),
    "IAF, floor": lambda _: sl.IAF(min_v_mem=-0.5),
    "IAF, single spikes": lambda _: sl.IAF(spike_fn=sa.SingleSpike, reset_fn=sa.MembraneReset()),
    "IAF, two at most": lambda _: sl.IAF(0.5, sa.MaxSpike(2), sa.MembraneSubtract(0.25)),
    "IAF, synaptic": lambda _: sl.IAF(tau_syn=2.0, reset_fn=sa.MembraneReset(-0.125)),
    "LIF": lambda shape: sl.LIF(each(shape, 1.5, 4), spike_threshold=0.5),
    "LIF, synaptic": lambda _: sl.LIF(5.0, 2.0, norm_input=False, train_alphas=True, min_v_mem=-1.0),
    "ALIF": lambda _: sl.ALIF(3.0, 4.0, norm_input=False),
    "ALIF, synaptic": lambda _: sl.ALIF(2.0, 4.0, 3.0, spike_threshold=torch.tensor(0.25)),
    "recurrent IAF": lambda shape: sl.IAFRecurrent(nn.Linear(*2 * shape)),
    "recurrent LIF": lambda shape: sl.LIFRecurrent(2.0, nn.Linear(*2 * shape), norm_input=False),
}

CELLS = {"norse": NORSE, "snntorch": SNNTORCH, "spikingjelly": SPIKINGJELLY, "sinabs": SINABS}
