"""The runtime back end: Brian2's NumPy code, in this process."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

import numpy as np
from brian2.devices.device import RuntimeDevice

from ifmp_brian.host.garbage import set_aside
from ifmp_brian.runner.isolation import isolated
from ifmp_brian.runner.model import Batch, Model, Trial


def interpret(
    model: Model, shared: Mapping[str, np.ndarray], trials: Iterable[Trial | Batch]
) -> Iterator[dict[str, np.ndarray]]:
    device = RuntimeDevice()
    with isolated(device), _seeded(0):
        network = model.build()
        network.assign(shared)
        network.store()

    def run(trial: Trial) -> dict[str, np.ndarray]:
        # The caller's code runs between trials, so the globals are put back for each yield.
        with isolated(device), _seeded(trial.seed):
            network.restore()
            network.assign(trial.values)
            steps, done = trial.steps, 0
            while steps:
                with set_aside():  # Brian2 collects before each run, which beside torch outlasts a sample
                    network.run(steps * network.clock.dt, namespace={})
                if network.clock.timestep[:] != (done := done + steps):  # Brian2 answers Ctrl-C by stopping early
                    raise KeyboardInterrupt
                outputs = {name: network.variable(name).get_value().flatten() for name in model.outputs}
                steps = trial.more(outputs) if trial.more else 0
        return outputs

    for job in trials:
        if isinstance(job, Batch):
            results = list(map(run, job.trials()))
            yield {name: np.array([result[name] for result in results]) for name in model.outputs}
        else:
            yield run(job)


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """Brian2's NumPy code draws from NumPy's global generator, which is the user's too."""
    found = np.random.get_state()  # noqa: NPY002
    np.random.seed(seed)  # noqa: NPY002
    try:
        yield
    finally:
        np.random.set_state(found)  # noqa: NPY002
