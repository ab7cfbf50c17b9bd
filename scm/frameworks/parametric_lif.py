"""Neurons whose time constants are learned: the paper's, and an adaptive one."""

from collections.abc import Callable, Iterator

from scm.frameworks.surrogates import piecewise_leaky_relu, spike
from scm.frameworks.torch_imports import Tensor, nn, norse, torch

_box, _reset = norse.functional.leaky_integrator_box, norse.functional.reset
_LARGEST_LOGIT = 9.0  # a time constant of 8,100 steps; nearer 1, float32 loses the leak


def _leaky(decay: Tensor) -> Callable[[Tensor, Tensor], Tensor]:
    """The step `decay * membrane + current`, as Norse takes it."""
    leak = 1 - decay
    parameters = _box.LIBoxParameters(tau_mem_inv=leak, v_leak=leak.new_zeros(()))

    def step(membrane: Tensor, current: Tensor) -> Tensor:
        return _box.li_box_feed_forward_step(current / leak, _box.LIBoxState(membrane), parameters, dt=1.0)[0]

    return step


def _logit(share: Tensor | float, learn: bool = True) -> nn.Parameter:
    return nn.Parameter(torch.as_tensor(share).logit().to(torch.get_default_dtype()), requires_grad=learn)


def _share(logit: Tensor) -> Tensor:
    return torch.sigmoid(logit.clamp(max=_LARGEST_LOGIT))


class ParametricLIF(nn.Module):
    """The SCM paper's Eq. 1 and 2, for input x of shape (T, N, channels, ...):

        u[t] = τ u[t-1] (1 - o[t-1]) + x[t];    o[t] = u[t] > 1;    τ = sigmoid(decay_logit)

    This is Norse's `LIFBoxCell` with `dt * tau_mem_inv = 1 - τ`, given `x / (1 - τ)`. τ starts at `decay`, one number
    or one for each channel, and stays there unless `learn`.
    """

    def __init__(self, learn: bool = True, decay: Tensor | float = 0.5) -> None:
        super().__init__()
        self.decay_logit = _logit(decay, learn)
        self.surrogate = piecewise_leaky_relu()

    @property
    def decay(self) -> Tensor:
        return _share(self.decay_logit)

    @property
    def constants(self) -> Tensor:
        """A row for each constant, with one value or one for each channel."""
        return self.decay.reshape(1, -1)

    def forward(self, x: Tensor) -> Tensor:
        constants = self.constants
        by_channel = constants.reshape(len(constants), -1, *[1] * (x.ndim - 3))
        return torch.stack(list(self._fire(x.to(constants.dtype), *by_channel)))

    def _fire(self, x: Tensor, *constants: Tensor) -> Iterator[Tensor]:
        charge = _leaky(*constants)
        membrane = zero = x.new_zeros(())
        for current in x:
            membrane = charge(membrane, current)
            yield (spikes := spike(membrane - 1, self.surrogate))
            membrane = _reset.reset_value(spikes, membrane, zero, zero + 1)


class ParametricAdLIF(ParametricLIF):
    """A neuron with an adaptation current w that follows its membrane, and so lets it resonate:

        r = u[t-1] - o[t-1];    w[t] = β w[t-1] + a r;    u[t] = τ r + x[t] - w[t];    o[t] = u[t] > 1

    τ, β and a start at `decay`, `adaptation_decay` and `coupling`, one for each channel, and are learned within 0 and
    1. Since u takes the new w, it is stable for all of these.
    """

    def __init__(self, decay: Tensor, adaptation_decay: Tensor, coupling: Tensor) -> None:
        super().__init__(decay=decay)
        self.adaptation_logit, self.coupling_logit = _logit(adaptation_decay), _logit(coupling)

    @property
    def constants(self) -> Tensor:
        return _share(torch.stack((self.decay_logit, self.adaptation_logit, self.coupling_logit)))

    def _fire(self, x: Tensor, *constants: Tensor) -> Iterator[Tensor]:
        decay, adaptation_decay, coupling = constants
        charge, adapt = _leaky(decay), _leaky(adaptation_decay)
        membrane = adaptation = zero = x.new_zeros(())
        for current in x:
            adaptation = adapt(adaptation, coupling * membrane)
            membrane = charge(membrane, current - adaptation)
            yield (spikes := spike(membrane - 1, self.surrogate))
            membrane = _reset.reset_subtract(spikes, membrane, zero, zero + 1)
