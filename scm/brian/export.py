"""Write a described network as a standalone Brian2 project."""

from pathlib import Path

import numpy as np

from ifmp_brian.brian.functions import MIX
from ifmp_brian.description.chip import Chip
from ifmp_brian.runner import Alter
from ifmp_brian.runner.standalone import export_standalone
from scm.brian.form import NetworkForm, noise_keys
from scm.brian.frames_file import PADDED
from scm.brian.models import runnable
from scm.brian.simulation import total_outputs
from scm.network.costs import meter_of
from scm.network.description import SpikingNetwork
from scm.network.placement import place


def export_project(
    network: SpikingNetwork,
    folder: str | Path,
    backend: str = "cpp",
    *,
    alter: Alter | None = None,
    synapses: bool = False,
    chip: Chip | None = None,
    force: bool = False,
) -> None:
    """Write sources that `make` builds into a program, which classifies frames as `respond_brian2` and `decide` do.

    `folder` must be new or empty or, with `force`, an earlier project. `alter`, `synapses` and `chip` are as there.
    """
    counts, potential = outputs = total_outputs(network)
    placement, tallies = place(network, chip), [f"layer{n}.chip_tally" for n in network.spiking]
    form, keys = NetworkForm(spikes=False, synapses=synapses, tallies=True), noise_keys(placement)
    model, stored = runnable(placement, form, (*outputs, *tallies), alter, backend)
    # Neighbouring neurons mostly reach as many synapses, so a few runs list them all.
    fan_outs = np.concatenate(
        [meter_of(placement).fan_outs[n].transpose(1, 2, 0).ravel() for n in (0, *network.spiking)]
    )
    ends = np.append(np.flatnonzero(np.diff(fan_outs)) + 1, len(fan_outs))
    numbers = {
        "shape": network.input_shape,
        "steps": network.steps,
        "output_channels": network.shapes[network.readout][0],
        "decoder": network.decoder,
        "counts": counts,
        "potential": potential,
        "timed": bool((network.provenance.get("framing") or {}).get("bin_ms")),
        "padded_mark": PADDED,
        "keys": keys,
        "chip_seed": placement.chip.seed,
        "mix": MIX.replace("QUALIFIER", "static"),
        "tallies": tallies,
        "fan_outs": fan_outs[ends - 1].astype(np.int64).tolist(),
        "fan_out_ends": ends.tolist(),
        "neurons": meter_of(placement).footprint.neurons,
    }
    export_standalone(
        folder,
        model,
        backend,
        inputs=["frames", "pixels.length", *keys],
        stored=stored,
        labels=network.classes,
        package="scm.brian",
        numbers=numbers,
        force=force,
    )
