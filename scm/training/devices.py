"""What torch leaves undone when a Norse module runs on a GPU."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from scm.frameworks.torch_imports import Tensor, nn, torch


def device_of(module: nn.Module) -> torch.device:
    return next((tensor.device for tensor in (*module.parameters(), *module.buffers())), torch.device("cpu"))


def move(module: nn.Module, device: torch.device) -> None:
    """`module.to(device)`, and the tensors that it overlooks: plain attributes, and Norse's tuples of constants."""
    for part in module.to(device).modules():
        trained = dict(part.named_parameters(recurse=False))  # with a tuple's own, which `Classifier` registers
        for name, value in list(vars(part).items()):
            if isinstance(value, Tensor):
                setattr(part, name, value.to(device))
            elif isinstance(value, tuple) and (fields := getattr(value, "_fields", ())):
                moved = (v.to(device) if isinstance(v, Tensor) else v for v in value)
                setattr(part, name, type(value)(*map(trained.get, fields, moved)))


@contextmanager
def full_precision() -> Iterator[None]:
    """Keep float32 whole. By default cuDNN rounds it to 10 bits, which fires spikes that Brian2 would not."""
    backends: Any = torch.backends
    cudnn, mkldnn = backends.cudnn, backends.mkldnn
    found = [
        (kind, kind.fp32_precision)
        for kind in (cudnn.conv, cudnn.rnn, backends.cuda.matmul, mkldnn.conv, mkldnn.matmul)
    ]
    try:
        cudnn.allow_tf32 = False  # torch wants this older switch to agree with the newer ones
        for kind, _ in found:
            kind.fp32_precision = "ieee"
        yield
    finally:
        cudnn.allow_tf32 = found[0][1] == "tf32"
        for kind, precision in found:
            kind.fp32_precision = precision
