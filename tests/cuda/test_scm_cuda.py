import subprocess
import time
from dataclasses import replace

import numpy as np
import pytest

from ifmp_brian import Chip
from scm import (
    Connection,
    EquationNeuron,
    Layer,
    Relay,
    SpikingNetwork,
    export_project,
    on_grid,
    readout_layer,
    respond_brian2,
    simulate_brian2,
)
from scm.network import norse_neurons, tool_neurons

CHIP = Chip(weight_bits=6, membrane_bits=8, weight_mismatch=0.1, threshold_mismatch=0.1, leak=0.02, per_synapse=True)
CHIP = replace(CHIP, membrane_noise=0.05, spike_loss=0.1, jitter=0.7, refractory=1, dead_neurons=0.05, tau_mismatch=0.1)


@pytest.fixture
def network(rng):
    """Grouped, dilated, residual, recurrent and pooling connections, and each kind of neuron."""

    def weight(*shape):
        return rng.normal(0.1, 0.7, shape)

    shortcut, loop = Connection(np.ones((6, 1, 1, 1)), 1, groups=6), Connection(weight(6, 6, 1, 1), 2, delayed=True)
    own = EquationNeuron(
        "dv/dt = (drive - v - rise) / (2*ms) : 1 (unless refractory)\ndrise/dt = -rise / (tau*ms) : 1",
        "v > 0.4",
        "v = 0; rise += 0.25",
        start="v = -0.5",
        namespace={"tau": 9},
        refractory="2 * dt",
    )
    layers = (
        Layer(weight(6, 1, 3, 2), weight(6), (2, 1), 1, leak=None, groups=2, dilation=(1, 2), reset=None),
        Layer(weight(6, 6, 3, 3), weight(6), padding=1, synaptic_leak=0.6, rest=-0.1, also=(shortcut, loop)),
        Layer(np.ones((6, 1, 3, 3)), 0, 2, leak=1, threshold=None, groups=6, divisor=9),
        Layer(weight(70, 6, 2, 4) - 0.1, weight(70), leak=rng.uniform(0.2, 1, 70), threshold=0.5),
        Layer(weight(70, 70, 1, 1) - 0.1, weight(70), neuron=own),
        readout_layer(weight(3, 70) - 0.1, np.zeros(3), (70, 1, 1)),
    )
    return SpikingNetwork((2, 9, 10), 6, layers, ("a", "b", "c"))


@pytest.fixture
def frames(rng):
    return rng.poisson(0.5, (4, 6, 2, 9, 10)).astype(np.uint8)


