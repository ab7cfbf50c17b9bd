"""Random changes to a batch's frames. Each moves all of a sample's events alike, and keeps counts whole."""

import math

from scm.frameworks.torch_imports import Tensor, nn, torch

# The largest shift, as a share of the frame; turn; change of size; and side of the erased square.
_SHIFT, _DEGREES, _ZOOM, _ERASED = 0.07, 12.0, 0.12, 0.3


def augment(frames: Tensor, kinds: tuple[str, ...]) -> Tensor:
    """Apply `kinds` of "shift", "turn", "zoom", "flip" and "erase" to real (N, T, C, H, W) frames."""
    samples, _, _, height, width = frames.shape

    def drawn(kind: str, largest: float) -> Tensor:
        return (2 * torch.rand(samples) - 1) * largest * (kind in kinds)

    angle, zoom = drawn("turn", math.radians(_DEGREES)), 1 + drawn("zoom", _ZOOM)
    cos, sin, mirror = zoom * angle.cos(), zoom * angle.sin(), torch.where(drawn("flip", 1) > 0, -1.0, 1.0)
    across = mirror * cos, -sin * height / width, drawn("shift", 2 * _SHIFT)
    down = mirror * sin * width / height, cos, drawn("shift", 2 * _SHIFT)
    matrices = torch.stack((*across, *down), dim=1).view(samples, 2, 3)
    grid = nn.functional.affine_grid(matrices, [samples, 1, height, width], align_corners=False)
    if "erase" in kinds:
        centre = torch.stack((drawn("erase", 1), drawn("erase", 1)), dim=1)[:, None, None]
        grid[(grid - centre).abs().amax(dim=-1) < _ERASED * torch.rand(samples, 1, 1)] = 2  # a place outside the frame
    moved = nn.functional.grid_sample(frames.flatten(1, 2), grid.to(frames.device), "nearest", align_corners=False)
    return moved.view(frames.shape)
