"""The built-in backbones. Each maps (T, N, C, H, W) frames to (T, N, ...) features."""

import math
from collections.abc import Callable

from scm.frameworks.parametric_lif import ParametricLIF
from scm.frameworks.torch_imports import Tensor, checkpoint, nn, torch
from scm.training.fused import TYPES, fire_fused


def _each_step(operation: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    return operation(x.flatten(0, 1)).unflatten(0, x.shape[:2])


class Stage(nn.Module):
    """Convolution, batch norm and neurons. A `dense` stage's kernel covers its input."""

    fused = True  # whether the CPU runs batch norm and neurons as one operation, in place of Norse's step
    recomputes = False  # whether the backward pass works the membranes out again, as the fused one does

    def __init__(self, inputs: int, outputs: int, kernel: int | tuple[int, int], stride: int, learn: bool) -> None:
        super().__init__()
        self.dense = not isinstance(kernel, int)
        self.conv = nn.Conv2d(
            inputs, outputs, kernel, stride, kernel // 2 if isinstance(kernel, int) else 0, bias=False
        )
        self.conv.weight.data = self.conv.weight.data.contiguous(memory_format=torch.channels_last)
        self.norm = nn.BatchNorm2d(outputs)
        self.neurons = ParametricLIF(learn)

    def forward(self, x: Tensor, shortcut: Tensor | None = None) -> Tensor:
        if self.fused and x.is_cpu and x.dtype in TYPES:
            current = _each_step(self._product if self.dense else self._convolve, x)
            return fire_fused(current, self.norm, shortcut, self.neurons.decay, self.neurons.surrogate)
        current = _each_step(lambda frames: self.norm(self.conv(frames)), x)
        current = current if shortcut is None else current + shortcut
        if self.recomputes and current.requires_grad:
            return checkpoint(self.neurons, current, use_reentrant=False, preserve_rng_state=False)
        return self.neurons(current)

    def _convolve(self, x: Tensor) -> Tensor:
        kind = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else x.dtype
        return self.conv(x.to(kind, memory_format=torch.channels_last))

    def _product(self, x: Tensor) -> Tensor:
        """The dense convolution as a matrix product, which is far quicker."""
        rows, weight = (tensor.movedim(1, -1).flatten(1) for tensor in (x, self.conv.weight))
        return nn.functional.linear(rows, weight)[:, :, None, None]


def compact(input_shape: tuple[int, ...], learn: bool, scale: int = 1) -> nn.Module:
    """Convolutions that halve the image until it is at most 5 pixels across, then a dense layer."""
    channels, height, width = input_shape
    stages: list[Stage] = []
    while not stages or max(height, width) > 5:
        outputs, kernel = (min(2 * channels, 64 * scale), 3) if stages else (16 * scale, 5)
        stages.append(Stage(channels, outputs, kernel, 2, learn))
        channels, height, width = outputs, math.ceil(height / 2), math.ceil(width / 2)
    return nn.Sequential(*stages, Stage(channels, 256 * scale, (height, width), 1, learn))


class ResidualBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int, learn: bool) -> None:
        super().__init__()
        self.first, self.second = Stage(inputs, outputs, 3, stride, learn), Stage(outputs, outputs, 3, 1, learn)
        self.shortcut = nn.Sequential()
        if inputs != outputs:
            self.shortcut.extend([nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs)])

    def forward(self, x: Tensor) -> Tensor:
        return self.second(self.first(x), _each_step(self.shortcut, x))


class ResNet18(nn.Module):
    """The paper's: a 3×3 first convolution, no max-pooling, and stride 1 at conv3_1. It gives 512 pooled rates."""

    def __init__(self, input_shape: tuple[int, ...], learn: bool = True) -> None:
        super().__init__()
        self.stem, self.blocks, inputs = Stage(input_shape[0], 64, 3, 1, learn), nn.Sequential(), 64
        for outputs, stride in ((64, 1), (128, 1), (256, 2), (512, 2)):
            self.blocks.append(ResidualBlock(inputs, outputs, stride, learn))
            self.blocks.append(ResidualBlock(outputs, outputs, 1, learn))
            inputs = outputs
        self.pool = nn.AdaptiveAvgPool2d(1)
        for stage in self.modules():
            if isinstance(stage, Stage):
                stage.recomputes = True  # kept, they would be half of the memory that training takes

    def forward(self, x: Tensor) -> Tensor:
        return _each_step(self.pool, self.blocks(self.stem(x)))


def use_engine(module: nn.Module, engine: str) -> None:
    for stage in module.modules():
        if isinstance(stage, Stage):
            stage.fused = engine == "fused"


def is_built_in(module: nn.Module) -> bool:
    return any(isinstance(part, Stage) for part in module.modules())


BUILT_IN: dict[str, Callable[[tuple[int, ...], bool], nn.Module]] = {
    "compact": compact,
    "wide": lambda input_shape, learn: compact(input_shape, learn, scale=2),
    "resnet18": ResNet18,
}
