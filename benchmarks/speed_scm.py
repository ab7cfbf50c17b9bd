"""The SCM solver, framing and Brian2 inference against their peers.

python benchmarks/speed_scm.py RUN DATA      RUN from scm train; DATA a folder or name with a test split
"""

import sys
from collections import deque
from functools import partial

import numpy as np
import torch
from scipy.linalg import cho_factor, cho_solve
from sklearn.linear_model import RidgeClassifier
from timing import compare
from tonic.transforms import ToFrame

from scm import SCMClassifier, SpikingNetwork, load_split, to_frames
from scm.backbone import run_layers
from scm.builder import stream_brian2
from scm.data.frames import EVENT

rng = np.random.default_rng(0)


def plain_numpy(features: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The same shared-factor iteration, with all features in memory as float64."""
    X = np.ones((y.size * features.shape[1], features.shape[2] + 1))
    X[:, :-1] = features.reshape(len(X), -1)
    Y = np.repeat(2.0 * np.eye(y.max() + 1)[y] - 1, features.shape[1], axis=0)
    G = X.T @ X
    factor = cho_factor(G + np.diag(np.append(np.full(len(G) - 1, 0.01), 0) + 1e-6))
    Z = cho_solve(factor, 0.01 * (X.T @ Y))
    for _ in range(9):
        a = Y * (X @ Z) - 0.01
        Z = cho_solve(factor, G @ Z + X.T @ (Y * np.where((a > 1 - 2**0.5) & (a <= 1), 1 - a, 0)) + 1e-6 * Z)
    return Z


def ridge(features: np.ndarray, y: np.ndarray) -> RidgeClassifier:
    return RidgeClassifier().fit(features.reshape(-1, features.shape[2]), np.repeat(y, features.shape[1]))


def in_norse(network: SpikingNetwork, frames: np.ndarray, dtype: torch.dtype) -> None:
    for start in range(0, len(frames), 16):
        deque(run_layers(network.layers, frames[start : start + 16], dtype), maxlen=0)


def in_brian2(network: SpikingNetwork, frames: np.ndarray) -> None:
    deque(stream_brian2(network, frames), maxlen=0)


for shape, kind in (((9000, 20, 512), "binary"), ((9000, 20, 512), "fractional"), ((500, 10, 100), "binary")):
    y = rng.integers(10, size=shape[0])
    odds = (0.15 + 0.03 * rng.normal(size=(10, shape[2]))).astype(np.float32)[y][:, None]
    noise = rng.random(shape, np.float32)
    features = noise < odds if kind == "binary" else noise * odds
    peers = {"plain NumPy": partial(plain_numpy, features, y), "RidgeClassifier": partial(ridge, features, y)}
    compare(f"solver, simulated {kind} features {shape}", partial(SCMClassifier().fit, features, y), peers, repeats=3)

for count, size in ((4_000, 34), (1_000_000, 128)):
    events = np.zeros(count, EVENT)
    events["x"], events["y"] = rng.integers(size, size=(2, count))
    events["p"], events["t"] = rng.integers(2, size=count), np.sort(rng.integers(10**6, size=count))
    tonic = partial(ToFrame((size, size, 2), n_time_bins=9), events)
    compare(f"frames of {count:,} simulated events", partial(to_frames, events, 9, size, size), {"tonic": tonic}, 21)

network = SpikingNetwork.load(sys.argv[1])
for limit in (1, 1000):
    frames = load_split(sys.argv[2], "test", network.steps, network.input_shape[1:], limit).frames
    peers = {f"Norse {dtype}": partial(in_norse, network, frames, dtype) for dtype in (torch.float64, torch.float32)}
    compare(f"all layers' spikes for {len(frames)} samples in Brian2", partial(in_brian2, network, frames), peers)
