import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_digits
from sklearn.utils.estimator_checks import parametrize_with_checks

from ifmp_brian import FarOutOfRange, MarginNetwork, export_project, load_model, nn, save_model
from ifmp_brian.description.propagation import EXACT


def product(x, w, gamma):
    """The layer's formula by sorting, in torch, which then differentiates it."""

    def margin(terms):
        both = torch.cat([terms, -terms], -1).sort(descending=True).values
        return ((both.cumsum(-1) - gamma) / torch.arange(1, both.shape[-1] + 1)).amax(-1)

    return margin(w + x[..., None, :]) - margin(w - x[..., None, :])


@given(st.integers(0, 10**6), st.integers(1, 70), st.integers(1, 20), st.sampled_from([0.05, 2.0, 30.0]))
def test_both_paths_give_the_formula_and_its_gradients(seed, rows, fan_in, gamma):
    x, w, pull = (
        torch.tensor(a, requires_grad=True)
        for a in map(np.random.default_rng(seed).standard_normal, [(rows, fan_in), (3, fan_in), (rows, 3)])
    )
    wanted = product(x, w, gamma)
    for path in (nn._Compiled, nn._Portable):
        found = path.apply(x, w, gamma, EXACT)
        torch.testing.assert_close(found, wanted)
        torch.testing.assert_close(*(torch.autograd.grad(h, (x, w), pull, retain_graph=True) for h in (found, wanted)))


def test_a_convolution_is_that_formula_on_torchs_own_patches_and_trains_on_any_device():
    torch.manual_seed(0)
    layer, x = nn.MarginConv2d(3, 40, 3, stride=2, padding=1).eval(), torch.randn(64, 3, 9, 12)
    patches = torch.nn.functional.unfold(x, 3, padding=1, stride=2).mT
    wanted = product(patches, layer.units.weight, 0.15 * 27).mT.reshape(64, 40, 5, 6)
    torch.testing.assert_close(layer(x), wanted)
    assert (layer.train()(x) - wanted).abs().mean() < 1e-3  # three Newton steps
    layer.to("meta")(x.to("meta")).sum().backward()
    assert layer.units.weight.grad.is_meta
    with pytest.raises(ValueError, match=r"takes \(N, 3, H, W\)"):
        layer(x[0])


@parametrize_with_checks([MarginNetwork([16], epochs=30, learning_rate=0.2)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.fixture(scope="module")
def digits():
    data = load_digits()
    images = np.stack([data.images, 1000 - 40 * data.images], axis=1)[..., 1:]  # two unlike channels, and not square
    model = MarginNetwork([(6, 3, 1), (8, 3, 2), 24], epochs=15, random_state=0).fit(images[:1500], data.target[:1500])
    return model, images[1500:], data.target[1500:]


def test_a_convolutional_network_learns_and_its_spikes_agree(digits):
    model, images, y = digits
    result = model.simulate(images)
    assert np.mean(result.predictions == y) > 0.88 and result.agreement >= 0.99
    assert len(model.loss_curve_) == 15 and model.loss_curve_[-1] < model.loss_curve_[0] / 3
    np.testing.assert_allclose(model.circuit().expected(model.encode(images)), result.simulation.expected, atol=1e-9)


def test_the_twin_is_the_documented_formula(digits):
    model, images, _ = digits
    x = torch.tensor(model.encode(images)).reshape(images.shape)
    for (_, kernel, stride), *arrays in zip(model.layers_, model.weights_, model.scales_, model.shifts_, strict=True):
        w, scale, shift = map(torch.tensor, arrays)
        patches = (
            x.unfold(2, kernel, stride).unfold(3, kernel, stride).movedim(1, 3).flatten(3) if kernel else x.flatten(1)
        )
        h = (scale * product(patches, w, 0.15 * w.shape[1]) + shift).movedim(-1, 1)
        x = h.clip(0, 3)
    np.testing.assert_allclose(model.decision_function(images), h, atol=1e-9)


def test_no_synapse_into_a_margin_has_a_weight(digits):
    timing = digits[0].circuit().timing()
    links = [timing.projections[name] for name in ("afferent", "forward")]
    posts, weights = (np.concatenate([getattr(each, name) for each in links]) for name in ("post", "weight"))
    assert np.bincount(posts)[posts[weights != 1]].max() == 2  # only a unit's own difference is scaled


def test_a_saved_network_and_its_circuit_run_without_torch(digits, tmp_path):
    model, images, _ = digits
    save_model(model, tmp_path / "net")
    save_model(model.circuit(), tmp_path / "circuit")
    loaded, circuit = load_model(tmp_path / "net"), load_model(tmp_path / "circuit")
    assert loaded.get_params() == model.get_params() and vars(loaded).keys() == vars(model).keys()
    np.testing.assert_array_equal(loaded.predict_proba(images.reshape(len(images), -1)), model.predict_proba(images))
    assert circuit.timing().digest == model.circuit().timing().digest
    code = "import sys, ifmp_brian; ifmp_brian.load_model('net').circuit().timing(); sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


def test_an_exported_network_takes_raw_pixels_and_fires_the_same_spikes(digits, tmp_path):
    model, images, _ = digits
    export_project(model, tmp_path)
    subprocess.run(["make", "-sj2"], cwd=tmp_path, check=True)
    np.savetxt(tmp_path / "images.txt", images[:20].reshape(20, -1))
    printed = subprocess.check_output([tmp_path / "main", "--counts", tmp_path / "images.txt"], text=True)
    result = model.simulate(images[:20])
    np.testing.assert_array_equal(
        np.loadtxt(printed.splitlines()), np.c_[result.predictions, result.simulation.evidence]
    )


def test_a_table_gets_dense_layers_and_a_seed_repeats_without_touching_torchs(iris):
    state = torch.get_rng_state()
    a, b = (MarginNetwork(epochs=100, random_state=1).fit(iris[0] * [1e6, 1, 1e-6, 1], iris[1]) for _ in range(2))
    assert (
        a.layers_.tolist() == [[128, 0, 0], [64, 0, 0], [3, 0, 0]]
        and a.score(iris[0] * [1e6, 1, 1e-6, 1], iris[1]) > 0.95
    )
    np.testing.assert_array_equal(a.weights_[0], b.weights_[0])
    assert torch.equal(state, torch.get_rng_state())


def test_wrong_shapes_and_units_are_named(digits, rng):
    model, images, _ = digits
    with pytest.raises(ValueError, match=r"fitted on \(2, 8, 7\)"):
        model.predict(images.swapaxes(2, 3))
    with pytest.warns(FarOutOfRange):
        model.predict(images * 255)
    grey = MarginNetwork([4], epochs=1).fit(images[:, 0], digits[2])
    with pytest.warns(FarOutOfRange, match="no image spans over 0.4%"):
        grey.predict(images[:, 0] / 255)
    for shape, layers, message in [
        ((4, 16, 16, 3), None, "channels come last"),
        ((4, 10), [(8, 3, 1)], "does not fit"),
        ((4, 1, 8, 8), [(8, 3)], "channels, kernel size, stride"),
        ((4, 1, 8, 8), [0], "each size in layers"),
        ((4, 1, 99, 99), [(64, 9, 1)], "over the limit"),
    ]:
        with pytest.raises(ValueError, match=message):
            MarginNetwork(layers).fit(rng.random(shape), [0, 1, 0, 1])
