"""Each framework's neurons, against the framework itself."""

import numpy as np
import pytest
import sinabs.activation as sa
import sinabs.layers as sl
import snntorch as snn
import torch
from cells import CELLS
from hypothesis import given, settings
from hypothesis import strategies as st
from norse import torch as norse
from spikingjelly.activation_based import layer, neuron
from tools import Case, batch_first, by_steps, with_state
from torch import nn

from scm import from_sinabs, from_snntorch, simulate_brian2, simulate_norse

CALLS = {"norse": with_state, "snntorch": by_steps, "spikingjelly": by_steps, "sinabs": batch_first}


def chain(framework, frames, *parts):
    kind = norse.SequentialState if framework == "norse" else nn.Sequential
    return Case(framework, kind(*parts), np.asarray(frames), CALLS[framework])


@pytest.mark.parametrize(("framework", "name"), [(tool, name) for tool, table in CELLS.items() for name in table])
def test_each_neuron_fires_as_in_its_framework(framework, name, rng):
    torch.manual_seed(0)
    case = chain(framework, rng.normal(0.3, 2.5, (3, 40, 5)), nn.Linear(5, 8), CELLS[framework][name]((8,))).enliven()
    case.assert_same_spikes(simulate_brian2(case.imported(), case.frames, "runtime"))


def test_snntorchs_default_neuron_subtracts_after_the_decay():
    network = from_snntorch(snn.Leaky(beta=0.7), [1])
    assert np.flatnonzero(simulate_brian2(network, np.full((1, 9, 1), 0.61), "runtime").fired).tolist() == [1, 4, 7]


def test_sinabs_default_neuron_fires_several_spikes_at_once_and_a_floor_acts():
    frames = np.reshape([3, 0, -5, 2], (1, 4, 1))
    for floor, wanted in ((None, [3, 0, 0, 0]), (-1.0, [3, 0, 0, 1])):
        assert simulate_brian2(from_sinabs(sl.IAF(min_v_mem=floor), [1]), frames).fired.ravel().tolist() == wanted


QUANTISED = {
    "spikingjelly": lambda: [
        neuron.IFNode(1.0),
        neuron.LIFNode(),
        neuron.ParametricLIFNode(2.3, False),
        neuron.IFNode(v_reset=None),
    ],
    "snntorch": lambda: [snn.Leaky(0.5, init_hidden=True), snn.Synaptic(0.5, 1.0, init_hidden=True)],
    "sinabs": lambda: [sl.IAF(49 / 4), sl.IAF(0.75, min_v_mem=-0.75), sl.IAF(spike_fn=sa.SingleSpike)],
}


def quantised(framework, seed):
    rng, parts = np.random.default_rng(seed), []
    for cell in QUANTISED[framework]():
        parts += [nn.Linear(16, 16, bias=False), cell]
        parts[-2].weight.data = torch.tensor(rng.integers(-4, 6, (16, 16)) / 4)
    return chain(framework, rng.poisson(1.5, (4, 30, 16)), *parts)


@pytest.mark.parametrize("framework", QUANTISED)
@settings(max_examples=3, deadline=None)
@given(seed=st.integers(0, 1000))
def test_membranes_that_land_on_the_threshold_fire_as_in_the_source(framework, seed):
    case = quantised(framework, seed)
    network = case.imported()
    for activity in (simulate_brian2(network, case.frames), simulate_norse(network, case.frames)):
        case.assert_same_spikes(activity)


@pytest.mark.parametrize(
    ("framework", "make"),
    [
        ("sinabs", lambda: [sl.IAF(), sl.ExpLeak(3.0, min_v_mem=-0.1)]),
        ("spikingjelly", lambda: [neuron.IFNode(), layer.SynapseFilter(3.0, learnable=True)]),
        ("snntorch", lambda: [snn.Leaky(0.9, graded_spikes_factor=0.3, init_hidden=True), nn.Linear(4, 2)]),
    ],
)
def test_what_sends_other_values_than_spikes(framework, make, rng):
    case = chain(framework, rng.normal(0.3, 1, (2, 20, 4)), *make())
    found = simulate_brian2(case.imported(), case.frames, "runtime").drive
    np.testing.assert_allclose(found.swapaxes(0, 1), case.run()[1], atol=1e-7)
