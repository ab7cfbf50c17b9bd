"""Arrays from torch, without importing it."""

import sys
from typing import Any

import numpy as np


def as_numpy(values: Any) -> np.ndarray:
    """`values` as an array. A torch tensor may be on any device, need gradients, or have a type that NumPy lacks."""
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(values, torch.Tensor):
        narrow = values.is_floating_point() and values.element_size() < 4
        return (values.detach().float() if narrow else values).numpy(force=True)
    return values if isinstance(values, np.memmap) else np.asarray(values)
