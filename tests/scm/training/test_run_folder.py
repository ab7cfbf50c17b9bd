"""A run folder holds one run, of the data that it claims."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from norse import torch as norse

from scm import Recipe, SpikingNetwork, train, train_backbone
from scm.training.checkpoint import load_checkpoint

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
