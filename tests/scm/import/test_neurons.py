"""Layers from users' equations. The oracle is a Brian2 group that is written by hand, or a hand-worked trace."""

import json
import pickle
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path

import brian2
import numpy as np
import pytest
from brian2 import ms, mV
from hypothesis import given
from hypothesis import strategies as st

import scm
from scm import EquationNeuron, Layer, Neuron, SpikingNetwork, simulate_brian2, simulate_norse
from scm.network.expressions import UNITS

STORED = Path(__file__).parents[1] / "stored"
IZHIKEVICH = {
    "equations": """
        dv/dt = (0.04 * v**2 / mV + 5 * v + 140 * mV
                 - u + drive * mV) / ms : volt  # over two lines
        du/dt = a * (b * v - u) : volt
    """,
    "threshold": "v > 30 * mV",
    "reset": "v = c; u += d",
    "namespace": {"a": 0.02 / ms, "b": 0.2, "c": -65 * mV, "d": 8 * mV},
    "start": "v = c; u = b * v",
}
ADEX = {
    "equations": """
        dv/dt = (E - v + slope * exp((v + 50*mV) / slope) + 3 * drive * mV - w) / (8*ms) : volt (unless refractory)
        dw/dt = -w / (40*ms) : volt
        over = v + 40*mV : volt
    """,
    "threshold": "over > 0*mV and t > 3*ms",
    "reset": "v = E\nw += 1*mV + 0.1 * abs(over)",
    "namespace": {"E": -65 * mV, "slope": 2 * mV},
    "start": "v = E",
    "refractory": 2.5 * ms,
}


def one_to_one(neuron, size=3, **options):
    layer = Layer(np.eye(size)[:, :, None, None], np.zeros(size), neuron=neuron)
    return SpikingNetwork((size, 1, 1), None, (layer,), tuple("abcdef"[:size]), **options)


def by_hand(model, drive, dt):
    namespace = model["namespace"] | {"given": brian2.TimedArray(drive, dt)}
    numpy = {"codeobj_class": brian2.NumpyCodeObject}
    group = brian2.NeuronGroup(
        drive.shape[1],
        model["equations"] + "drive = given(t, i) : 1",
        "euler",
        threshold=model["threshold"],
        reset=model["reset"],
        refractory=model.get("refractory", False),
        namespace=namespace,
        dt=dt,
        **numpy,
    )
    group.v = -65 * mV
    if "u" in group.variables:
        group.u = -13 * mV
    monitor = brian2.SpikeMonitor(group, **numpy)
    brian2.Network(group, monitor).run(len(drive) * dt, namespace={})
    spikes = np.zeros(drive.shape, bool)
    spikes[np.round(monitor.t / dt).astype(int), monitor.i] = True
    return spikes


@pytest.mark.parametrize(("model", "dt"), [(IZHIKEVICH, 0.5 * ms), (ADEX, 0.25 * ms)])
def test_equations_fire_as_a_users_own_group_does_on_every_path_and_after_a_file(model, dt, rng, tmp_path):
    frames = rng.uniform(0, 30, (3, 300, 3))
    wanted = np.array([by_hand(model, sample, dt) for sample in frames])
    assert wanted.sum(axis=1).min() > 3
    one_to_one(EquationNeuron(**model), dt=dt).save(tmp_path)
    network = SpikingNetwork.load(tmp_path)
    np.testing.assert_array_equal(simulate_norse(network, frames).fired, wanted)
    for backend in ("cpp", "runtime"):
        np.testing.assert_array_equal(simulate_brian2(network, frames, backend).fired, wanted)
    scm.export_project(network, tmp_path / "project")
    subprocess.run(["make", "-j2"], cwd=tmp_path / "project", check=True, capture_output=True)
    np.save(tmp_path / "frames.npy", frames)
    for steps in (300, 120):
        command = [tmp_path / "project/main", "--counts", "--steps", str(steps), tmp_path / "frames.npy"]
        printed = [line.split()[1:] for line in subprocess.check_output(command, text=True).splitlines()]
        np.testing.assert_array_equal(np.array(printed, int), wanted[:, :steps].sum(axis=1))
    with pytest.raises(ValueError, match="NIR cannot express layer 1: it has no node"):
        scm.to_nir(network)


