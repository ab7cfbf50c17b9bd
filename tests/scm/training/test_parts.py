"""The neuron, surrogates, losses and rewiring, each against values worked by hand or written out."""

import copy
import math

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from norse.torch import LIFBoxCell, LIFBoxParameters
from torch import nn

from scm import ParametricAdLIF, ParametricLIF
from scm.frameworks.surrogates import differentiable_spike, piecewise_leaky_relu, spike, tanh_slope
from scm.training.augmentation import augment, cut_batch
from scm.training.fused import fire_fused
from scm.training.losses import loss_value
from scm.training.rewiring import Rewiring
from scm.training.temperature import next_temperature


def slopes(surrogate, values):
    excess = torch.tensor(values, dtype=torch.float64, requires_grad=True)
    return torch.autograd.grad(spike(excess, surrogate).sum(), excess)[0].tolist()


def test_the_piecewise_leaky_relu_has_slope_one_over_2w_within_w_and_else_c():
    assert slopes(piecewise_leaky_relu(), [-1.5, -1, 0, 0.9, 1.1]) == pytest.approx([0.01, 0.5, 0.5, 0.5, 0.01])
    assert slopes(piecewise_leaky_relu(w=0.25, c=0.1), [-0.3, 0.2]) == pytest.approx([0.1, 2])


@pytest.mark.parametrize("b", [0.2, 3.0, 8.0])
def test_differentiable_spike_is_the_slope_of_its_tanh(b):
    x = torch.linspace(-0.8, 0.8, 30, dtype=torch.float64, requires_grad=True)
    smooth = torch.tanh(b * x.clamp(-0.5, 0.5)) / (2 * math.tanh(b / 2))
    np.testing.assert_allclose(
        slopes(differentiable_spike(b), x.tolist()), *torch.autograd.grad(smooth.sum(), x), atol=1e-4
    )


def test_the_temperature_moves_towards_the_finite_difference_gradient():
    weight = torch.tensor([1.0, 2.0], requires_grad=True)

    def loss_for(truth):  # its value has the gradient (1, truth), and its surrogate gradient is (1, b)
        return lambda b: weight[0] + b * weight[1] + ((truth - b) * weight[1]).detach()

    assert [next_temperature(3.0, weight, loss_for(truth)) for truth in (1, 3, 5)] == pytest.approx([2.8, 3, 3.2])
    assert weight.tolist() == [1, 2]


# Three steps of one sample whose class is the first. Its neurons fire 1 1 0 and 0 1 0.
POTENTIAL = [[[2.0, -1.0]], [[0.5, 0.5]], [[-1.0, -2.5]]]


def softplus(x):
    return math.log(1 + math.exp(x))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("count", softplus(-1.5) + softplus(-10 / 3)),
        ("ce", softplus(-1.5)),
        ("mse", 0.5**2 + 1**2),
        ("tet", 0.999 * (softplus(-3) + softplus(0) + softplus(-1.5)) / 3 + 0.001 * (1 + 4 + 0.5 + 4 + 12.25) / 6),
        ("srl", (1 / 3) ** 2 + (1 / 3) ** 2),
        ("sce", softplus(-1)),
        ("spikemax", -(math.log(1.1 / 1.2) + 2 * math.log(0.5)) / 3),
    ],
)
def test_each_loss_has_its_hand_worked_value(name, value):
    twice = torch.tensor(POTENTIAL).repeat(1, 2, 1)
    assert loss_value(name, twice, torch.tensor([0, 0]), piecewise_leaky_relu()).item() == pytest.approx(value)


@pytest.mark.parametrize("name", ["count", "ce", "mse", "tet", "srl", "sce"])
def test_no_loss_sees_the_padding(name):
    potential, surrogate, targets = torch.randn(6, 2, 3), piecewise_leaky_relu(), torch.tensor([2, 0])
    alone = [loss_value(name, potential[:n, [k]], targets[[k]], surrogate) for k, n in enumerate((6, 2))]
    found = loss_value(name, potential, targets, surrogate, lengths=torch.tensor([6, 2]))
    assert found.item() == pytest.approx(np.mean(alone), rel=1e-5)


def test_a_spike_loss_reaches_the_potentials_through_the_surrogate():
    potential = torch.tensor(POTENTIAL, requires_grad=True)
    loss_value("srl", potential, torch.tensor([0]), piecewise_leaky_relu()).backward()
    np.testing.assert_allclose(potential.grad[:, 0], np.array([[-0.01, 0.5], [-0.5, 0.5], [-0.5, 0.01]]) * 2 / 9, 1e-5)