def test_nvcc_builds_an_exported_network_which_says_when_there_is_no_gpu(imported, make, without_gpu, tmp_path):
    export_project(replace(imported, decoder="max"), tmp_path / "project", "cuda", chip=CHIP)
    done = subprocess.run(make(tmp_path / "project"), input="", env=without_gpu, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert done.stderr.startswith("no CUDA GPU was found")


def test_spikes_and_membranes_equal_those_of_cpp_to_the_bit(cuda, network, frames):
    gpu, cpu = (simulate_brian2(network, frames, backend, membranes=[2]) for backend in ("cuda", "cpp"))
    assert all(0.02 < layer.mean() < 0.98 for layer in cpu.spikes)
    np.testing.assert_equal(vars(gpu), vars(cpu))


def test_every_flaw_of_a_chip_acts_as_in_cpp(cuda, network, frames):
    for chip in (CHIP, replace(CHIP, seed=1)):
        gpu, cpu = (simulate_brian2(network, frames, backend, [2], chip=chip) for backend in ("cuda", "cpp"))
        assert all(layer.mean() > 0.02 for layer in cpu.spikes)
        np.testing.assert_equal((gpu.spikes, gpu.membranes), (cpu.spikes, cpu.membranes))


def test_an_exported_network_counts_what_the_library_counts(cuda, network, frames, make, tmp_path):
    export_project(network := on_grid(network), tmp_path / "project", "cuda")
    np.save(tmp_path / "frames.npy", frames)
    lines = subprocess.check_output([make(tmp_path / "project"), "--counts", tmp_path / "frames.npy"], text=True)
    counts = [list(map(int, line.split()[1:])) for line in lines.splitlines()]
    assert counts == respond_brian2(network, frames)[0].tolist()


@pytest.fixture
def imported(rng):
    """The layers and neurons that other frameworks' networks bring."""

    def weight(*shape):
        return rng.normal(0.15, 0.5, shape)

    def dense(neuron, scale=1.0):
        return Layer(scale * weight(12, 12, 1, 1), scale * weight(12), neuron=neuron)

    leaky = {"threshold": 1.0, "reset": 0.0, "leak": 0.4, "synaptic_leak": 0.5, "rest": 0.0}
    adex = {"delta_T": 0.5, "jump": 0.1, "pause": 1, "adaptation_leak": 0.1, "coupling": 0.5, "v_rounding": 0}
    izhikevich = {"a": 0.02, "b": 0.2, "c": -65, "d": 2, "v_th": 30, "rate": 1, "square": 0.04, "linear": 5}
    izhikevich |= {"offset": 140, "v_start": -70, "u_start": -14, "v_rounding": 0, "u_rounding": 0}
    pooling = {"groups": 6, "maximum": True}
    layers = (
        Layer(np.round(64 * weight(6, 2, 3, 3)) / 64, weight(6) - 0.5, 2, (3, 4), neuron=Relay()),
        Layer(np.ones((6, 1, 3, 2)), 0, (2, 1), 1, neuron=tool_neurons.snntorch("subtract", 0.7, 1.0, 0.5), **pooling),
        Layer(np.ones((6, 1, 2, 2)), 0, 2, neuron=Relay(), **pooling),
        Layer(weight(12, 6, 2, 4) / 3, 0, neuron=tool_neurons.sinabs(1.0, 1.0, 1.0, v_min=-1.0)),
        dense(tool_neurons.spikingjelly("LIF", 1.0, None, rate=0.5, rest=0.0), 0.5),
        dense(norse_neurons.lsnn(**leaky, level_leak=0.1, jump=0.5)),
        dense(norse_neurons.exponential(**leaky, **adex), 2),
        dense(EquationNeuron("v : 1", update="v = clip(drive, 0, inf)")),
        dense(norse_neurons.izhikevich(**izhikevich), 8),
        Layer(np.eye(3).repeat(4, axis=1)[..., None, None], 0, neuron=Relay(), divisor=4),
    )
    return SpikingNetwork((2, 9, 10), None, layers, ("a", "b", "c"))


def test_imported_layers_and_neurons_fire_as_in_cpp(cuda, imported, frames):
    gpu, cpu = (simulate_brian2(imported, frames.repeat(3, axis=1), backend) for backend in ("cuda", "cpp"))
    assert all(0.02 < np.mean(layer != 0) < 0.98 for layer in cpu.spikes) and cpu.spikes[1].max() > 1
    np.testing.assert_equal(vars(gpu), vars(cpu))


@pytest.mark.parametrize("decoder", ["max", "last"])
def test_votes_are_decoded_as_in_cpp(cuda, imported, frames, decoder):
    network, frames = replace(imported, decoder=decoder), frames.repeat(3, axis=1)
    gpu, cpu = respond_brian2(network, frames, "cuda"), simulate_brian2(network, frames)
    assert cpu.spike_counts.max() > 1
    np.testing.assert_equal(gpu, (cpu.spike_counts, cpu.potential))


@pytest.mark.gpu
def test_print_timings(rng, capsys):
    layers = [Layer(rng.normal(0, 2 / n**0.5, (64, n, 3, 3)), np.zeros(64), padding=1) for n in (2, 64, 64)]
    layers.append(readout_layer(rng.normal(size=(2, 64 * 32 * 32)), np.zeros(2), (64, 32, 32)))
    network, frames = SpikingNetwork((2, 32, 32), 20, tuple(layers), ("a", "b")), rng.poisson(0.2, (64, 20, 2, 32, 32))
    counts = {}
    for backend in ("cpp", "cuda"):
        respond_brian2(network, frames[:1], backend)  # compiles
        start = time.perf_counter()
        counts[backend] = respond_brian2(network, frames, backend)[0]
        with capsys.disabled():
            print(f"\n64 samples of a 64-channel network, {backend}: {time.perf_counter() - start:.3g} s", end="")
    np.testing.assert_array_equal(counts["cuda"], counts["cpp"])
