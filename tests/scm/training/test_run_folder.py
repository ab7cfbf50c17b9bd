"""A run folder holds one run, of the data that it claims."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from norse import torch as norse

from scm import Recipe, SpikingNetwork, Split, train, train_backbone
from scm.training.checkpoint import load_checkpoint

STORED = Path(__file__).parents[1] / "stored"
QUICK = Recipe(epochs=2, batch=128)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def stop(line):
    raise KeyboardInterrupt


def test_any_changed_sample_counts(bars, tmp_path):
    split = bars(600)
    train_backbone(split, QUICK, folder=tmp_path)
    split.frames[598, 0, 0, 0, 0] += 1
    with pytest.raises(FileExistsError, match="other data or settings"):
        train_backbone(split, QUICK, folder=tmp_path)


def test_so_does_a_threshold_that_no_state_dict_holds(bars, tmp_path):
    def module(threshold):
        torch.manual_seed(0)
        cell = norse.LIFCell(norse.LIFParameters(v_th=torch.tensor(threshold)))
        return norse.SequentialState(torch.nn.Flatten(), torch.nn.Linear(84, 8), cell)

    for _ in range(2):
        train_backbone(bars(66), QUICK, backbone=module(0.5), folder=tmp_path)
    with pytest.raises(FileExistsError, match="other data or settings"):
        train_backbone(bars(66), QUICK, backbone=module(0.2), folder=tmp_path)


def test_a_checkpoint_without_the_hash_of_all_samples_still_resumes(bars, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        train(bars(66), recipe=QUICK, folder=tmp_path, log=stop)
    torch.save({k: v for k, v in load_checkpoint(tmp_path).items() if k != "content"}, tmp_path / "checkpoint.pt")
    train(bars(66), recipe=QUICK, folder=tmp_path, log=(lines := []).append)
    assert [line[:9] for line in lines] == ["Epoch 2/2"]


def test_force_trains_anew(bars, tmp_path):
    for force in (False, True):
        train(bars(66), recipe=QUICK, folder=tmp_path, force=force, log=(lines := []).append)
        assert len(lines) == 2
    assert sorted(path.name for path in tmp_path.iterdir()) == ["checkpoint.pt", "model.npz", "report.json"]


def test_a_stopped_replacement_leaves_the_old_run_whole_and_can_be_resumed(bars, tmp_path):
    split, other = bars(66), replace(QUICK, seed=1)
    train(split, recipe=QUICK, folder=tmp_path)
    old = contents(tmp_path)
    with pytest.raises(KeyboardInterrupt):
        train(split, recipe=other, folder=tmp_path, force=True, log=stop)
    assert contents(tmp_path) == old
    train(split, recipe=other, folder=tmp_path, log=(lines := []).append)
    assert len(lines) == 1 and all(new != old[name] for name, new in contents(tmp_path).items())
    wanted = train(split, recipe=other)[0]
    np.testing.assert_array_equal(SpikingNetwork.load(tmp_path).layers[0].weight, wanted.layers[0].weight)
    with pytest.raises(FileExistsError):
        train(split, recipe=other, folder=tmp_path)


def test_stage_1_alone_leaves_no_model_of_another_run_beside_its_checkpoint(bars, tmp_path):
    train(bars(66), recipe=QUICK, folder=tmp_path)
    train_backbone(bars(66), replace(QUICK, seed=1), folder=tmp_path, force=True)
    assert list(contents(tmp_path)) == ["checkpoint.pt"]


def test_more_epochs_extend_a_finished_run_which_stays_whole_meanwhile(bars, tmp_path):
    split, recipe = bars(66, noise=5), replace(QUICK, neuron="adlif")
    train(split, recipe=recipe, folder=tmp_path)
    old, before = contents(tmp_path), json.loads((tmp_path / "report.json").read_text())["losses"]
    for refused in ({"epochs": 2}, {"epochs": 1}, {"epochs": 9, "seed": 1}):
        with pytest.raises(FileExistsError):
            train(split, recipe=QUICK, folder=tmp_path, **refused)
    with pytest.raises(KeyboardInterrupt):
        train(split, 9, recipe=QUICK, folder=tmp_path, log=stop)
    assert contents(tmp_path) == old
    network, _ = train(split, 9, recipe=QUICK, folder=tmp_path, log=(lines := []).append)
    report = json.loads((tmp_path / "report.json").read_text())
    assert [line[:9] for line in lines] == [f"Epoch {n}/9" for n in range(4, 10)]
    assert report["losses"][:2] == before and report["losses"][-1] < before[-1] > report["losses"][2] / 2
    assert (network.provenance["epochs"], report["settings"]["neuron"]) == (9, "adlif")


@pytest.mark.parametrize(("version", "epochs"), [(1, None), (1, 25), (2, None)])
def test_a_stored_run_that_was_stopped_goes_on_with_the_settings_that_it_had(version, epochs, tmp_path):
    labels = np.arange(12) % 2
    split = Split(np.arange(12 * 16).reshape(12, 2, 2, 2, 2) % 3 * labels[:, None, None, None, None], labels)
    shutil.copy(STORED / f"stopped_{version}.pt", tmp_path / "checkpoint.pt")
    stored = load_checkpoint(tmp_path)
    train(split, epochs, folder=tmp_path, log=(lines := []).append)
    report = json.loads((tmp_path / "report.json").read_text())
    assert (stored["version"], lines[0][:8], report["losses"][0]) == (version, "Epoch 2/", stored["progress"][2][0])
    assert len(report["losses"]) == (epochs or {1: 20, 2: 100}[version])
    assert report["settings"]["loss"] == {1: "tet", 2: "count"}[version]