def test_rewiring_prunes_a_synapse_and_grows_it_back_with_its_sign():
    weight = nn.Parameter(torch.tensor([0.3, -0.3]))
    rewiring, optimizer, seen = Rewiring([weight], penalty=0.1), torch.optim.SGD([weight], lr=1), []
    for gradient in ([0.5, 0.5], [-0.3, 0.0], [-0.5, -2.0]):
        weight.grad = torch.tensor(gradient)
        rewiring.step(optimizer)
        seen.append(weight.tolist())
    # The prior takes 0.1 from each strength a step: the first goes -0.3, -0.1, 0.3, and the second 0.7, 0.6, -1.5.
    np.testing.assert_allclose(seen, [[0, -0.7], [0, -0.6], [0.3, 0]], atol=1e-6)
    assert rewiring.centre == pytest.approx(math.log(0.4) / 0.1)


def written_out(current, decay, smooth):
    """Eq. 1 and 2, with the gradient of `smooth` in place of the step's."""
    u = o = torch.zeros_like(current[0])
    trains = []
    for x in current:
        u = decay * u * (1 - o) + x
        o = (u > 1).to(u.dtype) + (smooth(u - 1) - smooth(u - 1).detach())
        trains.append(o)
    return torch.stack(trains)


SURROGATES = [
    (piecewise_leaky_relu(), lambda d: 0.49 * d.clamp(-1, 1) + 0.01 * d),
    (differentiable_spike(3.0), lambda d: torch.tanh(3 * d.clamp(-0.5, 0.5)) / (2 * math.tanh(1.5))),
]


