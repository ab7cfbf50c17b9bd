"""The processes that train together under torchrun, or the one process that trains alone."""

import importlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from ifmp_brian.validation import check_choice
from scm.frameworks.torch_imports import nn, torch
from scm.readout.ranks import gather


@dataclass(frozen=True)
class Team:
    device: torch.device
    rank: int = 0
    size: int = 1

    def share(self, items: np.ndarray) -> np.ndarray:
        """This process's part of `items`. The parts follow each other in the order of rank."""
        return np.array_split(items, self.size)[self.rank]

    def gather(self, value: Any) -> list[Any]:
        """Every process's `value`, in the order of rank."""
        return gather(value, self.size > 1)

    def parallel(self, model: nn.Module) -> nn.Module:
        """`model`, averaging its gradients over the team."""
        return nn.parallel.DistributedDataParallel(model) if self.size > 1 else model

    def agree_on_buffers(self, model: nn.Module) -> None:
        """Each process's batch norm sees its own samples. All take the first one's statistics."""
        for buffer in model.buffers() if self.size > 1 else ():
            torch.distributed.broadcast(buffer, 0)


@contextmanager
def assemble(device: str) -> Iterator[Team]:
    """Join the process group that torchrun describes, if any, and leave it afterwards."""
    check_choice("device", device, ("cpu", "cuda"))
    place = torch.device("cpu")
    if device == "cuda":
        if not torch.cuda.is_available():
            raise RuntimeError("torch finds no CUDA GPU: train with the device cpu")
        place = torch.device("cuda", int(os.environ.get("LOCAL_RANK", torch.cuda.current_device())))
        torch.cuda.set_device(place)
    group = torch.distributed
    joining = not group.is_initialized() and int(os.environ.get("WORLD_SIZE", 1)) > 1 and "RANK" in os.environ
    if joining:
        # DistributedDataParallel imports this, whose default arguments would then hold the group for good. Its threads
        # would run on into Python's shutdown, and now and then abort the process.
        importlib.import_module("torch.distributed.nn")
        group.init_process_group("cpu:gloo,cuda:nccl" if device == "cuda" else "gloo")
    try:
        yield Team(place, group.get_rank(), group.get_world_size()) if group.is_initialized() else Team(place)
    finally:
        if joining:
            group.destroy_process_group()
