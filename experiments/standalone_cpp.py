"""Export a spiking classifier as a C++ project, build it with make, run it, and compare it with the library."""

import subprocess
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_iris

from ifmp_brian import MarginSVC, export_project

X, y = load_iris(return_X_y=True)
model, new = MarginSVC(steps=10_000, random_state=0).fit(X[::2], y[::2]), X[1::2]

with tempfile.TemporaryDirectory() as folder:
    export_project(model, folder)
    np.savetxt(Path(folder, "samples.txt"), new)
    subprocess.run(["make", "-s"], cwd=folder, check=True)
    printed = subprocess.check_output(["./main", "--counts", "samples.txt"], cwd=folder, text=True)
labels, *counts = np.loadtxt(printed.splitlines(), dtype=int).T
library = model.simulate(new).spike_counts.T
print(f"{np.mean(labels == y[1::2]):.1%} right; {np.sum(counts != library)} counts differ from the library's")

figure, ax = plt.subplots(figsize=(9, 3.6), layout="constrained")
for name, standalone, wanted in zip(load_iris().target_names, counts, library, strict=True):
    (line,) = ax.plot(wanted, linewidth=1)
    ax.plot(standalone, ".", color=line.get_color(), label=name)
ax.set(xlabel="held-out flower", ylabel="output spikes", title="The standalone program (dots) and the library (lines)")
figure.legend(loc="outside right center")
figure.savefig("figures/standalone_cpp.png", dpi=80)
