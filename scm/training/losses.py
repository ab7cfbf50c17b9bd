"""The six losses of the paper's Table 2, for (T, N, classes) membrane potentials of a readout without memory."""

from scm.frameworks.surrogates import Surrogate, spike
from scm.frameworks.torch_imports import Tensor, nn

_TET_BALANCE = 1e-3  # the weight of TET's pull towards the threshold of 1
_SPIKEMAX_WINDOWS = 3
_SPIKEMAX_PRIOR = 0.1  # added to each count, so that a silent window has a likelihood


def loss_value(name: str, potential: Tensor, targets: Tensor, surrogate: Surrogate, smoothing: float = 0.0) -> Tensor:
    """The mean loss over N samples. `smoothing` softens the labels of the cross-entropies."""

    def entropy(logits: Tensor) -> Tensor:
        wanted = targets.expand(logits.shape[:-1]).flatten()
        return nn.functional.cross_entropy(logits.flatten(0, -2), wanted, label_smoothing=smoothing)

    def squared_error(output: Tensor) -> Tensor:
        return (output - nn.functional.one_hot(targets, output.shape[1])).square().sum(dim=1).mean()

    match name:
        case "ce":  # Eq. 3
            return entropy(potential.mean(dim=0))
        case "mse":  # Eq. 4
            return squared_error(potential.mean(dim=0))
        case "tet":
            return (1 - _TET_BALANCE) * entropy(potential) + _TET_BALANCE * (potential - 1).square().mean()
    spikes = spike(potential, surrogate)
    match name:
        case "srl":  # Eq. 5
            return squared_error(spikes.mean(dim=0))
        case "sce":  # Eq. 6
            return entropy(spikes.sum(dim=0))
        case "spikemax":  # the softmax of log counts is each class's share of a window's spikes
            windows = spikes.tensor_split(min(_SPIKEMAX_WINDOWS, len(spikes)))
            losses = [entropy((window.sum(dim=0) + _SPIKEMAX_PRIOR).log()) for window in windows]
            return sum(losses[1:], losses[0]) / len(losses)
    raise ValueError(f"there is no loss named {name!r}")
