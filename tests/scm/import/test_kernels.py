"""The generated kernels, against torch's convolution."""

import platform
from fractions import Fraction

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from ifmp_brian.runner import compiler
from scm import LIF, Layer, Relay, SpikingNetwork, on_grid, simulate_brian2
from scm.brian.layout import layout_of
from scm.network.grid import grid_of

# Outputs that fill a block, part of one, and several; then dense weights that float32 holds, and that it does not.
SIZES = [(64, 3, 3), (53, 3, 3), (37, 2, 3), (150, 3, 1), (70, 9, 8), (1100, 9, 8), (1101, 9, 8)]


def network(seed):
    """Each size reads the input's counts, and a layer's spikes."""
    rng, layers = np.random.default_rng(seed), [Layer(np.ones((6, 1, 1, 1)), 0, groups=6, neuron=LIF())]
    for outputs, *kernel in SIZES:
        for source in (0, 1):
            weight = rng.normal(size=(outputs, 6, *kernel)).astype(np.float32 if outputs == 1100 else np.float64)
            layers.append(Layer(weight, 0, neuron=Relay(), source=source, divisor=1 + 2 * source))
    # On a grid: sums that 16 bits hold, and that they do not; and with groups.
    for outputs, kernel, groups, least in ((150, 3, 1, -200), (20, 7, 1, 3500), (34, 5, 2, -4095)):
        weight = rng.integers(least, 4096 if least < -200 or least > 0 else 200, (outputs, 6 // groups, kernel, kernel))
        steps = np.float32(rng.uniform(1e-4, 1e-3, (outputs, 1, 1, 1)))
        layers.append(Layer(weight * steps, 0, neuron=Relay(), source=1, groups=groups, divisor=groups))
        assert layout_of(layers[-1].connections(2)[0], (6, 9, 8), True).template == "whole.cpp"
    layers.append(layers.pop(-4))
    return SpikingNetwork((6, 9, 8), None, tuple(layers), tuple(map(str, range(1101))))


def check(network, frames):
    activity = simulate_brian2(network, frames, membranes=range(2, len(network.layers) + 1))
    assert 0.05 < activity.spikes[0].mean() < 0.5
    for number, found in activity.membranes.items():
        layer = network.layers[number - 1]
        sent = torch.tensor((frames, activity.spikes[0])[layer.source][0], dtype=torch.float64)
        wanted = torch.conv2d(sent, torch.tensor(layer.weight), groups=layer.groups) / layer.divisor
        np.testing.assert_allclose(found[0], wanted, rtol=0, atol=1e-11)
    return activity.membranes


def test_each_vector_width_sums_to_the_same_bits_and_a_second_network_gets_its_own_weights(rng, monkeypatch):
    frames = rng.poisson(0.9, (1, 3, 6, 9, 8))
    first = network(0)
    native = check(first, frames)
    check(network(1), frames)
    np.testing.assert_equal(check(first, frames), native)
    if platform.machine() != "x86_64" or torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"):
        pytest.skip("the other widths need AVX2")
    for target in ("x86-64", "x86-64-v3"):
        monkeypatch.setattr(compiler, "_NATIVE", f"-march={target}")
        np.testing.assert_equal(check(first, frames), native)


@given(st.integers(0, 1000), st.integers(2, 13), st.floats(1e-30, 1e30))
def test_weights_on_a_grid_are_near_the_given_ones_and_sum_exactly(seed, bits, scale):
    weight = scale * np.random.default_rng(seed).normal(size=(3, 40, 1, 1))
    held = on_grid(SpikingNetwork((40, 1, 1), None, (Layer(weight, 0.0),), ("a", "b", "c")), bits).layers[0].weight
    assert np.abs(held - weight).max() <= np.abs(weight).max() / (2 ** (bits - 1) - 1)
    assert grid_of(weight) is None and grid_of(held).largest < 2 ** (bits - 1)
    assert Fraction(sum(held[0].ravel().tolist())) == sum(map(Fraction, held[0].ravel().tolist()))


def test_a_step_of_many_digits_is_no_grid_since_its_sums_would_round():
    assert grid_of(np.array([1.0, 2, 4]).reshape(1, 3, 1, 1) * 0.1) is None
    assert grid_of(np.array([3.0, 6, -9]).reshape(1, 3, 1, 1) / 8) == ([0.375], 3)
