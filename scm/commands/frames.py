"""`scm frames`"""

import argparse
from typing import Any

from ifmp_brian.command import add_output
from ifmp_brian.storage import check_destination, replacing
from scm.commands.model_options import model_of
from scm.commands.predict import add_recordings, recordings_of


def add_command(commands: Any) -> None:
    parser = commands.add_parser("frames", help="frame recordings for an exported program, and print their order")
    add_recordings(parser)
    add_output(parser, "FILE", "a .npy file")
    parser.set_defaults(run=_run)


def _run(options: argparse.Namespace) -> None:
    import numpy as np

    check_destination(options.out, options.force, folder=False)
    split = recordings_of(options, model_of(options)[1])
    with replacing(options.out) as draft, draft.open("wb") as file:
        np.save(file, split.frames)
    print(*split.labels, sep="\n")