@settings(max_examples=12)
@given(
    st.integers(0, 10**6), st.sampled_from([1, 3, 40, 1100]), st.booleans(), st.booleans(), st.sampled_from(SURROGATES)
)
def test_the_fused_neuron_is_norses_forward_and_autograds_backward(seed, channels, residual, training, surrogates):
    torch.manual_seed(seed)
    norm, neurons = nn.BatchNorm2d(channels).train(training), ParametricLIF()
    neurons.surrogate, shape = surrogates[0], (5, 3, channels, 2, 2 + 300 // channels)
    norm.weight.data.normal_(0, 1), norm.bias.data.normal_(0.3, 0.2), neurons.decay_logit.data.normal_()
    x, shortcut, upstream = (torch.randn(shape, requires_grad=True) for _ in range(3))
    plain_norm = copy.deepcopy(norm)
    current = plain_norm(x.flatten(0, 1)).view(shape) + residual * shortcut

    leak, state, wanted = 1 - neurons.decay.detach(), None, []
    for step in current.detach():
        spikes, state = LIFBoxCell(LIFBoxParameters(leak), dt=1.0)(step / leak, state)
        wanted.append(spikes)
    fused, plain = fire_fused(x, norm, shortcut if residual else None, neurons), neurons(current)
    assert torch.equal(fused, torch.stack(wanted))
    assert torch.equal(plain, fused)
    torch.testing.assert_close((norm.running_mean, norm.running_var), (plain_norm.running_mean, plain_norm.running_var))

    def gradients(spikes, norm):
        of = [x, norm.weight, norm.bias, neurons.decay_logit, *[shortcut] * residual]
        return torch.autograd.grad(spikes, of, upstream, retain_graph=True)

    reference = gradients(written_out(current, neurons.decay, surrogates[1]), plain_norm)
    for found in (gradients(fused, norm), gradients(plain, plain_norm)):
        torch.testing.assert_close(found, reference, rtol=1e-3, atol=1e-3)


def adaptive_written_out(current, decay, slow_decay, coupling):
    """The docstring's equations, with the gradient of tanh(2d) / 2 in place of the step's."""
    u = w = o = torch.zeros_like(current[0])
    trains = []
    for x in current:
        w = slow_decay * w + coupling * (u - o)
        u = decay * (u - o) + x - w
        smooth = torch.tanh(2 * (u - 1).clamp(-1, 1)) / 2
        trains.append(o := (u > 1).to(u.dtype) + smooth - smooth.detach())
    return torch.stack(trains)


def test_an_adaptive_neuron_fires_its_hand_worked_rebound():
    # Inhibited by 8, u goes -8, -8·(1/2 - 3/4) = 2, then (2 - 1)/2 - (-3 + 3/4) = 2.75, then 1.75/2 - 0.1875.
    neuron = ParametricAdLIF(*torch.tensor([[0.5], [0.5], [0.75]]))
    assert neuron(torch.tensor([-8.0, 0, 0, 0]).view(4, 1, 1)).flatten().tolist() == [0, 1, 1, 0]


@settings(max_examples=8)
@given(st.integers(0, 10**6), st.sampled_from([2, 40, 1100]), st.booleans())
def test_the_fused_neurons_with_constants_for_each_channel_are_their_equations(seed, channels, adaptive):
    torch.manual_seed(seed)
    shares = torch.rand(3, channels) * 0.9 + 0.05
    neurons, norm = ParametricAdLIF(*shares) if adaptive else ParametricLIF(decay=shares[0]), nn.BatchNorm2d(channels)
    neurons.surrogate, shape = tanh_slope(), (12, 3, channels, 1, 2)
    x, upstream = torch.randn(shape, requires_grad=True), torch.randn(shape)
    current, constants = norm(x.flatten(0, 1)).view(shape), neurons.constants[..., None, None]
    if adaptive:
        wanted = adaptive_written_out(current, *constants)
    else:
        wanted = written_out(current, constants[0], lambda d: torch.tanh(2 * d.clamp(-1, 1)) / 2)
    of = [x, *norm.parameters(), *neurons.parameters()]
    reference = torch.autograd.grad(wanted, of, upstream, retain_graph=True)
    for spikes in (neurons(current), fire_fused(x, norm, None, neurons)):
        assert torch.equal(spikes, wanted.round()) and spikes.any()
        torch.testing.assert_close(torch.autograd.grad(spikes, of, upstream), reference, rtol=2e-3, atol=2e-3)


def test_the_fused_neuron_reads_and_writes_bfloat16():
    torch.manual_seed(0)
    x, upstream = torch.randn(2, 4, 3, 5, 6, 7).bfloat16()
    results = []
    for values in (x.clone().requires_grad_(), x.float().requires_grad_()):
        spikes = fire_fused(values, nn.BatchNorm2d(5), None, ParametricLIF())
        results.append([spikes.float(), torch.autograd.grad(spikes, values, upstream.to(values.dtype))[0].float()])
    torch.testing.assert_close(*results, rtol=0.02, atol=0.01)


def test_augmentation_moves_all_of_a_samples_steps_alike():
    torch.manual_seed(0)
    frames = torch.zeros(200, 3, 2, 30, 40)
    frames[..., 14, 10] = 5
    shifted, flipped = augment(frames, ("shift",)), augment(frames, ("flip",))
    assert torch.equal(shifted, shifted[:, :1, :1].expand_as(shifted))
    assert (shifted.sum(dim=(3, 4)) == 5).all()
    assert [set(shifted.nonzero()[:, axis].tolist()) for axis in (3, 4)] == [set(range(12, 17)), set(range(7, 14))]
    assert set(flipped.nonzero()[:, 4].tolist()) == {10, 29}
    assert 0.9 < augment(torch.ones_like(frames), ("erase",)).mean() < 0.99


def test_channels_shift_along_their_row_and_thinning_keeps_counts_whole():
    torch.manual_seed(0)
    frames = torch.zeros(300, 4, 100)
    frames[..., 50] = 3
    shifted, thinned = augment(frames, ("shift", "turn")), augment(frames, ("thin",))
    assert (shifted.sum(dim=2) == 3).all() and set(shifted.nonzero()[:, 2].tolist()) == set(range(47, 54))
    assert set(thinned.unique().tolist()) == {0, 3} and 0.8 < thinned.sum() / frames.sum() < 0.9


def test_a_crop_is_a_third_of_the_steps_from_within_the_sample():
    frames, lengths = np.tile(np.arange(9), (200, 1))[..., None], np.tile([9, 5, 2, 3], 50)
    cropped, kept = cut_batch(frames, np.arange(200), lengths, crop=True)
    assert (np.diff(cropped, axis=1) == 1).all() and kept[:4].tolist() == [3, 3, 2, 3]
    assert [set(cropped[n::4, 0, 0].tolist()) for n in range(4)] == [set(range(7)), {0, 1, 2}, {0}, {0}]