@dataclass(frozen=True)
class Adaptive(Neuron):
    jump: float = 1.0

    equations = "dv/dt = drive / dt : 1\nrise : 1"
    threshold = "v > 1 + rise"
    reset = "v = 0; rise += jump"
    update = "v = clip(v, -0.5, inf)"


def test_a_subclass_follows_a_hand_worked_trace_and_opens_without_its_class(tmp_path):
    one_to_one(Adaptive(jump=np.array([1.0, 0.0])), 2).save(tmp_path)
    network = SpikingNetwork.load(tmp_path)
    assert type(network.layers[0].neuron) is EquationNeuron
    frames = np.repeat([-4, 1, 1, 1, 1, 1, 1], 2).reshape(1, 7, 2)
    for activity in (simulate_norse(network, frames, [1]), simulate_brian2(network, frames, membranes=[1])):
        assert activity.membranes[1][0, :, 0].ravel().tolist() == [-0.5, 0.5, 1.5, 1, 2, 3, 1]
        assert [np.flatnonzero(train).tolist() for train in activity.fired[0].T] == [[2, 5], [2, 4, 6]]


@given(
    leak=st.none() | st.floats(0.05, 1),
    synaptic=st.none() | st.floats(0.05, 1),
    threshold=st.none() | st.floats(0.2, 2),
    reset=st.none() | st.floats(-1, 0.1),
    rest=st.floats(-0.5, 0.5),
    seed=st.integers(0, 99),
)
def test_each_built_in_kinds_own_step_is_norses(leak, synaptic, threshold, reset, rest, seed):
    short = {"leak": leak, "synaptic_leak": leak and synaptic, "threshold": threshold, "reset": reset, "rest": rest}
    layer = Layer(np.ones((1, 1, 1, 1)), 0.0, **short)
    assert (layer.leak, layer.threshold) == (leak, threshold)
    drive = np.random.default_rng(seed).uniform(-1, 3, 30)
    wanted = simulate_norse(SpikingNetwork((1, 1, 1), None, (layer,), ("a",)), drive.reshape(1, -1, 1), [1])
    state = layer.neuron.first_state()
    for step, given_now in enumerate(drive):
        v, _, state = layer.neuron.step(given_now, state)
        assert v == pytest.approx(wanted.membranes[1][0, step].item(), abs=1e-12)


def test_the_short_arguments_replace_parts_of_a_lif_neuron_only():
    layer = Layer(np.ones((2, 1, 1, 1)), np.zeros(2), leak=[0.1, 0.2], reset=None)
    changed = pickle.loads(pickle.dumps(replace(layer, threshold=3.0))).neuron
    assert (type(changed), changed.v_th, changed.subtract, changed.leak.tolist()) == (scm.LIF, 3, True, [0.1, 0.2])
    with pytest.raises(ValueError, match="`leak` is for the LIF family"):
        replace(layer, neuron=Adaptive(), leak=0.3)
    with pytest.raises(ValueError, match=r"jump has shape \(3,\)"):
        replace(layer, neuron=Adaptive(np.ones(3)))


