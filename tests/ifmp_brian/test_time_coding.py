import brian2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ifmp_brian import IFMP, Circuit, GiniSVC, SpikeTrains, clip, concatenate, inputs, margin, stack, weight_trains


def sorted_margin(x, gamma):
    return ((np.cumsum(-np.sort(-x), axis=1) - gamma) / np.arange(1, x.shape[1] + 1)).max(axis=1)


def test_a_hand_worked_unit():
    # 0.9 and 0.7 fire in steps 1 and 3. The membrane is then 1, 2, 4 and 6 in steps 2 to 5, and gamma is 5.
    circuit = Circuit(margin(inputs(3), 0.5), resolution=10)
    output = int(circuit.neurons_of(circuit.output, "time"))
    result = circuit.simulate([[0.9, 0.7, 0.0]], coding="time", backend="runtime", record=True, membranes=[output])
    (recording,) = result.recordings
    assert list(zip(recording.spike_steps, recording.spike_neurons, strict=True)) == [
        (0, 3),
        (1, 0),
        (3, 1),
        (5, 4),
        (10, 2),
    ]
    assert recording.membranes[output][:7].tolist() == [0, 0, 1, 2, 4, 0, 0]
    assert (result.spike_steps, result.potential, result.synaptic_events, result.spikes) == (5, 0.5, 3, 5)
    assert result.value == pytest.approx(0.55) == result.expected


@pytest.mark.parametrize("fan_in", [2, 3, 10, 100, 1000])
@pytest.mark.parametrize("gamma", [0.013, 0.7])
def test_a_margin_is_within_one_step_with_one_event_for_each_input(fan_in, gamma, rng):
    rates = np.vstack([rng.random((100, fan_in)), np.zeros(fan_in), np.ones(fan_in), np.eye(fan_in)[0]])
    result = IFMP(gamma).simulate(rates, coding="time", backend="runtime")
    assert np.abs(result.rate - sorted_margin(rates, gamma)).max() <= 1 / result.resolution <= 1 / 512
    assert (result.synaptic_events == fan_in).all()


def test_a_separate_monitor_sees_the_answers_and_a_changed_delay_changes_them(iris, iris_model):
    X, circuit = iris[0][[0, 60, 120]], iris_model.circuit()
    timing = circuit.timing()
    outputs = circuit.neurons_of(circuit.output, "time") - timing.neurons["outputs"].start

    def first_spikes(delayed=None):
        network = iris_model.build(X, coding="time")
        monitor = brian2.SpikeMonitor(network["outputs"], codeobj_class=brian2.NumpyCodeObject)
        network.add(monitor)
        for synapses in (network["afferent"], network["forward"]) * (delayed is not None):
            synapses.delay[np.flatnonzero(synapses.j[:] == delayed)] += 500 * brian2.ms
        network.run((timing.steps + 500) * brian2.ms)
        trains = monitor.spike_trains()
        return np.array([[round((trains[n * 3 + sample] / brian2.ms).item()) for n in outputs] for sample in range(3)])

    steps, result = first_spikes(), iris_model.simulate(X, coding="time")
    np.testing.assert_array_equal(steps, result.simulation.spike_steps)
    assert (
        iris_model.classes_[steps.argmin(axis=1)].tolist()
        == result.predictions.tolist()
        == iris[1][[0, 60, 120]].tolist()
    )
    later = first_spikes(delayed=outputs[0] * 3)  # into the first sample's first class
    assert (later - steps).ravel().tolist() == [500] + [0] * 8
    assert later[0].argmin() != 0


def random_circuit(rng):
    low = rng.uniform(-3, 1, 4)
    high = low + rng.uniform(0.5, 3, 4)
    x = inputs(4, low, high)
    for _ in range(rng.integers(1, 4)):
        picks, factors = rng.integers(len(x), size=(2, 3, 3)), rng.choice([0, 0, 1, 1, -1, 2, -0.37, 0.6], (2, 3, 3))
        terms = x[picks[0]] * factors[0] + x[picks[1]] * factors[1] + rng.normal(size=(3, 3))
        terms = terms + weight_trains(rng.normal(size=3))
        units = margin(terms, rng.uniform(0.05, 2), rng.choice(["parallel", "tree", "chain"]))
        x = concatenate([x[:2], units, clip(1.5 * units[:2] - x[:2], -0.4, 0.9)])
    return Circuit(concatenate([x[2:] + rng.normal(size=5), [-np.inf]]) if rng.random() < 0.5 else units), low, high


def step_through(timing, values):
    """The documented neuron, on the listed synapses."""
    first = timing.sizes["inputs"]
    fired = np.hstack([timing.input_steps(values), np.full((len(values), len(timing.v_th)), -1)])
    v, slope, v_th = (np.tile(start, (len(values), 1)) for start in (0 * timing.slope, timing.slope, timing.v_th))
    for step in range(timing.steps):
        v += slope
        fired[:, first:][(v >= v_th) & (fired[:, first:] < 0)] = step
        for name, links in timing.projections.items():
            sent = fired[:, links.pre + first * (name == "forward")]
            sample, synapse = np.nonzero((sent >= 0) & (sent + links.delay == step))
            np.add.at(v_th if name == "gating" else slope, (sample, links.post[synapse]), links.weight[synapse])
    return fired


