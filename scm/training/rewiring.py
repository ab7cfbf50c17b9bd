"""Gradient Rewiring (Chen et al., IJCAI 2021): training that prunes synapses and grows them back."""

import math
from collections.abc import Sequence

from scm.frameworks.torch_imports import Tensor, torch


class Rewiring:
    """Each weight is `sign * max(strength, 0)`, with the sign that it starts with.

    The strength follows the weight's gradient even while it is negative, so a pruned synapse can return. A Laplace
    prior of scale `1 / penalty`, with the share `sparsity` (from 1/2) of its mass below 0, pulls at it too.
    """

    def __init__(self, weights: Sequence[Tensor], penalty: float = 0.01, sparsity: float = 0.8) -> None:
        self.weights, self.penalty = weights, penalty
        self.centre = math.log(2 - 2 * sparsity) / penalty
        self.signs = [torch.where(weight < 0, -1.0, 1.0) for weight in weights]
        self.strengths = [weight.detach().abs() for weight in weights]

    def step(self, optimizer: torch.optim.Optimizer) -> None:
        """Take the optimiser's step on the strengths, in place of the weights."""
        synapses = list(zip(self.weights, self.signs, self.strengths, strict=True))
        for weight, sign, strength in synapses:
            weight.data.copy_(sign * strength)
        optimizer.step()
        pull = optimizer.param_groups[0]["lr"] * self.penalty
        for weight, sign, strength in synapses:
            strength.copy_(sign * weight.data - pull * torch.sign(strength - self.centre))
            weight.data.copy_(sign * strength.relu())
