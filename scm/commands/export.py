"""`scm export`"""

import argparse
from typing import Any

from ifmp_brian.command import add_output
from scm.commands.model_options import add_model, model_of


def add_command(commands: Any) -> None:
    parser = commands.add_parser("export", help="write a standalone C++ or CUDA project, or a NIR graph")
    add_model(parser)
    parser.add_argument("--format", choices=["cpp", "cuda", "nir"], default="cpp")
    add_output(parser, "PATH", "the project's folder, or the graph's file")
    parser.set_defaults(run=_run)


def _run(options: argparse.Namespace) -> None:
    if options.out.exists() and options.model.exists() and options.out.samefile(options.model):
        raise ValueError(f"--out is the model itself, {options.model}: choose another path")
    network, _ = model_of(options)
    if options.format == "nir":
        from scm.network.nir_export import export_nir

        export_nir(network, options.out, force=options.force)
        print(f"Wrote {options.out}.")
    else:
        from scm.brian.export import export_project

        export_project(network, options.out, options.format, force=options.force)
        print(f"Wrote {options.out}. Its README.md says how to build and run it.")
