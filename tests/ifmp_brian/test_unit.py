import numpy as np
import pytest
from brian2 import Hz, ms, mV
from hypothesis import given
from hypothesis import strategies as st

from ifmp_brian import IFMP, SpikeTrains, margin_propagation
from ifmp_brian.brian.functions import stream_keys, uniform_function


def rms(result):
    return np.sqrt(np.mean(result.error**2))


def by_the_equations(trains, gamma):
    """The unit's difference equations, written out. Returns rectifier spikes, output spikes and v_z."""
    v, d, v_z, z, history = np.zeros(trains.shape[1]), 0, 0.0, 0, []
    for x in trains:
        v = np.maximum(v + x - z - d, -32)
        d = (v > 0).astype(int)
        v_z = min(v_z + d.sum() - gamma, 16 + gamma)
        z = int(v_z > 0)
        history.append((d, z, v_z))
    return map(np.array, zip(*history, strict=True))


@pytest.mark.parametrize("backend", ["cpp", "runtime"])
@pytest.mark.parametrize("fan_in", [3, 24])
def test_spikes_and_membrane_follow_the_equations(backend, fan_in, rng):
    trains = (rng.random((400, fan_in)) < rng.uniform(0.2, 0.9, fan_in)).astype(int)
    trains[0] = 1
    d, z, v_z = by_the_equations(trains, 0.125)
    output = 2 * fan_in
    result = IFMP(0.125).simulate(SpikeTrains(trains[None]), backend=backend, record=True, membranes=[output])
    (recording,) = result.recordings
    np.testing.assert_array_equal(np.transpose([recording.train(n) for n in range(output + 1)]), np.c_[trains, d, z])
    np.testing.assert_array_equal(recording.membranes[output], v_z)
    assert result.spike_counts[0] == z.sum()
    assert result.spikes[0] == trains.sum() + d.sum() + z.sum()
    assert result.synaptic_events[0] == trains.sum() + 2 * d.sum() + fan_in * z.sum()


@pytest.mark.parametrize(("coding", "limit"), [("poisson", 0.005), ("regular", 0.001)])
@pytest.mark.parametrize("fan_in", [2, 5, 16, 64])
def test_parallel_rate_error_after_10000_steps(fan_in, coding, limit, rng):
    rates = rng.uniform(0.35, 0.9, (256, fan_in))
    rate = IFMP(0.1).simulate(rates, 10_000, coding).rate
    assert np.sqrt(np.mean((rate - margin_propagation(rates, 0.1)) ** 2)) <= limit


@pytest.mark.parametrize(("coding", "limit"), [("poisson", 0.01), ("regular", 0.002)])
@pytest.mark.parametrize(("topology", "fan_in"), [("cascade", 3), ("cascade", 8), ("chain", 8)])
def test_cascade_rate_error_after_10000_steps(topology, fan_in, coding, limit, rng):
    assert rms(IFMP(0.1, topology).simulate(rng.uniform(0.35, 0.9, (256, fan_in)), 10_000, coding)) <= limit


def test_a_wide_unit_settles_quickly_from_rest(rng):
    # Without the output's ceiling it fires in every one of these steps, an error of 0.14.
    assert rms(IFMP(0.1).simulate(rng.uniform(0.35, 0.9, (256, 64)), 300, "regular")) < 0.025


@pytest.mark.parametrize("topology", ["cascade", "chain"])
def test_every_input_of_a_wide_cascade_moves_its_output(topology):
    rates = 0.4 + 0.5 * np.eye(65, 64)
    result = IFMP(0.1, topology).simulate(rates, 20_000, "regular")
    assert (result.rate[:64] > result.rate[64] + 0.15).all()
    assert rms(result) < 0.01


def test_the_papers_chain_buries_its_first_inputs_and_the_default_cascade_weighs_all_alike():
    rates = 0.5 + 0.01 * np.eye(65, 64)
    paper, default = (
        IFMP(0.1, "chain", compensate=False).expected_rate(rates),
        IFMP(0.1, "cascade").expected_rate(rates),
    )
    np.testing.assert_allclose(paper[:32], paper[64], atol=1e-11)
    np.testing.assert_allclose(default[:64] - default[64], 0.01 / 64)


@given(st.lists(st.floats(0, 1), min_size=2, max_size=9), st.booleans())
def test_the_chains_twin_is_the_recursion(rates, compensate):
    z = margin_propagation(rates[:2], 0.1)
    for rate in rates[2:]:
        z = margin_propagation([z + 0.1 * compensate, rate], 0.1)
    assert IFMP(0.1, "chain", compensate).expected_rate([rates]) == pytest.approx([z])


def test_the_trees_twin_by_hand():
    # (0.5, 0.5) gives 0.45 and (0.6, 0.2) gives 0.5; with gamma added back, (0.55, 0.6) gives 0.525.
    assert IFMP(0.1, "tree").expected_rate([[0.5, 0.6, 0.5, 0.2]]) == pytest.approx([0.525])


def test_an_inner_unit_with_low_inputs_does_not_fall_silent():
    result = IFMP(0.1, "tree").simulate([[0.0, 0.12, 0.0, 0.12]], 50_000, "regular")
    assert result.rate == pytest.approx(result.expected, abs=1e-3)


def test_poisson_inputs_are_independent_with_the_right_rates():
    result = IFMP().simulate([[0.3, 0.3], [0.3, 0.8]], 40_000, record=True)
    trains = np.array([recording.train(n) for recording in result.recordings for n in (0, 1)])
    np.testing.assert_allclose(trains.mean(axis=1), [0.3, 0.3, 0.3, 0.8], atol=0.01)
    assert np.abs(np.corrcoef(np.vstack([trains[:, 1:], trains[:, :-1]])) - np.eye(8)).max() < 0.02


