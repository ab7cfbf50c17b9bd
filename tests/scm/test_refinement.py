"""The refined readout, against its objective written out in torch, and on features that tell only late."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone

from scm import RefinedSCMClassifier, SCMClassifier, score
from scm.readout.refinement import SCALE, STAGES, count_loss


def late(samples, seed=0, steps=5, rise=0.45):
    """Simulated spikes whose class shows in the last `steps` of 20 only."""
    rng, y = np.random.default_rng(seed), np.arange(samples) % 6
    rates = np.full((6, 20, 48), 0.1)
    rates[:, -steps:] += rise * (np.arange(48) % 6 == np.arange(6)[:, None])[:, None]
    return rng.random((samples, 20, 48)) < rates[y], y


def written_out(torch, features, y, coef, intercept, k, margin):
    rates = torch.sigmoid(k * (torch.tensor(features, dtype=torch.float64) @ coef.T + intercept)).mean(dim=1)
    logits = SCALE / margin**0.5 * (rates - margin * torch.eye(len(coef), dtype=torch.float64)[y])
    return torch.nn.functional.cross_entropy(logits, torch.tensor(y), reduction="sum")


@settings(max_examples=20)
@given(
    st.integers(0, 10**6), st.integers(1, 5), st.sampled_from([3, 16000]), st.floats(0.5, 4), st.sampled_from([0.1, 1])
)
def test_a_pass_gives_the_loss_and_autograds_gradient(seed, steps, width, k, margin):
    torch, rng = pytest.importorskip("torch"), np.random.default_rng(seed)
    features, y = rng.poisson(0.1, (9, steps, width)).clip(0, 1 + seed % 2).astype(np.uint8), rng.integers(4, size=9)
    coef, intercept = rng.normal(size=(4, width)) / width**0.5, rng.normal(size=4)
    leaves = [torch.tensor(values, requires_grad=True) for values in (coef, intercept)]
    loss = written_out(torch, features, y, *leaves, k, margin)
    found = count_loss(coef, intercept, k, margin, features, y)
    assert found[:, -1].sum() == pytest.approx(loss.item())
    np.testing.assert_allclose(found[:, :-1], np.column_stack(torch.autograd.grad(loss, leaves)), atol=1e-9)


def test_the_search_ends_near_a_minimum_of_the_stated_objective():
    torch, (features, y) = pytest.importorskip("torch"), late(300)
    covariance = np.cov(features.reshape(-1, 48).T, bias=True)
    metric = torch.tensor(covariance + 2 * covariance.diagonal().mean() * np.eye(48))

    def objective(readout):
        coef, intercept = (torch.tensor(v, requires_grad=True) for v in (readout.coef_, readout.intercept_))
        value = (
            written_out(torch, features, y, coef, intercept, STAGES[-1][0], refined.margin_)
            + 7.5 * (coef @ metric * coef).sum()
        )
        return value.item() / 300, torch.autograd.grad(value, coef)[0].norm().item()

    refined = RefinedSCMClassifier().fit(features, y)
    (value, slope), (_, first_slope) = objective(refined), objective(SCMClassifier().fit(features, y))
    assert value == pytest.approx(refined.loss_curve_[-1], rel=1e-3) and slope < first_slope / 3


def test_it_answers_where_scm_asks_steps_that_have_seen_nothing():
    training, (features, y) = late(600, rise=0.35), late(300, seed=1, rise=0.35)
    paper, refined = (kind().fit(*training) for kind in (SCMClassifier, RefinedSCMClassifier))
    before, after = (score(*readout.respond(features), y).spike_accuracy for readout in (paper, refined))
    assert after > 0.8 and after > before + 0.05
    np.testing.assert_array_equal(refined.history_.coef, paper.history_.coef)


def test_the_margin_follows_the_share_of_steps_that_tell():
    margins = [RefinedSCMClassifier().fit(*late(600, steps=steps)).margin_ for steps in (20, 10, 1)]
    assert margins == pytest.approx([1, (0.5 / 0.9) ** 2, 1 / 20], rel=0.15)


def test_shards_on_disk_give_the_readout_of_one_array(tmp_path):
    features, y = late(240)
    np.save(tmp_path / "features.npy", features)
    mapped = np.load(tmp_path / "features.npy", mmap_mode="r")
    whole = RefinedSCMClassifier(alpha=30).fit(features, y)
    parts = clone(whole).fit_shards([(mapped[:50], y[:50]), (mapped[50:], y[50:])])
    np.testing.assert_allclose(parts.coef_, whole.coef_, atol=1e-6)


def test_features_that_never_change_and_impossible_settings():
    assert np.isfinite(RefinedSCMClassifier().fit(np.ones((4, 2, 3)), [0, 1, 0, 1]).coef_).all()
    with pytest.raises(ValueError, match="margin"):
        RefinedSCMClassifier(margin=-1).fit(*late(12))
