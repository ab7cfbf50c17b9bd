"""Time each feature through each interface, on an input and on ten times that input: `growth.py [TEXT]`.

It shows what grows faster than its input, and which interface lags behind the others. Each time is the best of three
calls after a first. Tables, recordings and networks are simulated, and of other shapes than the speed benchmarks'.
"""

import subprocess
import sys
import tempfile
import timeit
import warnings
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import h5py
import numpy as np
import openpyxl
import snntorch
import torch
from sklearn.datasets import make_classification

import ifmp_brian as ifmp
import scm
from ifmp_brian.tables.table import read_training_table

Call = Callable[[], object]
SCRATCH = tempfile.TemporaryDirectory()
FOLDER, RNG = Path(SCRATCH.name), np.random.default_rng(0)
CHIP = ifmp.Chip(weight_bits=6, weight_mismatch=0.05, threshold_mismatch=0.05)
(FOLDER / "chip.toml").write_text("".join(f"{name} = {value}\n" for name, value in CHIP.settings().items() if value))


def table(rows: int) -> tuple[np.ndarray, np.ndarray]:
    X, y = make_classification(100_000, 17, n_informative=8, n_classes=5, class_sep=2, random_state=2)
    return X[:rows], y[:rows]


def frames(samples: int) -> tuple[np.ndarray, np.ndarray]:
    return RNG.poisson(0.1, (samples, 14, 2, 20, 24)).astype(np.uint8), np.arange(samples) % 6


def events(count: int) -> dict[str, np.ndarray]:
    x, y, p = RNG.integers([24, 20, 2], size=(count, 3)).T
    return {"t": np.cumsum(RNG.integers(40, size=count)), "x": x, "y": y, "p": p}


def module(width: int = 12) -> torch.nn.Module:
    torch.manual_seed(0)
    cell, nn = partial(snntorch.Leaky, 0.8, 0.3, init_hidden=True), torch.nn
    first = nn.Conv2d(2, width, 3, padding=1), nn.MaxPool2d(2), cell()
    return nn.Sequential(*first, nn.Conv2d(width, 24, 3), cell(), nn.Flatten(), nn.Linear(24 * 80, 6), cell())


@cache
def network() -> scm.SpikingNetwork:
    (imported := scm.from_snntorch(module(), (2, 20, 24), 14)).save(FOLDER / "run")
    return imported


@cache
def classifier() -> ifmp.MarginSVC:
    ifmp.save_model(model := ifmp.MarginSVC(40, random_state=0).fit(*table(1000)), FOLDER / "model.npz")
    return model


def circuit(units: int) -> ifmp.Circuit:
    return ifmp.Circuit(ifmp.margin(ifmp.inputs(30) + RNG.normal(0, 0.2, (units, 30)), 0.5))


def run(*command: object) -> Call:
    return partial(subprocess.run, list(map(str, command)), cwd=FOLDER, check=True, capture_output=True)


def read_table(suffix: str, rows: int) -> Call:
    path, lines = FOLDER / f"table{suffix}", [[*"abcdefghijklmnopqy"], *np.column_stack(table(rows)).tolist()]
    if suffix == ".xlsx":
        book = openpyxl.Workbook()
        for line in lines:
            book.active.append(line)
        book.save(path)
    else:
        text = "\n".join(";".join(map(str, line)) for line in lines)
        path.write_text(text.replace(".", ",") if suffix == ".txt" else text.replace(";", ","))
    return partial(read_training_table, path, "y")


def read_events(suffix: str, count: int) -> Call:
    path, fields = FOLDER / f"events{suffix}", events(count)
    if suffix == ".h5":
        with h5py.File(path, "w") as file:
            file.update({f"events/{name}": values for name, values in fields.items()})
    else:
        np.savetxt(path, np.column_stack(list(fields.values())), "%d", ",", header="t,x,y,p", comments="")
    return partial(scm.read_recording, path, scm.EventLayout(time_unit="us"))


def classify_rows(interface: str, coding: str, chip: bool, rows: int) -> Call:
    model, X, own = classifier(), table(rows)[0], CHIP if chip else None
    np.savetxt(FOLDER / "rows.csv", X, delimiter=",")
    if interface == "Python":
        return partial(model.simulate, X, coding=coding, chip=own)
    if interface == "command":
        options = "--coding", coding, "--costs", *["--chip", "chip.toml"] * chip
        return run(Path(sys.executable).with_name("ifmp"), "predict", "model.npz", "rows.csv", *options)
    return run(project(model, coding=coding, chip=own), "--costs", FOLDER / "rows.csv")


def classify_frames(interface: str, costs: bool, samples: int) -> Call:
    model, shown = network(), frames(samples)[0]
    if interface == "Python":
        return lambda: scm.simulate_brian2(model, shown).costs if costs else scm.respond_brian2(model, shown)
    if interface == "program":
        np.save(FOLDER / "frames.npy", shown)
        return run(project(model), *["--costs"] * costs, FOLDER / "frames.npy")
    folder = Path(tempfile.mkdtemp(dir=FOLDER))
    for n in range(samples):
        np.save(folder / f"{n}.npy", np.rec.fromarrays(list(events(1340).values()), names="t,x,y,p"))
    options = "--steps", 14, "--time-unit", "us", *["--costs"] * costs
    return run(Path(sys.executable).with_name("scm"), "predict", "run", folder, *options)


