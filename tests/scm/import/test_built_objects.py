"""A built network among a user's own Brian2 objects. Each expected spike is worked out by hand."""

import subprocess

import brian2
import numpy as np
import pytest
from brian2 import ms

from ifmp_brian import Plasticity
from scm import Connection, Layer, SpikingNetwork, build_brian2, export_project, respond_brian2, simulate_brian2

ONE = np.ones((1, 1, 1, 1))
SYNAPSES = pytest.mark.parametrize("synapses", [False, True])


def relay_race(*thresholds, **first):
    """Each layer fires in the step in which its input passes its threshold."""
    layers = [Layer(ONE, 0.0, leak=1.0, threshold=v, **(first if n == 0 else {})) for n, v in enumerate(thresholds)]
    return SpikingNetwork((1, 1, 1), None, tuple(layers), ("a",))


def steps_of(monitor, dt=ms):
    return np.round(monitor.t / dt).astype(int).tolist()


def column(*values):
    return np.reshape(values, (-1, 1))


def test_a_delay_moves_a_spike():
    built = build_brian2(relay_race(0.5, 0.5), column(0, 1, 0, 0, 0), synapses=True)
    built["synapses2"].delay = 2 * ms
    built.run(5 * ms)
    assert (steps_of(built["spikes1"]), steps_of(built["spikes2"])) == ([1], [3])


@pytest.mark.parametrize("delayed", [False, True])
def test_a_delayed_pixel_delivers_the_events_of_its_own_frame(delayed):
    built = build_brian2(relay_race(2.5, delayed=delayed), column(3, 1, 2, 4), synapses=True)
    built["synapses1"].delay = 2 * ms
    built.run(10 * ms)
    assert steps_of(built["spikes1"]) == [2 + delayed, 5 + delayed]


def test_a_delay_on_values_is_refused_by_name():
    built = build_brian2(relay_race(None, 0.5), column(1, 0), synapses=True, name="pooled")
    built["synapses2"].delay = 2 * ms
    with pytest.raises(brian2.BrianObjectException) as caught:
        built.run(5 * ms)
    assert "pooled_synapses2 carry values" in str(caught.value.__cause__)


@pytest.mark.parametrize("delay", [2 * ms, "(i + 1) * ms"])
def test_values_pass_plain_synapses_in_cpp_unless_they_are_delayed(delay):
    network, frames = relay_race(None, 0.5), column(1, 0)[None]
    assert simulate_brian2(network, frames, synapses=True).fired.ravel().tolist() == [1, 0]
    with pytest.raises(brian2.BrianObjectException) as caught:
        simulate_brian2(network, frames, synapses=True, alter=lambda built: setattr(built["synapses2"], "delay", delay))
    assert "carry values" in str(caught.value.__cause__)


@SYNAPSES
def test_input_ends_with_the_sample(synapses):
    built = build_brian2(relay_race(0.5), column(0, 1, 0, 0, 1), 0.1 * ms, synapses=synapses)
    built.run(2 * ms)
    assert steps_of(built["spikes1"], 0.1 * ms) == [1, 4]


@SYNAPSES
@pytest.mark.parametrize("delayed", [False, True])
def test_a_group_drives_two_networks_in_a_row(synapses, delayed):
    times = [0.2, 0.7, 3.1, 5.0, 5.9] * ms  # two spikes in steps 0 and 5, and one in step 3
    source = brian2.SpikeGeneratorGroup(1, [0] * 5, times, dt=0.1 * ms, codeobj_class=brian2.NumpyCodeObject)
    first = build_brian2(relay_race(1.5, delayed=delayed), source, synapses=synapses)
    second = build_brian2(relay_race(0.5), first["layer1"], synapses=synapses, name="second")
    together = brian2.Network(first, second)
    together.run(12 * ms)
    assert steps_of(first["spikes1"]) == [1 + delayed, 6 + delayed]
    assert steps_of(together["second_spikes1"]) == [2 + delayed, 7 + delayed]


@SYNAPSES
def test_part_of_a_group_with_a_variable_w_drives_it(synapses):
    options = {"threshold": "t_in_timesteps == 2 + i", "dt": ms, "codeobj_class": brian2.NumpyCodeObject}
    group = brian2.NeuronGroup(3, "w : 1", **options)
    built = build_brian2(relay_race(0.5), group[1:2], synapses=synapses)
    built.run(8 * ms)
    assert steps_of(built["spikes1"]) == [4]


def test_a_group_of_another_size_is_refused():
    with pytest.raises(ValueError, match="a group of 1 neurons"):
        build_brian2(relay_race(0.5), brian2.PoissonGroup(2, 5 * brian2.Hz))


def test_a_rule_changes_the_weights_that_it_names():
    rule = Plasticity("seen : 1", on_pre="seen += 1", on_post="w -= fall * seen", namespace={"fall": 0.2})
    loop = Connection(-0.01 * ONE, 1, delayed=True)
    built = build_brian2(relay_race(0.3, 0.5, also=(loop,)), column(1, 1, 1, 1), plasticity={"synapses2": rule})
    built.run(4 * ms)
    assert steps_of(built["spikes2"]) == [0, 1]  # with weights of 1 and 0.8, but not of 0.4
    assert built["synapses2"].w[0] == pytest.approx(0.4)
    assert [built[name].excitatory[0] for name in ("synapses1", "synapses1_1")] == [True, False]
    with pytest.raises(ValueError, match=r"names \['synapses3'\]"):
        build_brian2(relay_race(0.5), column(1), plasticity={"synapses3": rule})


@pytest.mark.parametrize("backend", ["cpp", "runtime"])
def test_an_altered_network_runs_batches_each_from_its_own_start(backend):
    def alter(built):
        built["synapses2"].delay = 2 * ms

    frames = np.array([column(1, 0, 0, 1), column(0, 1, 0, 0)] * 3)  # the first one's last spike is still under way
    activity = simulate_brian2(relay_race(0.5, 0.5), frames, backend, alter=alter, synapses=True)
    assert activity.fired[..., 0].astype(int).tolist() == [[0, 0, 1, 0], [0, 0, 0, 1]] * 3


def test_noise_follows_the_seed_in_the_library_and_in_a_project(tmp_path):
    def noisy(built):
        built["layer1"].run_regularly("v += randn()")

    network, frames = SpikingNetwork((1, 1, 1), None, (Layer(ONE, 0.5),), ("a",)), np.ones((5, 400, 1))
    counts = [respond_brian2(network, frames, alter=noisy, seed=seed)[0].ravel().tolist() for seed in (0, 7)]
    assert counts[0] != counts[1] and len(set(counts[0])) > 2
    export_project(network, tmp_path, alter=noisy)
    subprocess.run(["make", "-j2"], cwd=tmp_path, check=True, capture_output=True)
    for options, wanted in zip(([], ["--seed", "7"]), counts, strict=True):
        printed = subprocess.check_output(
            [tmp_path / "main", "--counts", *options], input=("1 " * 400 + "\n") * 5, text=True
        )
        assert list(map(int, printed.split()[1::2])) == wanted
