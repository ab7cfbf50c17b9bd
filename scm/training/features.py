"""A backbone's features for many samples, kept on disk."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from ifmp_brian.host.progress import progress_bar
from scm.network.description import SpikingNetwork


def feature_type(backbone: SpikingNetwork) -> type:
    last = backbone.layers[backbone.readout - 1]
    return np.uint8 if last.spiking and not last.bursts else np.float32


def stored_features(
    batches: Iterable[np.ndarray], shape: tuple[int, ...], kind: type, folder: Path | None
) -> np.ndarray:
    """The batches as one (N, T, d) array, in a nameless file in `folder` or the temporary one."""
    with tempfile.TemporaryFile(dir=folder) as file, progress_bar("Features", shape[0], "sample") as bar:
        for batch in batches:
            file.write(np.ascontiguousarray(batch, kind).data)
            bar.update(len(batch))
        file.flush()
        return np.memmap(file, kind, "r", shape=shape) if shape[0] else np.zeros(shape, kind)