@pytest.mark.parametrize(
    ("part", "text"),
    [
        ("equations", "dv/dt = __import__('pathlib').Path('ran').touch() : 1"),
        ("equations", "dv/dt = drive / dt : __import__('pathlib').Path('ran').touch()"),
        ("equations", "dv/dt = drive.real / dt : 1"),
        ("equations", "dv/dt = 9**9**9**9 / dt : 1"),
        ("equations", "dv/dt = xi / sqrt(dt) : 1"),
        ("equations", "dv/dt = a / dt : 1\na = b : 1\nb = a : 1"),
        ("equations", "dv/dt = drive / dt : 1\ncount : 1"),
        ("threshold", 'v > 1); system("touch ran"); (1'),
        ("threshold", "v + 1"),
        ("reset", "v = system(1)"),
        ("reset", "import os"),
        ("start", "v = [1][0]"),
        ("refractory", "open('ran', 'w')"),
        ("units", {"jump": "open('ran', 'w')"}),
    ],
)
def test_a_stored_neuron_that_is_more_than_arithmetic_is_refused(part, text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    one_to_one(Adaptive()).save(tmp_path)
    arrays = dict(np.load("model.npz"))
    header = json.loads(arrays["header"].item())
    header["layers"][0]["neuron"]["settings"][part] = text
    np.savez("model.npz", **arrays | {"header": json.dumps(header)})
    with pytest.raises(ValueError, match=r"model\.npz"):
        SpikingNetwork.load(tmp_path)
    assert not Path("ran").exists()


def test_an_equations_object_reads_as_its_text_and_units_are_brian2s(rng):
    frames, as_object = rng.uniform(0, 30, (1, 100, 3)), ADEX | {"equations": brian2.Equations(ADEX["equations"])}
    network = one_to_one(EquationNeuron(**as_object), dt=0.25 * ms)
    np.testing.assert_array_equal(
        simulate_brian2(network, frames, "runtime").fired[0], by_hand(ADEX, frames[0], 0.25 * ms)
    )
    assert pytest.approx({name: float(getattr(brian2, name)) for name in UNITS}, abs=0, rel=1e-12) == UNITS
    with pytest.raises(ValueError, match="synapses1 has a weight `w`"):
        scm.build_brian2(network, frames[0], synapses=True)


def test_comments_never_reach_generated_code(tmp_path):
    neuron = EquationNeuron("dv/dt = drive / dt : 1 # */ planted", "v > 1 # planted", "v = 0 # planted \\")
    scm.export_project(one_to_one(neuron), tmp_path)
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and b"planted" in path.read_bytes()]


@pytest.mark.parametrize(
    "change",
    [{"start": "v = -65"}, {"threshold": "v > 30"}, {"refractory": "3"}, {"equations": "dv/dt = u : volt\nu : volt"}],
)
def test_wrong_units_are_refused(change):
    with pytest.raises(ValueError, match="the units in layer 1 do not agree"):
        simulate_brian2(one_to_one(EquationNeuron(**IZHIKEVICH | change)), np.ones((1, 2, 3)), "runtime")


def test_a_network_of_format_3_fires_what_it_fired_when_stored():
    network = SpikingNetwork.load(STORED / "format_3")
    frames = np.arange(2 * 80 * 3).reshape(2, 80, 3) % 7 * 4
    assert [type(layer.neuron) for layer in network.layers] == [EquationNeuron, scm.CubaLIF]
    assert [spikes.sum(axis=1).ravel().tolist() for spikes in simulate_norse(network, frames).spikes] == [
        [2, 3, 5, 2, 3, 6],
        [6, 9, 10, 6, 9, 13],
    ]


def test_a_network_of_format_4_fires_what_it_fired_when_stored():
    # Sinabs' IAF behind max-pooling, with two votes for each class, decoded by the last step.
    network = SpikingNetwork.load(STORED / "format_4")
    frames = np.reshape([[2.5, 1, 0, 0, 0, 0, 0, 0], [0, 0.75, 1.5, 0, 0, 3, 0, 0.5]], (1, 2, 4, 2))
    activity = simulate_norse(network, frames)
    assert activity.spikes[0].reshape(2, 4).tolist() == [[2, 0, 0, 0], [1, 1, 3, 0]]
    assert (network.decoder, activity.spike_counts.tolist()) == ("last", [[2, 3]])
