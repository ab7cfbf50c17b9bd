"""The generated kernels, against torch's convolution."""

import platform

import numpy as np
import pytest
import torch

from ifmp_brian.runner import compiler
from scm import LIF, Layer, Relay, SpikingNetwork, simulate_brian2

# Outputs that fill a block, part of one, and several; then dense weights that float32 holds, and that it does not.
SIZES = [(64, 3, 3), (53, 3, 3), (37, 2, 3), (150, 3, 1), (70, 9, 8), (1100, 9, 8), (1101, 9, 8)]


def network(seed):
    """Each size reads the input's counts, and a layer's spikes."""
    rng, layers = np.random.default_rng(seed), [Layer(np.ones((6, 1, 1, 1)), 0, groups=6, neuron=LIF())]
    for outputs, *kernel in SIZES:
        for source in (0, 1):
            weight = rng.normal(size=(outputs, 6, *kernel)).astype(np.float32 if outputs == 1100 else np.float64)
            layers.append(Layer(weight, 0, neuron=Relay(), source=source, divisor=1 + 2 * source))
    return SpikingNetwork((6, 9, 8), None, tuple(layers), tuple(map(str, range(outputs))))


def check(network, frames):
    activity = simulate_brian2(network, frames, membranes=range(2, len(network.layers) + 1))
    assert 0.05 < activity.spikes[0].mean() < 0.5
    for number, found in activity.membranes.items():
        layer = network.layers[number - 1]
        sent = torch.tensor((frames, activity.spikes[0])[layer.source][0], dtype=torch.float64)
        wanted = torch.conv2d(sent, torch.tensor(layer.weight)) / layer.divisor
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
