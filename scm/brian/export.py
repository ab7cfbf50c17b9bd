"""Write a described network as a standalone Brian2 project."""

from pathlib import Path

from ifmp_brian.runner import Alter
from ifmp_brian.runner.standalone import export_standalone
from scm.brian.builder import NetworkForm
from scm.brian.frames_file import PADDED
from scm.brian.simulation import runnable, total_outputs
from scm.network.description import SpikingNetwork


def export_project(
    network: SpikingNetwork,
    folder: str | Path,
    backend: str = "cpp",
    *,
    alter: Alter | None = None,
    synapses: bool = False,
    force: bool = False,
) -> None:
    """Write sources that `make` builds into a program, which classifies frames as `respond_brian2` and `decide` do.

    `folder` must be new or empty or, with `force`, an earlier project. `alter` and `synapses` are as there.
    """
    counts, potential = outputs = total_outputs(network)
    model, stored = runnable(network, NetworkForm(spikes=False, synapses=synapses), outputs, alter)
    numbers = {
        "shape": network.input_shape,
        "steps": network.steps,
        "output_channels": network.shapes[network.readout][0],
        "decoder": network.decoder,
        "counts": counts,
        "potential": potential,
        "timed": bool((network.provenance.get("framing") or {}).get("bin_ms")),
        "padded_mark": PADDED,
    }
    export_standalone(
        folder,
        model,
        backend,
        inputs=["frames", "pixels.length"],
        stored=stored,
        labels=network.classes,
        package="scm.brian",
        numbers=numbers,
        force=force,
    )
