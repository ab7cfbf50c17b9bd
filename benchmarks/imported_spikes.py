"""Full-size networks in Brian2 against their own framework: python benchmarks/imported_spikes.py [WORD of a name]

The networks are those of the tests. Their weights are random, and strengthened until every layer fires on the two
simulated samples. The exit status is 1 if a spike differs or a layer is silent.
"""

import sys
import time
from pathlib import Path

import numpy as np

from scm import simulate_brian2

sys.path.append(str(Path(__file__).parents[1] / "tests/scm/import"))

from published import NETWORKS, published

print("| Network | Frames | Spiking layers | Neurons active in a step | Spikes | Mismatched | Import, s |")
print("| --- " * 7 + "|")
sound = True
for name in (name for name in NETWORKS if all(word in name for word in sys.argv[1:])):
    case = published(name, whole=True).enliven()
    start = time.perf_counter()
    network = case.imported()
    seconds = time.perf_counter() - start
    ours, theirs = simulate_brian2(network, case.frames).spikes, case.run()[0]
    mismatched = sum(int(np.abs(a.reshape(b.shape) - b).sum()) for a, b in zip(ours, theirs, strict=True))
    rates, shape = [100 * np.mean(layer != 0) for layer in theirs], "×".join(map(str, case.frames.shape[1:]))
    cells = name, shape, len(rates), f"{min(rates):.0f} to {max(rates):.0f} %", f"{int(sum(map(np.sum, theirs))):,}"
    print("|", " | ".join(map(str, (*cells, mismatched, f"{seconds:.1f}"))), "|", flush=True)
    sound &= not mismatched and min(rates) > 0
sys.exit(not sound)
