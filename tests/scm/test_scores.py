import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from scm.scores import Scores, decide, score

shapes = st.shared(st.tuples(st.integers(1, 8), st.integers(1, 5)))
counts = arrays(int, shapes, elements=st.integers(0, 2))
potentials = arrays(float, shapes, elements=st.sampled_from([-0.0, 0.0, -1.5, 0.1, 2.0, 7.0]))


def test_ties_and_silence_are_counted_and_are_wrong_by_spikes():
    counts = np.array([[3, 1], [2, 2], [0, 0], [1, 4], [5, 5]])
    potential = np.array([[0, 1], [1, 0], [-1, -2], [9, 0], [3, 3]])
    assert score(counts, potential, np.zeros(5, int)) == Scores(5, 0.2, 0.6, ties=2, silent=1, accuracy=0.6)


def test_a_lone_class_that_stays_silent_is_wrong_by_spikes():
    assert score(np.array([[0], [2]]), np.zeros((2, 1)), np.zeros(2, int)).spike_accuracy == 0.5


@pytest.mark.parametrize("label", range(3))
def test_a_dead_network_scores_nothing_whichever_class_is_right(label):
    assert score(np.zeros((4, 3), int), np.zeros((4, 3)), np.full(4, label)) == Scores(4, 0, 0, 0, 4, 0)


@given(counts, potentials)
def test_each_sample_is_decided_alone_by_the_documented_rule(counts, potential):
    for chosen, spikes, sums in zip(decide(counts, potential), counts, potential, strict=True):
        evidence = list(zip(spikes, sums, strict=True))
        equals = [n for n, pair in enumerate(evidence) if pair == max(evidence)]
        (bits,) = struct.unpack("Q", struct.pack("d", max(evidence)[1] or 0.0))
        assert chosen == equals[bits % 1_000_003 % len(equals)]


@given(counts, potentials, st.randoms())
def test_renumbering_the_classes_changes_no_score(counts, potential, random):
    samples, classes = counts.shape
    order, targets = random.sample(range(classes), classes), np.array(random.choices(range(classes), k=samples))
    assert score(counts[:, order], potential[:, order], np.argsort(order)[targets]) == score(counts, potential, targets)


@pytest.mark.parametrize("classes", [2, 3, 10])
def test_exact_ties_favour_no_class_even_at_round_potentials(classes):
    potential = np.arange(-5000.0, 5000)[:, None] * np.ones(classes)
    shares = np.bincount(decide(np.ones_like(potential), potential)) / len(potential)
    np.testing.assert_allclose(shares, 1 / classes, atol=0.02)


@pytest.mark.parametrize(
    ("potential", "targets", "message"),
    [([[0, np.nan]], [0], "NaN"), ([[0]], [0], "must both be"), ([[0, 1]], [2], "0 to 1"), ([[0, 1]], [0, 1], "each")],
)
def test_bad_input_is_refused(potential, targets, message):
    with pytest.raises(ValueError, match=message):
        score(np.array([[0, 1]]), potential, targets)
