"""A backbone with the linear head that trains it, and that a readout may later replace."""

from collections.abc import Mapping

import numpy as np

from scm.frameworks.norse_cells import NORSE
from scm.frameworks.sequences import Calling, callings
from scm.frameworks.torch_imports import Tensor, nn, torch
from scm.training.augmentation import augment
from scm.training.devices import device_of, move


def as_input(frames: np.ndarray, device: torch.device, kinds: tuple[str, ...] = ()) -> Tensor:
    """(N, T, ...) counts as float32 (T, N, ...), after `kinds` of augmentation."""
    batch = torch.from_numpy(np.array(frames, np.float32)).to(device)
    return (augment(batch, kinds) if kinds else batch).transpose(0, 1).contiguous()


class Classifier(nn.Module):
    def __init__(
        self,
        backbone: nn.Module,
        sample_shape: tuple[int, ...],
        classes: int,
        dropout: float = 0.0,
        calling: Calling | None = None,
    ) -> None:
        super().__init__()
        self.backbone, self.dropout, self.calling = backbone, dropout, calling or callings(backbone, NORSE)[0]
        # Norse keeps a cell's constants in a tuple, where torch would neither train nor save a Parameter.
        for cell in backbone.modules():
            constants = getattr(cell, "p", None)
            for name in getattr(constants, "_fields", ()):
                if isinstance(value := getattr(constants, name), nn.Parameter):
                    cell.register_parameter(name, value)
        (steps, *shape), device = sample_shape, device_of(backbone)
        move(backbone, device)
        with torch.no_grad():
            output = self.calling.features(backbone.eval(), torch.zeros(steps, 2, *shape, device=device))
        if output.ndim < 3 or output.shape[:2] != (steps, 2):
            raise ValueError(f"a backbone must give (T, N, ...) features, but gave {output.shape} for T {steps}, N 2")
        self.head = nn.Linear(output[0, 0].numel(), classes).to(device)

    def features(self, x: Tensor) -> Tensor:
        return self.calling.features(self.backbone, x).flatten(2)

    def forward(self, x: Tensor) -> Tensor:
        features = self.features(x)
        with torch.autocast("cuda" if x.is_cuda else "cpu", enabled=False):
            features = features.to(self.head.weight.dtype)
            if self.dropout:  # of whole neurons: single spikes would average out over the steps
                features = features * nn.functional.dropout(torch.ones_like(features[0]), self.dropout, self.training)
            return self.head(features)

    def synapses(self) -> list[Tensor]:
        """The weights, first layer first, without biases, scales and time constants."""
        return [parameter for parameter in self.parameters() if parameter.ndim > 1]

    def start_from(self, weights: Mapping[str, Tensor]) -> None:
        """Take earlier weights. The first layer and the head stay as they are if other data gave them other sizes."""
        own = self.state_dict()
        first = next(name for name, value in own.items() if value.ndim > 1)
        unlike = {name for name in own.keys() & weights.keys() if own[name].shape != weights[name].shape}
        if wrong := (own.keys() ^ weights.keys()) | (unlike - {first, "head.weight", "head.bias"}):
            raise ValueError(f"the earlier weights are of another backbone or frame size: {min(wrong)} does not fit")
        self.load_state_dict({name: own[name] if name in unlike else weights[name] for name in own})