def test_poisson_counts_are_binomial_and_independent_between_streams_and_seeds():
    streams, steps, rate = np.arange(2_000), np.arange(2_000)[:, None], 0.3
    uniform = uniform_function().pyfunc  # the other tests show that the compiled forms equal this one
    trains, reseeded = (uniform(stream_keys(seed, streams), streams, steps) < rate for seed in (0, 1))
    for axis in (0, 1):  # over a stream's steps, and over a step's streams
        scores = (trains.sum(axis) - 2_000 * rate) / np.sqrt(2_000 * rate * (1 - rate))
        assert abs(scores.mean()) < 0.1
        assert scores.std() == pytest.approx(1, abs=0.06)
    intervals = np.diff(np.flatnonzero(trains.T))
    geometric = rate * (1 - rate) ** np.arange(12)
    np.testing.assert_allclose(np.bincount(intervals)[1:13] / len(intervals), geometric, atol=0.002)
    correlations = np.corrcoef(np.hstack([trains[:, :200], reseeded[:, :200]]).T)[np.triu_indices(400, 1)]
    assert np.sqrt(2_000) * correlations.std() == pytest.approx(1, abs=0.02)
    assert np.sqrt(2_000) * np.abs(correlations).max() < 5.5


def test_regular_coding_reaches_an_error_of_a_thousandth_in_30_times_fewer_steps(rng):
    rates = rng.uniform(0.35, 0.9, (256, 2))
    assert rms(IFMP().simulate(rates, 3_000, "regular")) < 0.001 < rms(IFMP().simulate(rates, 90_000, "poisson"))


def test_the_output_follows_an_input_that_rises_after_a_long_silence():
    rates = np.full((1, 12_000, 2), [0.1, 0.5])
    rates[0, 10_000:, 0] = 0.9
    output = IFMP().simulate(rates, coding="regular", record=True).recordings[0].train(4)
    assert output[5_000:10_000].mean() == pytest.approx(0.4, abs=0.01)
    assert output[10_200:].mean() == pytest.approx(0.8, abs=0.01)


@pytest.mark.parametrize("backend", ["cpp", "runtime"])
def test_a_floor_acts_on_constant_input_too(backend):
    def lowest(**options):
        result = IFMP().simulate([[0.9, 0.3]], 400, backend=backend, membranes=[3], **options)
        return result.recordings[0].membranes[3].min()

    assert lowest(floor=1) == -1 and lowest() < -100
    rates = [IFMP().simulate([[0.6, 0.5]], 2000, backend=backend, **options).rate for options in ({"floor": 1}, {})]
    assert rates[0] > rates[1] + 0.02


def test_v_floor_acts_in_a_network_built_from_constants():
    network = IFMP().circuit(2).build([[0.9, 0.3]])
    network.run(300 * ms)
    assert network["rectifiers"].v[1] < -100
    network["rectifiers"].v_floor = -2
    network.run(300 * ms)
    assert -2 <= network["rectifiers"].v[1] <= 0


def test_rates_in_hertz_come_back_in_hertz():
    unit, rates = IFMP(gamma=200 * Hz, dt=0.5 * ms), [[1800, 600]] * Hz
    result = unit.simulate(rates)
    assert float(unit.expected_rate(rates)[0] / Hz) == pytest.approx(1600)
    assert result.spike_counts == IFMP(0.1).simulate([[0.9, 0.3]]).spike_counts
    assert float(result.rate[0] / Hz) == pytest.approx(result.spike_counts[0] / 5)
    assert abs(result.error[0]) < 30 * Hz
    assert float(unit.expected_rate([[1800 * Hz, 600 * Hz]])[0] / Hz) == pytest.approx(1600)


def test_spike_times_fall_in_their_steps():
    trains = SpikeTrains.from_times([0, 1, 1], [0.3, 0.7, 0.75] * ms, inputs=2, steps=10, dt=0.1 * ms)
    assert [(*map(int, at), int(trains.counts[tuple(at)])) for at in np.argwhere(trains.counts)] == [
        (0, 3, 0, 1),
        (0, 7, 1, 2),
    ]
    with pytest.raises(ValueError, match=r"spike 0 \(input 0, step 10\)"):
        SpikeTrains.from_times([0], [10], inputs=2, steps=10)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"rates": [[0.5, -0.1]]}, r"rates\[0, 1\] is -0.1"),
        ({"rates": [[0.5, np.nan]]}, r"rates\[0, 1\] is nan"),
        ({"rates": [[0.5, 0.5], [0.01, 0.02]]}, "sample 1 needs a rate of -0.035"),
        ({"rates": [[1, 2]] * mV}, "unit"),
        ({"rates": np.zeros((0, 2))}, "shape"),
        ({"rates": np.full((1, 5, 2), 0.5), "steps": 6}, "steps is 6"),
        ({"steps": 0}, "steps"),
        ({"steps": 1.5}, "steps"),
        ({"coding": "burst"}, "coding"),
        ({"backend": "gpu"}, "backend"),
        ({"seed": -1}, "seed"),
        ({"membranes": [0]}, "membranes"),
        ({"steps": 10**9, "record": True}, "limit"),
    ],
)
def test_bad_input_is_refused_by_name(arguments, message):
    with pytest.raises(ValueError, match=message):
        IFMP().simulate(**{"rates": [[0.5, 0.5]], **arguments})


@pytest.mark.parametrize("arguments", [{"gamma": 0}, {"gamma": np.inf}, {"topology": "ring"}])
def test_bad_parameters_are_refused_by_name(arguments):
    with pytest.raises(ValueError, match=next(iter(arguments))):
        IFMP(**arguments)
