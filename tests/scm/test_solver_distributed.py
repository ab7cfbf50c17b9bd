"""Two real processes, joined by torch.distributed on loopback, against one."""

import os
import subprocess
import sys

import numpy as np
import pytest

from scm.readout import RefinedSCMClassifier, SCMClassifier, search_gamma

pytest.importorskip("torch")

RANK = """
import sys
import numpy as np
import torch.distributed as group
from scm.readout import RefinedSCMClassifier, SCMClassifier, search_gamma

rank, folder = int(sys.argv[1]), sys.argv[2]
group.init_process_group("gloo", init_method=f"file://{folder}/meeting", rank=rank, world_size=2)
features, y, owner = np.load(f"{folder}/data.npz").values()
X, labels = features[owner == rank], y[owner == rank]
faults = []
for bad in (X[..., rank:], X[0] if rank else X, X * (np.nan if rank else 1)):
    try:
        SCMClassifier().fit(bad, labels, distributed=True)
    except ValueError as error:
        faults.append(str(error))
readout = SCMClassifier().fit(X, labels, distributed=True)
held = slice(0, 0 if rank else 100)
search = search_gamma(X, labels, features[held], y[held], distributed=True)
curves = [[list(vars(scores).values()) for scores in curve] for curve in search.curves]
np.savez(f"{folder}/{rank}", classes=readout.classes_, best=search.best.coef_, curves=curves, faults=faults,
         refined=RefinedSCMClassifier().fit(X, labels, distributed=True).coef_, **vars(readout.history_))
group.destroy_process_group()
"""


def test_two_processes_equal_one_though_one_lacks_a_class_and_share_their_faults(tmp_path, rng):
    numbers = rng.integers(3, size=400)
    features = rng.random((400, 5, 24)) < rng.uniform(0.1, 0.3, (3, 1, 24))[numbers]
    y = np.array(["left", "right", "up"])[numbers]
    np.savez(tmp_path / "data", features, y, (y != "left") & (rng.random(400) < 0.6))
    environment = {**os.environ, "GLOO_SOCKET_IFNAME": "lo"}
    ranks = [subprocess.Popen([sys.executable, "-c", RANK, rank, tmp_path], env=environment) for rank in "01"]
    try:
        assert [rank.wait(120) for rank in ranks] == [0, 0]
    finally:
        for rank in ranks:
            rank.kill()
    alone, search = SCMClassifier().fit(features, y), search_gamma(features, y, features[:100], y[:100])
    for rank in "01":
        found = np.load(tmp_path / f"{rank}.npz")
        assert found["classes"].tolist() == ["left", "right", "up"]
        for name, wanted in {**vars(alone.history_), "best": search.best.coef_}.items():
            np.testing.assert_allclose(found[name], wanted, rtol=1e-6, atol=1e-12)
        np.testing.assert_allclose(found["refined"], RefinedSCMClassifier().fit(features, y).coef_, atol=1e-6)
        assert found["curves"].tolist() == [[list(vars(s).values()) for s in curve] for curve in search.curves]
        for fault, words in zip(found["faults"], ["[23, 24] features", "must have shape", "NaN"], strict=True):
            assert words in fault


def test_without_a_process_group_the_error_says_what_to_call():
    with pytest.raises(ValueError, match="init_process_group"):
        SCMClassifier().fit(np.eye(2)[:, None], [0, 1], distributed=True)
