"""Write a fitted classifier as a standalone Brian2 project."""

import json
from pathlib import Path

import numpy as np

from ifmp_brian.builder import Layout, model_of, parameters, stimulus_values
from ifmp_brian.circuit import FLOOR
from ifmp_brian.classifier import SpikingClassifier
from ifmp_brian.functions import MIX
from ifmp_brian.standalone import export_standalone
from ifmp_brian.stimulus import CODINGS, Stimulus
from ifmp_brian.validation import check_choice, check_count, check_seed


def export_project(
    model: SpikingClassifier,
    folder: str | Path,
    backend: str = "cpp",
    steps: int | None = None,
    coding: str = "poisson",
    seed: int = 0,
    *,
    force: bool = False,
) -> None:
    """Write sources that `make` builds into a program, which classifies rows of raw features.

    It counts the same spikes as `model.simulate` with these arguments. `folder` must be new or empty
    unless `force`, which overwrites the project's files and leaves any others.
    """
    check_choice("coding", coding, CODINGS)
    circuit = model.circuit()
    steps = model.default_steps(circuit) if steps is None else steps
    check_count("steps", steps)
    check_seed(seed)

    wiring = circuit.wiring
    stored = parameters(wiring, 1, FLOOR)
    stored |= stimulus_values(wiring, Stimulus(np.zeros((1, model.n_features_in_)), coding, seed), 0, 1)
    numbers = {
        "steps": steps,
        "coding": coding,
        "seed": seed,
        "mix": MIX.replace("QUALIFIER", "static"),
        "sources": wiring.sizes["inputs"],
        "log_floor": model.log_floor,
        "low": model.feature_low_.tolist(),
        "width": np.nan_to_num(model.feature_width_).tolist(),
        "gain": circuit.input_scale.gain.tolist(),
        "offset": circuit.input_scale.offset.tolist(),
        "outputs": (circuit.neurons_of(circuit.output) - wiring.neurons["outputs"].start).tolist(),
    }

    names = [str(name) for name in getattr(model, "feature_names_in_", range(1, model.n_features_in_ + 1))]
    export_standalone(
        folder,
        model_of(wiring, Layout(1, coding)),
        backend,
        inputs=["inputs.rate", "inputs.stream", "inputs.key"],
        stored=stored,
        labels=model.classes_,
        package="ifmp_brian",
        numbers=numbers,
        files={"columns.json": json.dumps(names, ensure_ascii=False) + "\n"},
        force=force,
    )
