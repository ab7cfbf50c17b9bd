"""The MODEL of a command, and the frames that it takes."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from scm.data import Framing
    from scm.network.description import SpikingNetwork


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", type=Path, help="a folder that scm train wrote, or a .nir file")
    group = parser.add_argument_group("for a .nir file")
    group.add_argument("--bin-ms", type=float, metavar="MS", help="a frame's length (default: the graph's step)")
    group.add_argument("--dt", type=float, metavar="S", help="the graph's step in seconds (default: a frame, or 0.001)")
    group.add_argument("--classes", metavar="A,B,...", help="the names of its outputs (default: 0,1,...)")


def add_backend(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--backend", choices=["cpp", "runtime", "cuda"], default="cpp", help="Brian2's back end")


def model_of(options: argparse.Namespace) -> tuple["SpikingNetwork", "Framing"]:
    from scm.data import Framing
    from scm.network.description import SpikingNetwork

    if options.model.suffix.lower() != ".nir" or options.model.is_dir():
        if not options.dt is options.bin_ms is options.classes is None:
            raise ValueError("--bin-ms, --dt and --classes are for a .nir file: a run folder has its own")
        network = SpikingNetwork.load(options.model)
    else:
        from scm.network.nir_import import from_nir

        classes, frame = options.classes and options.classes.split(","), Framing(bin_ms=options.bin_ms).bin_ms
        network = from_nir(options.model, options.dt, classes, default_dt=(frame or 1) / 1000)
    channels, *size = network.input_shape
    framing = Framing(network.steps, (size[0], size[1]) if channels == 2 and size != [1, 1] else None)
    framing = Framing(**stored) if (stored := network.provenance.get("framing")) else framing
    if options.bin_ms or framing.steps is None:
        framing = replace(
            framing, steps=None, by=None, bin_ms=options.bin_ms or 1000 * network.provenance.get("dt", 1e-3)
        )
    return network, framing
