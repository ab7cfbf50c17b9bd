"""Seeded random networks of each framework's neurons, and of all the layers that go between them."""

import numpy as np
import sinabs.layers as sl
import torch
from cells import CELLS
from spikingjelly.activation_based import functional, layer
from tools import Case, at_once, batch_first, by_steps
from torch import nn

BLOCKS = ("max of spikes", "max of currents", "relu", "add", "and", "iand", "join spikes", "join currents", "pad")


class Wired(nn.Module):
    """Runs `wiring(apply, x)`, in which `apply(name, x)` runs one of `parts` as the framework's users would."""

    def __init__(self, framework, sequences, parts, wiring):
        super().__init__()
        self.framework, self.sequences, self.parts, self.wiring = framework, sequences, nn.ModuleDict(parts), wiring

    def forward(self, x):
        states = {}

        def apply(name, value):
            part = self.parts[name]
            if name.startswith("cell") and self.framework == "norse":
                value, states[name] = part(value, states.get(name))
                return value
            return part(value) if name.startswith("cell") or not self.sequences else sl.Repeat(part)(value)

        return (
            torch.stack([self.wiring(apply, step) for step in x])
            if self.framework == "norse"
            else self.wiring(apply, x)
        )


def random_case(framework, seed):
    """The case, and the kinds of layer and neuron in it. Successive seeds go through all of those in turn."""
    torch.manual_seed(seed)
    rng, parts, table = np.random.default_rng(seed), {}, CELLS[framework]
    channels, shape = int(rng.integers(3, 6)), (2, int(rng.integers(10, 13)), int(rng.integers(12, 15)))
    spatial = [name for name in table if not name.startswith("recurrent")]
    kinds = [BLOCKS[seed % len(BLOCKS)], BLOCKS[rng.integers(len(BLOCKS))]]

    def cell(name, *sides, among=spatial):
        kinds.append(
            among[
                (seed if among is not spatial else 3 * seed + sum(key.startswith("cell") for key in parts)) % len(among)
            ]
        )
        parts[name] = table[kinds[-1]](sides)

    def conv(name, inputs=channels, outputs=channels):
        norm = nn.BatchNorm2d(outputs)
        norm.weight.data.uniform_(1, 2), norm.bias.data.normal_(0.3, 0.1)
        parts[name] = nn.Sequential(nn.Conv2d(inputs, outputs, (3, int(rng.choice([1, 3]))), padding="same"), norm)

    def block(n, kind):
        a, b, c, pool, cell_a = (f"{name}{n}" for name in ("a", "b", "c", "pool", "cell"))
        parts[pool] = nn.MaxPool2d((3, 2), (2, 1), (1, int(rng.integers(2))), (1, int(rng.integers(1, 3))))
        if kind == "join currents":
            conv(a, outputs=1), conv(b, outputs=channels - 1)
        else:
            conv(a, channels * (2 if kind == "join spikes" else 1))
        if kind == "join spikes":
            conv(c), cell(f"cell_side{n}", channels, 1, 1)
        cell(cell_a, channels, 1, 1)
        return {
            "max of spikes": lambda f, x: f(cell_a, f(a, f(pool, x))),
            "max of currents": lambda f, x: f(cell_a, f(pool, f(a, x))),
            "relu": lambda f, x: f(cell_a, f(a, x.relu()).relu() - 0.2),
            "add": lambda f, x: x + f(cell_a, f(a, x)),
            "and": lambda f, x: x * f(cell_a, f(a, x)),
            "iand": lambda f, x: x * (1.0 - f(cell_a, f(a, x))),
            "join spikes": lambda f, x: f(cell_a, f(a, torch.cat([x, f(f"cell_side{n}", f(c, x))], -3))),
            "join currents": lambda f, x: f(cell_a, torch.cat([f(a, x), f(b, x)], dim=-3)),
            "pad": lambda f, x: f(cell_a, f(a, nn.functional.pad(x, (1, 0, 0, 2)))),
        }[kind]

    if kinds[1] in ("and", "iand"):  # products need single spikes
        kinds[1] = "relu"
    if framework == "sinabs" and kinds[0] in ("and", "iand"):
        spatial[:] = ["IAF, single spikes", "ALIF"]
    conv("first", 2), cell("cell", channels, 1, 1)
    blocks = [block(n, kind) for n, kind in enumerate(kinds[:2])]
    parts |= {
        "squeeze": nn.AdaptiveMaxPool2d(1) if seed % 2 else nn.AdaptiveAvgPool2d(1),
        "dense": nn.Linear(channels, 12),
    }
    cell("cell_last", 12, among=[name for name in table if name.startswith("recurrent")] or spatial)
    parts["vote"] = layer.VotingLayer(3) if seed % 3 else nn.Linear(12, 4)
    kinds.append("votes" if seed % 3 else "linear output")

    def wiring(f, x):
        x = f("cell", f("first", x))
        for run in blocks:
            x = run(f, x)
        return f("vote", f("cell_last", f("dense", f("squeeze", x).flatten(-3))))

    sequences = framework == "sinabs" or (framework == "spikingjelly" and seed % 2)
    module = Wired(framework, sequences, parts, wiring)
    if framework == "spikingjelly" and sequences:
        functional.set_step_mode(nn.ModuleList(part for name, part in parts.items() if name.startswith("cell")), "m")
    call = batch_first if framework == "sinabs" else at_once if sequences or framework == "norse" else by_steps
    return Case(framework, module, rng.poisson(0.5, (2, 10, *shape)).astype(np.uint8), call), set(kinds)
