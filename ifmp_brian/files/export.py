"""Write a circuit or a fitted classifier as a standalone Brian2 project."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from ifmp_brian.brian.builder import stimulus_values
from ifmp_brian.brian.functions import MIX
from ifmp_brian.brian.simulation import form_for, plain_model
from ifmp_brian.brian.stimulus import CODINGS, Stimulus
from ifmp_brian.circuit import Circuit
from ifmp_brian.classifiers.classifier import SpikingClassifier
from ifmp_brian.description.duration import affordable
from ifmp_brian.description.twin import SLACK
from ifmp_brian.runner import Alter
from ifmp_brian.runner.standalone import export_standalone
from ifmp_brian.validation import check_choice, check_count, check_seed


def export_project(
    model: SpikingClassifier | Circuit,
    folder: str | Path,
    backend: str = "cpp",
    steps: int | None = None,
    coding: str = "poisson",
    seed: int = 0,
    *,
    clip: bool = False,
    alter: Alter | None = None,
    force: bool = False,
) -> None:
    """Write sources that `make` builds into a program. It labels rows of raw features, or gives a circuit's values.

    It counts the same spikes as `model.simulate` with these arguments. A classifier's refuses a value far out of the
    training range, unless `clip`. `folder` must be new or empty or, with `force`, an earlier project.
    """
    check_choice("coding", coding, CODINGS)
    check_seed(seed)
    if isinstance(model, Circuit):
        if clip:
            raise ValueError("`clip` is for a classifier: a circuit refuses any value outside its inputs' range")
        circuit, labels, names = model, [], range(1, model.inputs.size + 1)
        numbers = _circuit_numbers(model, steps)
    else:
        circuit, labels = model.circuit(), list(model.classes_)
        names = getattr(model, "feature_names_in_", range(1, model.n_features_in_ + 1))
        numbers = _classifier_numbers(model, circuit, steps) | {"clip": clip}
    check_count("steps", numbers["steps"])

    wiring, stimulus = circuit.wiring, Stimulus(np.zeros((1, circuit.inputs.size)), coding, seed)
    network, stored = plain_model(wiring, form_for(stimulus, circuit.step_seconds, None, bool(alter)), None, alter)
    numbers |= {
        "coding": coding,
        "seed": seed,
        "mix": MIX.replace("QUALIFIER", "static"),
        "sources": wiring.sizes["inputs"],
        "gain": circuit.input_scale.gain.tolist(),
        "offset": circuit.input_scale.offset.tolist(),
        "outputs": _carriers(circuit).tolist(),
    }
    export_standalone(
        folder,
        network,
        backend,
        inputs=["inputs.per_step", "inputs.stream", "inputs.key"],
        stored=stored | stimulus_values(wiring, stimulus, 0, 1),
        labels=labels,
        package="ifmp_brian.files",
        front_end="classify.h" if labels else "compute.h",
        numbers=numbers,
        files={"columns.json": json.dumps(list(map(str, names)), ensure_ascii=False) + "\n"},
        force=force,
    )


def _carriers(circuit: Circuit) -> np.ndarray:
    """Each output's place among the output neurons; negative for the logarithm of 0, which has none."""
    return circuit.neurons_of(circuit.output).ravel() - circuit.wiring.neurons["outputs"].start


def _circuit_numbers(circuit: Circuit, steps: int | None) -> dict[str, Any]:
    gain, offset = (np.nan_to_num(values).ravel().tolist() for values in circuit.output_scale())
    limits = [(circuit.inputs.low - SLACK).tolist(), (circuit.inputs.high + SLACK).tolist()]
    steps = affordable(circuit.default_steps) if steps is None else steps
    return {"steps": steps, "limits": limits, "output_gain": gain, "output_offset": offset}


def _classifier_numbers(model: SpikingClassifier, circuit: Circuit, steps: int | None) -> dict[str, Any]:
    return {
        "steps": model.default_steps(circuit) if steps is None else steps,
        "log_floor": model.log_floor,
        "low": model.feature_low_.tolist(),
        "width": np.nan_to_num(model.feature_width_).tolist(),
        "bends": model.feature_bends_.tolist(),
        "limits": np.nan_to_num(model.feature_limits_[0]).tolist(),
        "gamma": circuit.wiring.gamma[_carriers(circuit)].tolist(),
        "rectifiers": [circuit.wiring.pooled[[neuron]].indices.tolist() for neuron in _carriers(circuit)],
    }
