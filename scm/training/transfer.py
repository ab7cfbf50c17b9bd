"""Stage 2 alone, on a backbone that was trained elsewhere."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ifmp_brian.validation import check_choice, check_count
from scm.brian.simulation import stream_brian2
from scm.data import as_split
from scm.frameworks.importing import import_module
from scm.frameworks.torch_imports import nn, torch
from scm.network.description import SpikingNetwork
from scm.training.features import feature_type, stored_features
from scm.training.readouts import Labelled, best_readout, fit_readouts, score_by_step, with_readout
from scm.training.recipe import Recipe
from scm.training.team import Team
from scm.training.trained import hold_out, number_classes

_BYTES_AT_ONCE = 2**26  # of frames


def fit_readout(
    backbone: nn.Module | SpikingNetwork,
    split: Any,
    *,
    layer: int | None = None,
    readout: str = "best",
    validation: float = Recipe.validation,
    backend: str = "cpp",
) -> SpikingNetwork:
    """Fit an SCM readout to a backbone's spikes in Brian2. The backbone's weights stay as they are.

    Parameters
    ----------
    backbone : a module of Norse, snnTorch, SpikingJelly or Sinabs, or any `SpikingNetwork`.
    split : the training data: a `Split`, or anything that `as_split` takes.
    layer : the number of the layer that the readout reads. By default that is the output or, if it has no more
        neurons than the data has classes and so is a readout itself, the layer that feeds it.
    readout : "scm", "refined", or the "best" of them on the share `validation` of the samples.

    Returns
    -------
    SpikingNetwork
        With the data's classes and framing. Its `provenance` has the validation accuracy of the "readouts".
    """
    check_choice("readout", readout, ("best", "refined", "scm"))
    validation, split = Recipe(validation=validation).validation, as_split(split)
    classes, targets = number_classes(split)
    _, steps, *shape = split.frames.shape
    whole = backbone if isinstance(backbone, SpikingNetwork) else import_module(backbone, shape, steps).network
    whole.check_frames(split.frames[:1])
    network = _up_to(whole, _feature_layer(whole, len(classes)) if layer is None else layer)

    def features(frames: np.ndarray, chosen: np.ndarray, folder: Path | None) -> np.ndarray:
        pieces = (chosen[start : start + at_once] for start in range(0, len(chosen), at_once))
        stream = (activity for piece in pieces for activity in stream_brian2(network, frames[piece], backend))
        batches = (activity.fired if network.readout in network.spiking else activity.drive for activity in stream)
        return stored_features(batches, (len(chosen), steps, len(network.classes)), feature_type(network), folder)

    at_once, team = max(_BYTES_AT_ONCE // split.frames[0].nbytes, 1), Team(torch.device("cpu"))
    seen, held_out = (Labelled.of(features, split, targets, part) for part in hold_out(targets, validation))
    if not any(sample.any() for sample in seen.features):
        raise ValueError(
            f"{network.title(network.readout)} is silent on {split.source}: "
            "choose an earlier `layer`, or frames like those that it was trained on"
        )
    weights = fit_readouts(None, seen, held_out, team).weights
    by_step = {name: score_by_step(held_out, found, team) for name, found in weights.items()}
    kept = best_readout(by_step, None) if readout == "best" else readout
    facts = {
        "training_samples": len(seen.targets),
        "validation_samples": len(held_out.targets),
        "backbone": type(backbone).__name__,
        "features": network.title(network.readout),
        "readout": kept,
        "readouts": {name: scores[-1].spike_accuracy for name, scores in by_step.items() if scores},
    }
    return with_readout(network, weights[kept], classes, split, facts)


def _feature_layer(network: SpikingNetwork, classes: int) -> int:
    number = network.readout
    while math.prod(network.shapes[number]) <= classes:
        earlier = [c.source for c in network.connections[number - 1] if 0 < c.source < number]
        if not earlier:
            break
        number = max(earlier, key=lambda n: math.prod(network.shapes[n]))
    return number


def _up_to(network: SpikingNetwork, number: int) -> SpikingNetwork:
    """With that layer as its output, and only those after it that a loop needs."""
    check_count("layer", number, most=len(network.layers))
    count = number
    while (needed := max(c.source for feed in network.connections[:count] for c in feed)) > count:
        count = needed
    names = tuple(map(str, range(math.prod(network.shapes[number]))))
    output = None if count == number else number
    return replace(network, layers=network.layers[:count], classes=names, output=output, decoder="sum")
