"""The MODEL of a command, and the frames that it takes."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from scm.data import Framing
    from scm.network.description import SpikingNetwork


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", type=Path, help="a run folder, or a .nir file")
    group = parser.add_argument_group("frames, by default as in training, or else of --dt, or of 1 ms")
    framing = group.add_mutually_exclusive_group()
    framing.add_argument("--bin-ms", type=float, metavar="MS", help="a frame's length")
    framing.add_argument("--steps", type=int, metavar="T", help="this many frames for each recording")
    group = parser.add_argument_group("for a .nir file")
    group.add_argument("--dt", type=float, metavar="S", help="its step in seconds (default: its own, or a frame)")
    group.add_argument("--classes", metavar="A,B,...", help="the names of its outputs (default: 0,1,...)")
    group.add_argument("--subtract", action="store_true", help="reset by subtraction, which NIR cannot state")


def add_backend(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--backend", choices=["cpp", "runtime", "cuda"], default="cpp", help="Brian2's back end")


def model_of(options: argparse.Namespace) -> tuple["SpikingNetwork", "Framing"]:
    from scm.data import Framing

    given = Framing(options.steps, bin_ms=options.bin_ms)
    network = _network(options, given.bin_ms or 1)
    channels, height, width = network.input_shape
    framing = Framing(network.steps, (height, width) if channels == 2 and height * width > 1 else None)
    framing = Framing(**stored) if (stored := network.provenance.get("framing")) else framing
    if given.steps:
        return network, replace(framing, steps=given.steps, bin_ms=None)
    if given.bin_ms or framing.steps is None:
        return network, replace(framing, steps=None, by=None, bin_ms=given.bin_ms or 1000 * (options.dt or 1e-3))
    return network, framing


def _network(options: argparse.Namespace, frame_ms: float) -> "SpikingNetwork":
    if options.model.suffix.lower() == ".nir" and not options.model.is_dir():
        from scm.network.nir_import import from_nir

        classes = options.classes and options.classes.split(",")
        return from_nir(options.model, options.dt, classes, subtract=options.subtract, default_dt=frame_ms / 1000)
    if options.dt or options.classes or options.subtract:
        raise ValueError("--dt, --classes and --subtract are for a .nir file: a run folder has its own")
    from scm.network.description import SpikingNetwork

    return SpikingNetwork.load(options.model)
