"""The paper's neuron, with a fixed or a learned time constant."""

from scm.frameworks.surrogates import piecewise_leaky_relu, spike
from scm.frameworks.torch_imports import Tensor, nn, norse, torch

_box = norse.functional.leaky_integrator_box


class ParametricLIF(nn.Module):
    """The SCM paper's Eq. 1 and 2, for input x of shape (T, N, ...):

        u[t] = τ u[t-1] (1 - o[t-1]) + x[t];    o[t] = u[t] > 1;    τ = sigmoid(decay_logit)

    This is Norse's `LIFBoxCell` with `dt * tau_mem_inv = 1 - τ`, given `x / (1 - τ)`. τ starts at 1/2, and stays
    there unless `learn`.
    """

    def __init__(self, learn: bool = True) -> None:
        super().__init__()
        self.decay_logit = nn.Parameter(torch.zeros(()), requires_grad=learn)
        self.surrogate = piecewise_leaky_relu()

    @property
    def decay(self) -> Tensor:
        return torch.sigmoid(self.decay_logit)

    def forward(self, x: Tensor) -> Tensor:
        leak = 1 - self.decay
        zero, trains = leak.new_zeros(()), []
        membrane, parameters = zero, _box.LIBoxParameters(tau_mem_inv=leak, v_leak=zero)
        for current in x.to(leak.dtype) / leak:
            membrane, _ = _box.li_box_feed_forward_step(current, _box.LIBoxState(membrane), parameters, dt=1.0)
            trains.append(spike(membrane - 1, self.surrogate))
            membrane = norse.functional.reset.reset_value(trains[-1], membrane, zero, zero + 1)
        return torch.stack(trains)
