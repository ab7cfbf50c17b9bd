"""The one runner: it compiles, caches and runs Brian2 models, and alone touches Brian2's global state."""

from ifmp_brian.runner.model import Alter, Buffer, Model, StepNetwork, Trial, numpy_target, spike_steps, trial_seed
from ifmp_brian.runner.project import Port, write_project
from ifmp_brian.runner.trials import BACKENDS, run_trials

__all__ = [
    "BACKENDS",
    "Alter",
    "Buffer",
    "Model",
    "Port",
    "StepNetwork",
    "Trial",
    "numpy_target",
    "run_trials",
    "spike_steps",
    "trial_seed",
    "write_project",
]
