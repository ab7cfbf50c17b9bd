"""Run a model's trials on a back end."""

import itertools
from collections.abc import Generator, Iterable, Mapping

import numpy as np

from ifmp_brian.host.cores import core_count
from ifmp_brian.host.requirements import import_brian2
from ifmp_brian.runner.cache import load_program
from ifmp_brian.runner.model import Batch, Model, Trial
from ifmp_brian.validation import check_choice

BACKENDS = ("cpp", "runtime", "cuda")


def run_trials(
    model: Model, shared: Mapping[str, np.ndarray], trials: Iterable[Trial | Batch], backend: str = "cpp"
) -> Generator[dict[str, np.ndarray], None, None]:
    """Yield the model's outputs, as flat arrays, for each trial in turn, or their rows for each batch.

    `shared` holds the values common to all trials, such as weights. Every trial sets the same names.
    Neither values nor step counts are compiled in. Closing the generator ends the trials that are under way.
    """
    check_choice("backend", backend, BACKENDS)
    if backend == "runtime":
        import_brian2()
        from ifmp_brian.runner.runtime import interpret

        yield from interpret(model, shared, trials)
        return
    remaining = iter(trials)
    if first := next(remaining, None):
        program = load_program(model, backend, tuple({**shared, **first.values}))
        from ifmp_brian.runner.workers import run_program  # which needs POSIX, as nothing above does

        processes = 1 if backend == "cuda" else core_count()
        shared = {name: array for name, array in shared.items() if name not in first.values}
        yield from run_program(program, shared, itertools.chain([first], remaining), processes)
