"""Run a Norse module over a whole sequence."""

import inspect

from scm.frameworks.parametric_lif import ParametricLIF
from scm.frameworks.torch_imports import Tensor, nn, norse, torch

_SEQUENTIAL = (norse.module.snn.SNN, norse.module.snn.SNNRecurrent, norse.Lift, ParametricLIF)


def run_sequence(module: nn.Module, x: Tensor) -> Tensor:
    """The output for (T, N, ...) input, from rest, by either of Norse's two conventions.

    A module of cells whose `forward` takes a state is called once for each step. Any other gets all steps at once.
    """
    takes_state = len(inspect.signature(module.forward).parameters) > 1
    if not takes_state or any(isinstance(part, _SEQUENTIAL) for part in module.modules()):
        output = module(x)
        return output[0] if isinstance(output, tuple) else output
    outputs, state = [], [None]
    for step in x:
        output, *state = module(step, *state)
        outputs.append(output)
    return torch.stack(outputs)
