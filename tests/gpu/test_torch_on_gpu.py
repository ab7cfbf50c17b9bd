"""All that torch can run on a GPU, against the same on the CPU. `make test-gpu` runs it."""

import copy
from dataclasses import replace

import numpy as np
import pytest
import snntorch as snn
import torch
from norse import torch as norse
from sklearn.datasets import load_digits
from spikingjelly.activation_based import functional, layer, neuron
from torch import nn

from ifmp_brian import Chip, MarginNetwork
from ifmp_brian.nn import MarginConv2d
from scm import (
    Recipe,
    ResNet18,
    SCMClassifier,
    evaluate,
    fit_readout,
    preset,
    simulate_brian2,
    simulated_digits,
    train,
    train_backbone,
)
from scm.training.backbones import built_in
from scm.training.devices import full_precision
from scm.training.model import Classifier
from scm.training.team import assemble

pytestmark = pytest.mark.gpu
GPU = "cuda"
CHIP = Chip(weight_bits=5, weight_mismatch=0.1, threshold_mismatch=0.1, tau_mismatch=0.1, membrane_noise=0.02)
CHIP = replace(CHIP, leak=0.01, spike_loss=0.02, jitter=0.2, refractory=1, dead_neurons=0.01)


@pytest.fixture(scope="module")
def digits():
    return simulated_digits()


@pytest.mark.parametrize(
    ("backbone", "cell"), [("compact", "plif"), ("fine", "hlif"), ("dense", "adlif"), ("resnet18", "plif")]
)
def test_gradients_are_those_of_the_cpu(backbone, cell):
    torch.manual_seed(0)
    on_cpu, x = Classifier(built_in(backbone, cell, (5, 2, 9, 7)), (5, 2, 9, 7), 3), torch.rand(5, 3, 2, 9, 7)
    on_gpu = copy.deepcopy(on_cpu.double().train()).to(GPU)
    on_cpu(x.double()).square().sum().backward()
    on_gpu(x.double().to(GPU)).square().sum().backward()
    assert on_cpu.synapses()[0].grad.abs().max() > 0
    gradients = ([p.grad for p in model.parameters()] for model in (on_gpu, on_cpu))
    torch.testing.assert_close(*gradients, check_device=False, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize(
    "recipe",
    [
        Recipe(),
        Recipe("wide", "hlif", "spikemax", "dspike", augment=("shift", "turn", "zoom", "erase", "thin", "crop")),
        Recipe("dense", "adlif", "count", "rewiring", precision="float32"),
        Recipe(chip=CHIP),
    ],
)
def test_a_network_learns_and_brian2_runs_it(recipe, digits):
    network, _ = train(digits[0], recipe=replace(recipe, epochs=12), device=GPU)
    result = evaluate(network, digits[1])
    assert result.spike_accuracy > 0.7 and result.mismatched_spikes == 0


def test_the_readout_is_fitted_to_the_spikes_that_brian2_fires(digits):
    with assemble(GPU) as team:
        trained = train_backbone(digits[0], Recipe(epochs=2), team=team)
    features = trained.features(digits[1].frames)
    fired = simulate_brian2(trained.describe(), digits[1].frames).spikes[-1].reshape(features.shape)
    assert fired.mean() > 0.02 and np.mean(features != fired) < 1e-4  # float32 may tip a membrane over its threshold


@pytest.mark.parametrize("devices", [(GPU, GPU), (GPU, "cpu"), ("cpu", GPU)])
def test_a_stopped_run_goes_on_on_either_device(devices, digits, tmp_path):
    def stop(line):
        if line.startswith("Epoch 2"):
            raise KeyboardInterrupt

    recipe, lines = Recipe(epochs=4, method="rewiring"), []
    with pytest.raises(KeyboardInterrupt):
        train(digits[0], log=stop, recipe=recipe, device=devices[0], folder=tmp_path)
    _, scores = train(digits[0], log=lines.append, recipe=recipe, device=devices[1], folder=tmp_path)
    assert [line[:7] for line in lines] == ["Epoch 3", "Epoch 4"] and scores.spike_accuracy > 0.5


def convolution(kind=nn.Conv2d):
    return kind(2, 8, 3, 2, bias=False)


def in_spikingjelly():
    module = nn.Sequential(convolution(layer.Conv2d), layer.BatchNorm2d(8), neuron.ParametricLIFNode())
    functional.set_step_mode(module, "m")
    return module


def in_norse():
    constants = norse.LIFBoxParameters(torch.tensor(500.0), v_th=torch.linspace(0.1, 0.3, 8)[:, None, None])
    return norse.SequentialState(convolution(), norse.LIFBoxCell(constants))


def in_snntorch():
    return nn.Sequential(convolution(), snn.Leaky(0.5, 0.3, init_hidden=True, learn_beta=True))


@pytest.mark.parametrize("start", ["cpu", GPU])
@pytest.mark.parametrize("make", [in_norse, in_snntorch, in_spikingjelly])
def test_a_users_module_trains_and_imports_wherever_it_starts(make, start, digits):
    torch.manual_seed(0)
    module = make().to(start)
    trained = train(digits[0], 2, backbone=module, device=GPU)[0]
    for network in (trained, fit_readout(module, digits[0])):
        result = evaluate(network, digits[1], source=module)
        assert result.spike_accuracy > 0.5 and result.mismatched_spikes == 0


def test_the_papers_preset_on_gestures_fits_16_gb():
    model = Classifier(ResNet18((2, 32, 32)), (1, 2, 32, 32), 11).to(GPU).train()
    torch.cuda.reset_peak_memory_stats()
    model(torch.rand(40, preset("paper").batch, 2, 32, 32, device=GPU)).sum().backward()
    assert 2e9 < torch.cuda.max_memory_allocated() < 14e9


def test_the_solver_takes_features_on_the_gpu_and_sums_through_nccl(rng, tmp_path):
    y = rng.integers(3, size=200)
    features = rng.random((200, 5, 24)) < rng.uniform(0.1, 0.3, (3, 1, 24))[y]
    torch.distributed.init_process_group("nccl", f"file://{tmp_path}/meeting", rank=0, world_size=1)
    try:
        readout = SCMClassifier().fit(*(torch.tensor(a, device=GPU) for a in (features, y)), distributed=True)
    finally:
        torch.distributed.destroy_process_group()
    np.testing.assert_allclose(readout.coef_, SCMClassifier().fit(features, y).coef_, atol=1e-9)


@pytest.mark.parametrize("sweeps", [3, None])
def test_a_margin_layer_gives_the_cpus_values_and_gradients(sweeps):
    torch.manual_seed(0)
    on_cpu, x, found = MarginConv2d(3, 7, 3, 2, 1, sweeps=sweeps).double(), torch.rand(5, 3, 9, 8).double(), []
    for module, given in ((copy.deepcopy(on_cpu).to(GPU), x.to(GPU, copy=True)), (on_cpu, x)):
        with full_precision():
            (output := module(given.requires_grad_())).square().sum().backward()
        found.append((output, given.grad, module.units.weight.grad))
    torch.testing.assert_close(*found, check_device=False)


@pytest.mark.parametrize("chip", [None, Chip(weight_bits=6, weight_mismatch=0.02, threshold_mismatch=0.02)])
def test_a_margin_network_learns_the_digits(chip):
    X, y = load_digits().images[:, None], load_digits().target
    model = MarginNetwork(epochs=20, device=GPU, chip=chip, random_state=0).fit(X[:1400], y[:1400])
    assert model.score(X[1400:], y[1400:]) > 0.85
