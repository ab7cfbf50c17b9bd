import numpy as np
import pytest

from scm import SpikingNetwork, export_nir, from_nir, from_norse, simulate_brian2, simulate_norse

SEEDS = range(50)


def assert_same(activity, random):
    spikes, output = random.run()
    assert len(activity.spikes) == len(spikes)
    for found, wanted in zip(activity.spikes, spikes, strict=True):
        assert 0.02 < wanted.mean() < 0.6
        np.testing.assert_array_equal(found.reshape(wanted.shape), wanted)
    found = activity.fired if "spiking" in random.kinds else activity.drive
    np.testing.assert_allclose(found, output, rtol=0, atol=1e-12)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_norse_module_fires_the_same_spikes_in_brian2_and_after_a_file(seed, random_network, tmp_path):
    random = random_network(seed)
    from_norse(random.module, random.shape).save(tmp_path)
    network = SpikingNetwork.load(tmp_path)
    assert_same(simulate_norse(network, random.frames), random)
    if "subtract" in random.kinds:
        with pytest.raises(ValueError, match=r"layer \d+ \[.*LIFBoxCell.*: NIR has no reset by subtraction"):
            export_nir(network, tmp_path / "graph.nir")
    else:
        export_nir(network, tmp_path / "graph.nir")
        assert_same(simulate_norse(from_nir(tmp_path / "graph.nir"), random.frames), random)
    assert_same(simulate_brian2(network, random.frames), random)


@pytest.mark.parametrize("seed", SEEDS[:10])
def test_the_runtime_back_end_fires_them_too(seed, random_network):
    random = random_network(seed)
    assert_same(simulate_brian2(from_norse(random.module, random.shape), random.frames, "runtime"), random)


def test_the_seeds_cover_every_kind_of_layer(random_network, monkeypatch):
    monkeypatch.setattr(random_network, "calibrate", lambda _: None)
    assert set().union(*(random_network(seed).kinds for seed in SEEDS)) == {
        *(
            "conv",
            "stride",
            "dilation",
            "groups",
            "linear",
            "sum pool",
            "average pool",
            "residual",
            "loop",
            "recurrent",
        ),
        *("IF", "LIF", "PLIF", "current", "subtract", "spiking", "leaky", "leaky current"),
    }