@cache
def project(model: object, **options: object) -> Path:
    folder = Path(tempfile.mkdtemp(dir=FOLDER))
    (scm if isinstance(model, scm.SpikingNetwork) else ifmp).export_project(model, folder, **options)
    run("make", "-j2", "-C", folder, "ARCH=-march=native")()
    return folder / "main"


def own_equations(samples: int) -> Call:
    equations = "dv/dt = (drive - v - u) / (3*ms) : 1\ndu/dt = (0.3*v - u) / (20*ms) : 1"
    hidden = scm.Layer(RNG.normal(0, 0.6, (9, 2, 3, 3)), 0, neuron=scm.EquationNeuron(equations, "v > 0.2", "v = 0"))
    last = scm.readout_layer(RNG.normal(size=(6, 9 * 18 * 22)), np.zeros(6), (9, 18, 22))
    model = scm.SpikingNetwork((2, 20, 24), 14, (hidden, last), tuple("012345"))
    return partial(scm.respond_brian2, model, frames(samples)[0])


def deep(method: str, samples: int) -> Call:
    images, labels = RNG.random((samples, 1, 12, 14)), np.arange(samples) % 4
    model = ifmp.MarginNetwork(epochs=1, random_state=0)
    return (
        partial(model.fit, images, labels) if method == "fit" else partial(model.fit(images, labels).simulate, images)
    )


SWEEP = {"field": "weight_mismatch", "values": [0.1], "chips": 3, "by_layer": False}
# Feature, interface, unit, the smaller size, and what makes the call for a size.
ROWS: list[tuple[str, str, str, int, Callable[[int], Call]]] = [
    ("Read a CSV table", "Python", "rows", 10_000, partial(read_table, ".csv")),
    ("Read decimal commas", "Python", "rows", 5_000, partial(read_table, ".txt")),
    ("Read a workbook", "Python", "rows", 1_000, partial(read_table, ".xlsx")),
    ("Read text events", "Python", "events", 100_000, partial(read_events, ".csv")),
    ("Read HDF5 events", "Python", "events", 500_000, partial(read_events, ".h5")),
    *(
        (f"Classify rows, {title}", interface, "rows", size, partial(classify_rows, interface, coding, chip))
        for title, coding, chip, size in (
            ("Poisson", "poisson", False, 15),
            ("time", "time", False, 500),
            ("time, on a chip", "time", True, 500),
        )
        for interface in ("Python", "command", "program")
    ),
    *(
        (f"Classify frames{', with costs' * costs}", each, "samples", 200, partial(classify_frames, each, costs))
        for costs in (False, True)
        for each in ("Python", "command", "program")
    ),
    ("Your own equations", "Python", "samples", 200, own_equations),
    ("An altered circuit", "Python", "samples", 20, lambda n: partial(
        ifmp.IFMP().simulate, RNG.uniform(0.3, 0.8, (n, 3)), alter=lambda _: None)),
    ("Save a circuit", "Python", "units", 300, lambda n: partial(ifmp.save_model, circuit(n), FOLDER / "circuit.npz")),
    ("Write a netlist", "Python", "units", 300, lambda n: partial(
        ifmp.write_netlist, circuit(n), FOLDER / "netlist", force=True)),
    ("Export a circuit", "Python", "units", 300, lambda n: partial(
        ifmp.export_project, circuit(n), FOLDER / "project", force=True)),
    ("Import a module", "Python", "channels", 12, lambda n: partial(scm.from_snntorch, module(n), (2, 20, 24), 14)),
    ("Evaluate", "Python", "samples", 60, lambda n: partial(scm.evaluate, network(), frames(n))),
    ("Evaluate against its source", "Python", "samples", 60, lambda n: partial(
        scm.evaluate, network(), frames(n), source=module())),
    ("Fit a readout", "Python", "samples", 120, lambda n: partial(scm.fit_readout, network(), frames(n))),
    ("Train an epoch", "Python", "samples", 200, lambda n: partial(scm.train, frames(n), 1)),
    ("Train an epoch for a chip", "Python", "samples", 120, lambda n: partial(scm.train, frames(n), 1, chip=CHIP)),
    ("Sweep a network's chips", "Python", "samples", 100, lambda n: partial(
        scm.sweep_chips, network(), frames(n), **SWEEP)),
    ("Calibrate a classifier", "Python", "rows", 200, lambda n: partial(
        classifier().calibrate, *table(n), CHIP, "time")),
    ("`MarginSVR.fit`", "Python", "rows", 500, lambda n: partial(ifmp.MarginSVR(40).fit, table(n)[0], RNG.random(n))),
    ("`MarginNetwork.fit`", "Python", "images", 300, partial(deep, "fit")),
    ("`MarginNetwork.simulate`", "Python", "images", 20, partial(deep, "simulate")),
]  # fmt: skip


def seconds(call: Call) -> float:
    call()
    return min(timeit.repeat(call, "import gc; gc.enable()", number=1, repeat=3))


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # nothing can be learned from these data
    print("| Feature | Interface | Input | Time, s | For ten times that | Growth |\n" + "| --- " * 6 + "|")
    for feature, interface, unit, size, make in ROWS:
        if "".join(sys.argv[1:]) in f"{feature} {interface}":
            small, large = (seconds(make(n)) for n in (size, 10 * size))
            print(f"| {feature} | {interface} | {size:,} {unit} | {small:.2g} | {large:.2g} | {large / small:.1f}× |")
