"""The generated kernels, against torch's convolution."""

import platform
from fractions import Fraction

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from ifmp_brian.runner import compiler
from scm import LIF, Connection, Layer, Relay, SpikingNetwork, on_grid, simulate_brian2
from scm.brian.layout import layout_of
from scm.network.grid import grid_of

COUNTS, SPIKES, WIDE_SPIKES, FEW_COUNTS, FEW_FRACTIONS, WIDE_FRACTIONS = range(6)
CHANNELS = (6, 6, 270, 3, 2, 100)
# Template, source, outputs, kernel, the range of whole weights or else their type, and options.
CASES = [
    # Outputs that fill a block, part of one, and several.
    ("gather", COUNTS, 64, (3, 3), np.float64, {}),
    ("gather", SPIKES, 53, (3, 3), np.float64, {"divisor": 3}),
    ("gather", COUNTS, 37, (2, 3), np.float64, {"stride": 2}),
    ("gather", SPIKES, 150, (3, 1), np.float64, {}),
    ("scatter", FEW_FRACTIONS, 20, (3, 3), np.float64, {"stride": 2, "padding": 1}),
    # On a grid: sums that 16 bits hold, and that they do not.
    ("gather", SPIKES, 150, (3, 3), (-200, 200), {}),
    ("gather", SPIKES, 20, (7, 7), (3500, 4096), {}),
    ("gather", SPIKES, 34, (5, 5), (-4095, 4096), {"groups": 2, "divisor": 2}),
    ("tiles", WIDE_SPIKES, 150, (3, 3), (2000, 4096), {"padding": (14, 13), "dilation": (2, 1)}),
    ("tiles", WIDE_SPIKES, 40, (2, 3), (-500, 500), {"groups": 2, "stride": (1, 2), "padding": 1, "divisor": 2}),
    ("tiles", WIDE_FRACTIONS, 70, (3, 2), np.float64, {"padding": 1, "divisor": 3}),
    ("spread", FEW_COUNTS, 13, (5, 4), (3000, 4096), {"stride": (2, 3), "padding": (2, 3)}),
    ("spread", FEW_FRACTIONS, 16, (2, 3), (-500, 500), {"stride": (3, 1), "divisor": 2}),
    # Dense weights that float32 holds, and that it does not.
    ("dense", SPIKES, 70, (9, 8), np.float64, {"divisor": 3}),
    ("dense", SPIKES, 1100, (9, 8), np.float32, {}),
    ("dense", COUNTS, 1101, (9, 8), np.float64, {}),
]


def network(seed):
    """Each case is a layer of relays. Those of few outputs get their connection twice, so that one adds to a sum."""
    rng = np.random.default_rng(seed)
    layers = [
        Layer(np.ones((6, 1, 1, 1)), 0, groups=6, neuron=LIF()),
        Layer(np.eye(6).repeat(45, axis=0)[..., None, None], rng.uniform(-0.3, 0.3, 270), neuron=LIF(), source=0),
        Layer(np.eye(3, 6)[..., None, None], 0, neuron=Relay(), source=0),
        *(Layer(rng.normal(size=(size, 6, 1, 1)), 0, neuron=Relay(), source=1) for size in CHANNELS[4:]),
    ]
    for template, source, outputs, kernel, kind, options in CASES:
        shape = outputs, CHANNELS[source] // options.get("groups", 1), *kernel
        if isinstance(kind, tuple):
            weight = rng.integers(*kind, shape) * np.float32(rng.uniform(1e-4, 1e-3, (outputs, 1, 1, 1))).astype(float)
        else:
            weight = rng.normal(size=shape).astype(kind)
        connection = Connection(weight, source, **{name: v for name, v in options.items() if name != "divisor"})
        layers.append(Layer(weight, 0, neuron=Relay(), source=source, also=(connection,) * (outputs < 71), **options))
        layout = layout_of(connection, (CHANNELS[source], 9, 8), source in (SPIKES, WIDE_SPIKES))
        assert (layout.template, layout.whole) == (f"{template}.cpp", isinstance(kind, tuple))
    return SpikingNetwork((6, 9, 8), None, tuple(layers), tuple(map(str, range(1101))))


def check(network, frames):
    activity = simulate_brian2(network, frames, membranes=range(3, len(network.layers) + 1))
    assert all(0.05 < spikes.mean() < 0.6 for spikes in activity.spikes)
    sources = frames, *activity.spikes, *activity.membranes.values()
    for layer, found in zip(network.layers[2:], activity.membranes.values(), strict=True):
        sent, weight = (torch.tensor(array, dtype=torch.float64) for array in (sources[layer.source][0], layer.weight))
        wanted = torch.conv2d(sent, weight, None, layer.stride, layer.padding, layer.dilation, layer.groups)
        np.testing.assert_allclose(found[0], wanted * (1 + len(layer.also)) / layer.divisor, rtol=1e-12, atol=1e-9)
    return activity.membranes


def test_each_vector_width_sums_to_the_same_bits_and_a_second_network_gets_its_own_weights(rng, monkeypatch):
    frames = rng.poisson(0.9, (1, 3, 6, 9, 8))
    frames[0, 2, :3, 2:7] = 30_000  # whose sums overflow 32 bits
    first = network(0)
    native = check(first, frames)
    check(network(1), frames)
    np.testing.assert_equal(check(first, frames), native)
    # Told that it has AVX-512, a kernel takes vectors of that width, and the compiler splits them.
    other = {"AVX2": "native -D__AVX512BW__", "AVX512": "x86-64-v3"}.get(torch.backends.cpu.get_cpu_capability())
    if platform.machine() != "x86_64" or not other:
        pytest.skip("the other widths need AVX2")
    for target in ("x86-64", other):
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
