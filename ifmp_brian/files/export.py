"""Write a fitted classifier as a standalone Brian2 project."""

import json
from pathlib import Path

import numpy as np

from ifmp_brian.brian.builder import CircuitForm, model_of, parameters, stimulus_values
from ifmp_brian.brian.functions import MIX
from ifmp_brian.brian.stimulus import CODINGS, Stimulus
from ifmp_brian.classifiers.classifier import SpikingClassifier
from ifmp_brian.runner.standalone import export_standalone
from ifmp_brian.validation import check_choice, check_count, check_seed


def export_project(
    model: SpikingClassifier,
    folder: str | Path,
    backend: str = "cpp",
    steps: int | None = None,
    coding: str = "poisson",
    seed: int = 0,
    *,
    clip: bool = False,
    force: bool = False,
) -> None:
    """Write sources that `make` builds into a program, which classifies rows of raw features.

    It counts the same spikes as `model.simulate` with these arguments. It refuses a value far out of the
    training range, unless `clip`. `folder` must be new or empty or, with `force`, an earlier project.
    """
    check_choice("coding", coding, CODINGS)
    circuit = model.circuit()
    steps = model.default_steps(circuit) if steps is None else steps
    check_count("steps", steps)
    check_seed(seed)

    wiring = circuit.wiring
    stored = parameters(wiring, 1)
    stored |= stimulus_values(wiring, Stimulus(np.zeros((1, model.n_features_in_)), coding, seed), 0, 1)
    outputs = circuit.neurons_of(circuit.output) - wiring.neurons["outputs"].start
    numbers = {
        "steps": steps,
        "coding": coding,
        "seed": seed,
        "clip": clip,
        "mix": MIX.replace("QUALIFIER", "static"),
        "sources": wiring.sizes["inputs"],
        "log_floor": model.log_floor,
        "low": model.feature_low_.tolist(),
        "width": np.nan_to_num(model.feature_width_).tolist(),
        "bends": model.feature_bends_.tolist(),
        "limits": np.nan_to_num(model.feature_limits_[0]).tolist(),
        "gain": circuit.input_scale.gain.tolist(),
        "offset": circuit.input_scale.offset.tolist(),
        "outputs": outputs.tolist(),
        "gamma": wiring.gamma[outputs].tolist(),
        "rectifiers": [wiring.pooled[[neuron]].indices.tolist() for neuron in outputs],
    }

    names = [str(name) for name in getattr(model, "feature_names_in_", range(1, model.n_features_in_ + 1))]
    export_standalone(
        folder,
        model_of(wiring, CircuitForm(1, coding)),
        backend,
        inputs=["inputs.rate", "inputs.stream", "inputs.key"],
        stored=stored,
        labels=model.classes_,
        package="ifmp_brian.files",
        numbers=numbers,
        files={"columns.json": json.dumps(names, ensure_ascii=False) + "\n"},
        force=force,
    )
