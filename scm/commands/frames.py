"""`scm frames`"""

import argparse
from typing import Any

from ifmp_brian.command import add_output
from scm.commands.data_options import layout_of
from scm.commands.model_options import model_of
from scm.commands.predict import add_recordings


def add_command(commands: Any) -> None:
    parser = commands.add_parser("frames", help="frame recordings for an exported program, and print their order")
    add_recordings(parser)
    add_output(parser, "FILE", "a .npy file")
    parser.set_defaults(run=_run)


def _run(options: argparse.Namespace) -> None:
    import numpy as np

    from ifmp_brian.storage import check_destination, replacing
    from scm.data import load_recordings

    check_destination(options.out, options.force, folder=False)
    split = load_recordings(options.recordings, model_of(options)[1], layout_of(options))
    with replacing(options.out) as draft, draft.open("wb") as file:
        np.save(file, split.frames)
    print(*split.labels, sep="\n")
