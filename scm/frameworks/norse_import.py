"""Describe a Norse module."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np

from scm.frameworks.norse_twin import simulate_norse
from scm.frameworks.sequences import run_sequence
from scm.frameworks.torch_imports import Tensor, nn, torch
from scm.frameworks.tracing import Tracer
from scm.network.description import SpikingNetwork
from scm.network.lowering import lower

_STEPS = 4


def from_norse(
    module: nn.Module, input_shape: Sequence[int], steps: int | None = None, classes: Sequence[Any] | None = None
) -> SpikingNetwork:
    """The network that `module` is in evaluation mode, for frames of `input_shape`. The module is left as it was.

    Give `steps` if the module has a number of steps built in. The result is checked against the module, in float64.
    """
    exact = _exact_copy(module)
    # A sample of usual size, and one strong enough to reach the output of most networks within a few steps.
    rng, shape = np.random.default_rng(0), (steps or _STEPS, *input_shape)
    frames = np.stack([rng.exponential(scale, shape) for scale in (0.5, 20)])
    x = torch.from_numpy(frames).transpose(0, 1).contiguous()
    with torch.no_grad():
        wanted = _run(exact, x)
        tracer = Tracer(exact, sample := x[:, :1].clone())
        with tracer:
            output = _run(exact, sample)
    if not (signals := tracer.signals(output)):
        raise ValueError(f"{type(module).__name__} cannot be imported: its output does not depend on the frames")
    last = signals[-1].node
    network = lower(tracer.input, last.inputs[0] if last.kind == "total" else last, steps, classes)
    activity = simulate_norse(network, frames)
    found = (activity.fired if network.readout in network.spiking else activity.drive).swapaxes(0, 1)
    if last.kind == "total":
        found = found.mean(axis=0) if last.settings["mean"] else found.sum(axis=0)
    found = found[-1] if len(signals) == 1 and last.kind != "total" else found
    if wanted.numel() != found.size or not np.allclose(wanted.reshape(found.shape), found, rtol=1e-6, atol=1e-9):
        raise ValueError(
            f"{type(module).__name__} cannot be imported: its layers alone do not give its output. "
            "It must take (T, N, ...) input, or one step and a state; start from rest; and draw no random numbers"
        )
    return network


def _exact_copy(module: nn.Module) -> nn.Module:
    """On the CPU and in float64. Norse's tuples of constants keep their type, as they do in the user's own runs."""
    tuples = (p for part in module.modules() if isinstance(p := getattr(part, "p", None), tuple))
    copies = {id(p): type(p)(*(v.detach().cpu().clone() if isinstance(v, Tensor) else v for v in p)) for p in tuples}
    return copy.deepcopy(module, copies).cpu().double().eval()


def _run(module: nn.Module, x: Tensor) -> Tensor:
    default = torch.get_default_dtype()
    torch.set_default_dtype(torch.float64)  # for the zeros that a module's loop starts from
    try:
        return run_sequence(module, x)
    except RuntimeError as error:
        raise ValueError(
            f"{type(module).__name__} fails on float64 input of shape {tuple(x.shape)}: {error}"
        ) from error
    finally:
        torch.set_default_dtype(default)
