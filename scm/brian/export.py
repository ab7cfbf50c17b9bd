"""Write a described network as a standalone Brian2 project."""

from pathlib import Path

from ifmp_brian.runner.standalone import export_standalone
from scm.brian.builder import NetworkForm, model_of, parameters
from scm.brian.frames_file import PADDED
from scm.brian.simulation import total_outputs
from scm.network.description import SpikingNetwork


def export_project(network: SpikingNetwork, folder: str | Path, backend: str = "cpp", *, force: bool = False) -> None:
    """Write sources that `make` builds into a program, which classifies frames as `respond_brian2` and `decide` do.

    `folder` must be new or empty or, with `force`, an earlier project.
    """
    counts, potential = outputs = total_outputs(network)
    numbers = {
        "shape": network.input_shape,
        "steps": network.steps,
        "output_channels": network.shapes[network.readout][0],
        "counts": counts,
        "potential": potential,
        "timed": bool((network.provenance.get("framing") or {}).get("bin_ms")),
        "padded_mark": PADDED,
    }
    export_standalone(
        folder,
        model_of(network, NetworkForm(spikes=False), outputs),
        backend,
        inputs=["frames", "pixels.period"],
        stored=parameters(network),
        labels=network.classes,
        package="scm.brian",
        numbers=numbers,
        force=force,
    )
