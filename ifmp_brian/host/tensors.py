"""Arrays and threads from torch, without importing it."""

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


def share_torchs_threads() -> int:
    """Give Numba's parallel loops as many threads as torch has, and return that number.

    Both use one OpenMP pool. Threads of our own would compete with that pool's, which spin while they wait.
    """
    import numba

    torch = sys.modules["torch"]
    wanted = torch.get_num_threads()
    numba.set_num_threads(threads := min(wanted, numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]
    if torch.get_num_threads() != wanted:  # Numba's first use resets the pool
        torch.set_num_threads(wanted)
    return threads
