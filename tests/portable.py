"""Exported projects give the same lines with clang, on 64-bit ARM, and on an x86-64 processor without AVX.

`make test-portable` runs this. On Debian it needs clang, g++-aarch64-linux-gnu and qemu-user.
"""

import subprocess
import tempfile
from pathlib import Path

import numpy as np

import ifmp_brian
import scm

BUILDS = {
    "g++": ([], []),
    "g++, run without AVX": (None, ["qemu-x86_64", "-cpu", "core2duo"]),
    "clang": (["CXX=clang++"], []),
    "64-bit ARM": (["CXX=aarch64-linux-gnu-g++"], ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]),
}


def check(project: Path, samples: np.ndarray) -> None:
    text, printed = "\n".join(" ".join(map(repr, row.ravel().tolist())) for row in samples), set()
    for name, (options, emulator) in BUILDS.items():
        for target in () if options is None else ("clean", "main"):
            subprocess.run(["make", "-s", "-j2", "-C", project, *options, target], check=True)
        printed.add(
            subprocess.check_output([*emulator, project / "main", "--counts", "--costs"], input=text, text=True)
        )
        assert len(printed) == 1, f"{project.name} differs with {name}: {printed}"
    assert len(set(printed.pop().splitlines())) == len(samples)
    print(f"{project.name}: the same with {'; '.join(BUILDS)}")


rng = np.random.default_rng(0)
chip = ifmp_brian.Chip(weight_bits=6, membrane_bits=12, threshold_mismatch=0.05, membrane_noise=0.002, spike_loss=0.01)
layers = (
    scm.Layer(rng.normal(0.1, 0.5, (16, 2, 3, 3)), 0.0),
    scm.Layer(rng.normal(0.03, 0.4, (100, 16, 3, 3)), 0.0, synaptic_leak=0.5),
    scm.Layer(rng.normal(0, 0.2, (70, 100, 3, 3)), 0.0, padding=1),
    scm.Layer(np.ones((70, 1, 2, 2)), 0.0, 2, neuron=scm.Relay(), groups=70, maximum=True),
    scm.Layer(rng.normal(0, 0.3, (80, 70, 2, 2)), 0.0),
    scm.readout_layer(rng.normal(size=(3, 80)), np.zeros(3), (80, 1, 1)),
)
network, frames = scm.SpikingNetwork((2, 8, 8), 12, layers, ("a", "b", "c")), rng.poisson(0.5, (3, 12, 2, 8, 8))
hidden = ifmp_brian.margin(ifmp_brian.inputs(4) + rng.normal(0, 0.3, (5, 4)), 0.5)
circuit = ifmp_brian.Circuit(ifmp_brian.margin(rng.normal(0, 0.3, (2, 5)) - 2 * hidden, 0.4))
with tempfile.TemporaryDirectory() as scratch:
    for name, each in (("network", None), ("network on a chip", chip)):
        scm.export_project(network, Path(scratch, name), chip=each)
        check(Path(scratch, name), frames)
    for name, coding, each in (("rates", "poisson", chip), ("times", "time", None), ("times on a chip", "time", chip)):
        ifmp_brian.export_project(circuit, Path(scratch, name), coding=coding, chip=each)
        check(Path(scratch, name), rng.random((3, 4)))
