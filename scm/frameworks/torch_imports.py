"""torch and Norse, which the `dvs` extra installs. Import them from here, for a plain error without it."""

import warnings

from ifmp_brian.host.requirements import require_extra

require_extra("dvs", "torch", "norse")

import torch  # noqa: E402
from torch import Tensor, nn  # noqa: E402
from torch.utils.checkpoint import checkpoint  # noqa: E402

with warnings.catch_warnings():
    warnings.filterwarnings("ignore", "`torch.jit.script` is deprecated")
    import norse.torch as norse

__all__ = ["Tensor", "checkpoint", "nn", "norse", "torch"]
