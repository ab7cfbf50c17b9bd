"""The paper's ResNet-18 in Brian2 against Norse: python benchmarks/resnet_reimport.py DATA

DATA has raw recordings. The weights are random, with batch norm set from training recordings so that all layers fire.
"""

import os
import re
import sys
import time
from pathlib import Path

import torch

from scm import Framing, ResNet18, Split, count_mismatches, from_norse, load_split, simulate_norse, stream_brian2

framing, shape = Framing(steps=20, size=(32, 32)), (2, 32, 32)
training: Split = load_split(sys.argv[1], "train", limit=4, framing=framing)
frames = load_split(sys.argv[1], "test", limit=20, framing=training.framing).frames
torch.manual_seed(0)
module = ResNet18(shape)
for part in module.modules():
    part.momentum = 1.0
with torch.no_grad():
    module(torch.tensor(training.frames, dtype=torch.float32).transpose(0, 1))
network = from_norse(module, shape)

for name, count in (("First call, with compiling", 1), ("Then", len(frames))):
    start = time.perf_counter()
    activities = list(stream_brian2(network, frames[:count]))
    print(f"{name}: {(time.perf_counter() - start) / count:.2f} s a recording, with every spike recorded")
workers = " ".join(path.read_text() for path in Path(f"/proc/{os.getpid()}/task").glob("*/children")).split()
peaks = [int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) // 1024 for pid in workers]
print(f"Peak memory of each Brian2 process: {peaks} MB")

mismatched = spikes = rates = 0
for sample, activity in zip(frames, activities, strict=True):
    mismatched += count_mismatches(activity, simulate_norse(network, sample[None])).sum()
    spikes += sum(int(layer.sum()) for layer in activity.spikes)
    rates += torch.tensor([layer.mean() for layer in activity.spikes]) / len(frames)
print(f"{mismatched:,} of {spikes:,} spikes mismatched; {len(rates)} layers at {rates.min():.1%} to {rates.max():.1%}")