@given(st.integers(0, 10**6))
def test_any_circuit_fires_its_twins_values_in_time_even_at_the_corners_of_its_range(seed):
    circuit, low, high = random_circuit(rng := np.random.default_rng(seed))
    circuit = Circuit(circuit.output, resolution=24.3)
    values = low + (high - low) * np.vstack([rng.random((4, 4)), rng.integers(2, size=(8, 4))])
    timing, expected, numbers = circuit.timing(), circuit.expected(values), circuit.neurons_of(circuit.output, "time")
    steps = step_through(timing, values)[:, numbers[numbers >= 0]]
    assert (steps >= 0).all()
    found = circuit.output_offset(timing)[numbers >= 0] - steps / 24.3
    np.testing.assert_allclose(found, expected[:, numbers >= 0], atol=8 / 24.3)


@pytest.mark.parametrize(("seed", "backend"), [(1, "cpp"), (1, "runtime"), (2, "runtime"), (4, "runtime")])
def test_brian2_fires_the_listed_network_and_a_default_run_is_close(seed, backend):
    circuit, low, high = random_circuit(rng := np.random.default_rng(seed))
    values = rng.uniform(low, high, (35, 4))
    result = circuit.simulate(values, coding="time", backend=backend, record=True)
    fired = np.array(
        [
            [*r.spike_steps[r.spike_neurons == n], -1][0]
            for r in result.recordings
            for n in range(len(circuit.timing().offset))
        ]
    )
    np.testing.assert_array_equal(fired.reshape(35, -1), step_through(circuit.timing(), values))
    finite = result.expected[:, np.isfinite(result.expected[0])]
    assert np.abs(result.error).max() < 0.01 * np.ptp(finite)


def test_ranges_of_unlike_width_are_resolved_or_refused():
    x = inputs(2, [0, 5e6], [1, 5e6 + 30])
    circuit = Circuit(margin(0.01 * (x - [0, 5e6]), 0.1))
    assert 0.3 * circuit.timing().resolution >= 512
    with pytest.raises(ValueError, match="ranges of like width"):
        Circuit(margin(1e-8 * inputs(2, 0, 1e8), 0.1)).timing()
    assert Circuit(margin(concatenate([inputs(1), [5.0]]), 0.1)).timing().steps < 1_000  # a constant


def test_a_long_chain_passes_a_value_on_without_drift():
    rates = np.full((1, 200), 0.1)
    rates[0, 0] = 0.9
    result = IFMP(0.0123, "chain").simulate(rates, 1500, "time", "runtime")
    assert abs(result.error) <= 1 / result.resolution


@pytest.mark.parametrize("steps", [40, 333, 5000])
def test_given_steps_are_filled_with_the_finest_resolution(steps, iris_model):
    assert 0.97 * steps - 8 <= iris_model.circuit().timing(steps).steps <= steps


def test_classifiers_agree_with_their_twins_for_under_a_thousand_events(iris, iris_model):
    result = iris_model.simulate(iris[0], coding="time")
    assert result.agreement >= 0.99 and result.synaptic_events.max() <= 1000
    assert (result.spike_counts == 1).all() and result.ties < 3
    gini = GiniSVC(topology="tree", weights="spikes").fit(*iris)
    assert gini.simulate(iris[0], coding="time", backend="runtime").agreement >= 0.98


def test_an_altered_network_runs_and_an_output_that_stays_silent_is_the_logarithm_of_0():
    def cut(network):
        network["afferent"].w["j == 1"] = 0

    circuit = Circuit(margin(stack([inputs(2)] * 2, axis=0), 0.2))
    result = circuit.simulate([[0.8, 0.1]], coding="time", backend="runtime", alter=cut)
    assert result.value[0] == pytest.approx([0.6, -np.inf], abs=0.002)
    assert (result.spike_steps[0, 1], result.evidence[0, 1], result.rate[0, 1]) == (-1, 0, 0)


def test_rates_in_hertz_come_back_in_hertz():
    result = IFMP(100 * brian2.Hz).simulate([[900, 300]] * brian2.Hz, coding="time", backend="runtime")
    assert abs(result.rate[0] - 800 * brian2.Hz) < 2 * brian2.Hz > abs(result.error[0])


def test_what_it_cannot_express_is_refused_by_name():
    circuit = IFMP().circuit(2)
    for values, options, message in [
        (np.full((1, 50, 2), 0.5), {}, "cannot express changing input"),
        (SpikeTrains(np.ones((1, 5, 2))), {}, "cannot express `SpikeTrains`"),
        ([[0.5, 0.5]], {"floor": 3}, "no `floor`"),
        ([[0.5, 0.5]], {"steps": 1}, "steps is 1, but time coding needs"),
        ([[0.5, 1.5]], {}, "can represent only 0 to 1"),
    ]:
        with pytest.raises(ValueError, match=message):
            circuit.simulate(values, coding="time", **options)
    with pytest.raises(ValueError, match="cannot express a driving group"):
        circuit.build(brian2.PoissonGroup(2, 10 * brian2.Hz), "time")
    with pytest.raises(ValueError, match="over the 20,000,000 of a default run"):
        Circuit(circuit.output, resolution=5e7).timing()


@pytest.mark.parametrize("scaling", ["shared", "neuron"])
def test_clip_saturates_in_rates_too(scaling, rng):
    x, values = inputs(2, -1, 2), rng.uniform(-1, 2, (40, 2))
    result = Circuit(clip(3 * x[0] - 2 * x[1], 0, 1.5), scaling).simulate(values, coding="regular")
    np.testing.assert_allclose(result.value, np.clip(values @ [3, -2], 0, 1.5), atol=0.01)
    with pytest.raises(ValueError, match="low must be below high"):
        clip(x, 1, 1)
